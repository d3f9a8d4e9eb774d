"""Finds the finished runs for `nmt report`. An input that is not one is scored into a temporary run directory."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

from nmt_lightning.errors import UserError
from nmt_lightning.files import read_parallel, write_lines
from nmt_lightning.metrics.summary import summarise
from nmt_lightning.migrations import has_finished_training
from nmt_lightning.run_directory import ARCHIVE_NAME, RunDirectory, RunResult
from nmt_lightning.table import SNAPSHOTS, Table, load_table
lazy from nmt_lightning.experiments.scoring import score_run
lazy from nmt_lightning.inference.checkpoint import read_checkpoint
lazy from nmt_lightning.inference.translator import Translator
lazy from nmt_lightning.training.job import Job

logger = logging.getLogger("nmt_lightning")


def find_runs(paths: Sequence[Path], temporary_directory: Path, trust_code: bool = False) -> list[RunDirectory]:
    """Return the scored runs in or under `paths`. A path that is itself a directory of `nmt fit` is scored now."""
    runs = []
    for index, root in enumerate(map(RunDirectory, paths)):
        if not root.is_dir():
            raise UserError(f"{root} is not a directory; give a system's output file with --system")
        files = [*root.rglob(root.result.name), *root.rglob(root.settings.name)]
        directories = {RunDirectory(file.parent) for file in files if ARCHIVE_NAME not in file.relative_to(root).parts}
        scored = sorted(run for run in directories if run.result.exists() and run.hypotheses.exists())
        if not scored and root.settings.exists():
            scored = [_score_fit(root, RunDirectory(temporary_directory, f"fit{index}"), trust_code)]
        else:
            for run in sorted(run for run in directories if not run.result.exists()):
                logger.warning("Leaving out %s: it has no result. Name that directory itself to score its model.", run)
        if not (scored := [run for run in scored if not _warn_if_stale(run)]):
            raise UserError(f"{root} holds no finished run")
        runs += scored
    return list({run.resolve(): run for run in runs}.values())


def _warn_if_stale(run: RunDirectory) -> bool:
    """Return whether a run that `run` derives from, directly or not, has since been made again in the same table."""
    if changed := _find_changed_dependency(run):
        logger.warning("Leaving out %s: it derives from an earlier version of %s", run, changed)
    return bool(changed)


def _find_changed_dependency(run: RunDirectory, visited: Sequence[Path] = ()) -> RunDirectory | None:
    settings = run.read_settings()
    models = [
        name for key in ("model_of", "rerank_with") if isinstance(settings.get(key), list) for name in settings[key]
    ]
    suffix = "".join(run.absolute().parent.name.partition(",")[1:])  # the swept options
    digests = {name.removesuffix(SNAPSHOTS) + suffix: None for name in models}  # of runs that recorded no digest
    for name, digest in (digests | (settings.get("dependencies") or {})).items():
        dependency = RunDirectory(run.absolute().parent.parent, name, run.absolute().name)
        if dependency.result.exists() and dependency not in visited:
            if dependency.read_result().digest != digest:
                return dependency
            if changed := _find_changed_dependency(dependency, [*visited, dependency]):
                return changed
    return None


def load_recorded_table(runs: Sequence[RunDirectory], trust_code: bool = False) -> Table:
    """Return the table that `runs` were made for, or a default one if they name none or several."""
    arguments = {argument for run in runs for argument in run.read_result().command}
    names = {argument.removeprefix("--table=") for argument in arguments if argument.startswith("--table=")}
    if len(names) == 1:
        try:
            return load_table(names.pop(), trust_code)
        except UserError as error:
            logger.warning("No paper's figures or claims: %s. Give the table with --table.", error)
    return Table(columns=["ppl", "bleu", "chrf"], by_length=["bleu"])


def score_external_output(argument: str, reference_run: RunDirectory, directory: RunDirectory) -> RunDirectory:
    """Score `FILE` or `NAME=FILE` on the test set of `reference_run`, into `directory`."""
    name, _, file = ("", "", argument) if Path(argument).exists() or "=" not in argument else argument.partition("=")
    sources, references, hypotheses = read_parallel(reference_run.sources, reference_run.references, file)
    write_lines(directory.sources, sources)
    write_lines(directory.references, references)
    write_lines(directory.hypotheses, hypotheses)
    scores = summarise(hypotheses, [references], sources, pair=reference_run.read_result().corpus.get("pair"))
    directory.write_result(RunResult(name=name or Path(file).name, row=None, seed=1, file=file, scores=scores))
    return directory


def _score_fit(run: RunDirectory, directory: RunDirectory, trust_code: bool) -> RunDirectory:
    """`run` is left unchanged: a result there would mark a training that may still be running as finished."""
    translator = Translator.load(run, precision="fp32", trust_code=trust_code)
    logger.info("Scoring %s on its test set", run)
    command = ["nmt", "fit", f"--config={run.config}"]
    job = Job.from_arguments(command[2:], trust_code)
    if job.datamodule.corpus.key != run.read_settings().get("corpus"):
        raise UserError(f"{job.config.data.source} has changed since {run} was trained on it")
    directory.mkdir()
    for path in filter(Path.exists, (run.metrics, run.settings)):
        shutil.copyfile(path, directory / path.name)
    seed, path = job.config.seed_everything, run.resolve()
    name = path.parent.name if path.name == f"seed{seed}" else path.name
    if not run.training_record.exists() and not has_finished_training(
        run.settings, run.last_checkpoint, read_checkpoint
    ):
        logger.warning("The training in %s has not finished; these are the scores of its best model so far", run)
        name += " (unfinished)"
    result = RunResult(name=name, row=None, seed=seed, scale="custom", command=command)
    directory.write_result(score_run(result, directory, translator, job.datamodule.corpus))
    return directory
