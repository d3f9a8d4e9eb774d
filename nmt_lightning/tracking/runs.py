"""Training under W&B: the curves while it trains, and then what the model makes of held-out text."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import wandb
from numpy.typing import NDArray

from nmt_lightning.data.corpus import Corpus
from nmt_lightning.experiments.run import Run, lock_run
from nmt_lightning.files import read_lines
from nmt_lightning.inference.translator import Translator
from nmt_lightning.languages import get_language_code, parse_pair
from nmt_lightning.metrics.by_length import by_length
from nmt_lightning.metrics.clusters import assign_clusters
from nmt_lightning.report.attention_sample import read_attention, sample_lines
from nmt_lightning.report.figures import write_figure
from nmt_lightning.report.heatmap import build_heatmap
from nmt_lightning.report.runs import read_metrics, read_test_set
from nmt_lightning.report.tables import describe_joining
from nmt_lightning.run_directory import RunDirectory
from nmt_lightning.tracking.session import STEP, build_lightning_logger, is_under_agent, open_wandb_run
from nmt_lightning.tracking.tables import LENGTH_AXIS, get_bucket_midpoint, upload_results
from nmt_lightning.training.job import Job

MAP_INDICES = slice(2, 12, 3)  # of the sampled sentences: four short enough to read in a panel


def fit_tracked(job: Job, uploads_model: bool) -> None:
    """`nmt fit --wandb`. It leaves the test set alone, and shows the validation set instead."""
    job.check_directory()
    corpus = job.datamodule.corpus
    config = {**job.fingerprint, "system": job.directory.name, "data": corpus.name}
    naming = {
        "name": job.directory.name,
        "job_type": "fit",
        "notes": describe_joining({"concatenate": corpus.concatenate}),
    }
    with open_wandb_run(job.directory, corpus.is_demo, config, **naming) as tracker:
        job.loggers.append(build_lightning_logger(tracker))
        job.fit()
        if "val" in corpus.splits:
            translator = Translator.load(job.directory, trust_code=True)  # this process has just trained it
            sources, references = corpus.get_text("val")
            outputs = translator.translate(sources)
            lines = _sample_lines(sources, corpus)[MAP_INDICES] if translator.has_attention else []
            maps = {line: translator.attention([sources[line]], [outputs[line]])[0] for line in lines}
            clusters = assign_clusters(corpus.get_sentence_ranges("val"))
            _log_by_length(
                tracker, "val", by_length(sources, outputs, [references], clusters=clusters, pair=corpus.pair)
            )
            _log_samples(tracker, "val", (sources, references, outputs), maps, corpus)
        if uploads_model:
            _upload_model(tracker, job.directory)


def execute_tracked(run: Run, uploads_model: bool) -> None:
    """`nmt run` with `--wandb` or under an agent."""
    run.check()
    run.archive_if_stale()  # before the W&B id is read from the directory
    corpus = run.job.datamodule.corpus
    identity = {"system": run.name, "row": run.row, "seed": run.seed, "scale": run.scale, "data": corpus.name}
    job_type = "stage" if run.definition.stage else "row"
    naming = {"name": f"{run.name} seed {run.seed}", "group": run.output_directory.resolve().name, "job_type": job_type}
    notes = describe_joining({"concatenate": corpus.concatenate})
    with open_wandb_run(
        run.directory, corpus.is_demo, {**run.job.fingerprint, **identity}, notes=notes, **naming
    ) as tracker:
        trains = not run.is_finished and run.trains_network
        run.job.loggers.append(build_lightning_logger(tracker))
        run.execute()
        if not trains and not tracker.resumed:
            for row in read_metrics(run.directory):
                tracker.log({STEP: row.pop("step"), **row})
        if not run.definition.stage:
            _log_test(tracker, run.directory, corpus)
        if is_under_agent():
            upload_results(tracker, [run.directory, *_execute_decoding_runs(run)])
        if uploads_model and run.directory.model.exists():
            _upload_model(tracker, run.directory)


def _execute_decoding_runs(run: Run) -> list[Path]:
    """A sweep lists no row that only decodes this run's model, and no other machine has that model."""
    decoding_runs = list(map(run.replace_row, run.graph.get_decoding_rows(run.row)))
    for decoding_run in decoding_runs:
        with lock_run(decoding_run):
            decoding_run.execute()
    return [decoding_run.directory for decoding_run in decoding_runs]


def _log_test(tracker: Any, directory: RunDirectory, corpus: Corpus) -> None:
    scores = directory.read_result().scores
    tracker.summary.update({f"test/{name}": value for name, value in scores.items() if isinstance(value, int | float)})
    _log_by_length(tracker, "test", scores["by_length"])
    texts = [*read_test_set(directory), list(read_lines(directory.hypotheses))]
    _log_samples(tracker, "test", texts, read_attention(directory), corpus)


def _log_by_length(tracker: Any, split: str, buckets: list[dict[str, Any]]) -> None:
    """As history along its own x axis, which W&B overlays across runs as it does any curve."""
    tracker.define_metric(LENGTH_AXIS, hidden=True, summary="none")
    tracker.define_metric(f"{split}_by_length/*", step_metric=LENGTH_AXIS, summary="none")
    for bucket in buckets:
        if bucket["sentences"]:
            scores = {
                f"{split}_by_length/{name}": value
                for name, value in bucket.items()
                if isinstance(value, float) or name == "sentences"
            }
            tracker.log({LENGTH_AXIS: get_bucket_midpoint(bucket), **scores})


def _sample_lines(sources: list[str], corpus: Corpus) -> list[int]:
    return sample_lines(sources, language=get_language_code(parse_pair(corpus.pair)[0]))


def _log_samples(
    tracker: Any, split: str, texts: Sequence[list[str]], maps: Mapping[int, NDArray], corpus: Corpus
) -> None:
    """`texts` are the sources, references and outputs."""
    sources, _, outputs = texts
    lines = _sample_lines(sources, corpus)
    rows = [[line + 1, *(text[line] for text in texts)] for line in lines]
    columns: list[str | int] = ["line", "source (synthetic)" if corpus.is_demo else "source", "reference", "output"]
    media: dict[str, Any] = {f"samples/{split}_translations": wandb.Table(columns, rows)}
    for number, line in enumerate(lines[MAP_INDICES], 1):  # a key each, so that a panel shows one sentence across runs
        if line in maps and maps[line].size:
            path = Path(tracker.dir).parent / f"attention-{line}.png"  # beside the files that are uploaded
            write_figure(
                build_heatmap(sources[line], outputs[line], maps[line], corpus.is_demo, pair=corpus.pair),
                path,
                scale=1.5,
            )
            media[f"samples/{split}_attention_{number}"] = wandb.Image(str(path), caption=sources[line])
    tracker.log(media)


def _upload_model(tracker: Any, directory: RunDirectory) -> None:
    artifact = wandb.Artifact(f"model-{tracker.id}", "model", metadata={"synthetic": tracker.config["synthetic"]})
    for path in (directory.model, directory.config):
        artifact.add_file(str(path))
    tracker.log_artifact(artifact)
