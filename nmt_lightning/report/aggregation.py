"""From finished runs to `table.json`: means and deviations over seeds, intervals, the paper's figures and verdicts.

Metrics are computed from the runs' text files, so they agree with an output that was edited after it was scored.
"""

import logging
import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nmt_lightning.metrics.registry import RECORDED_MEASURES, get_measure_key, get_metric_keys
from nmt_lightning.metrics.scorer import Scorer
from nmt_lightning.metrics.text_checks import warn_of_artifacts
from nmt_lightning.report.claims import evaluate_claims
from nmt_lightning.report.notes import build_notes
from nmt_lightning.report.runs import Systems, get_first_directory, list_directories, load_scorer, read_outputs
from nmt_lightning.report.seeds_command import build_seeds_command
from nmt_lightning.run_directory import RunDirectory, RunResult
from nmt_lightning.table import Row, Table

logger = logging.getLogger("nmt_lightning")

TABLE_FORMAT_VERSION = 2
#: The metrics that are computed for every table. Comparing them with `result.json` shows whether it is up to date.
BASE_METRICS = ("bleu", "output_length", "reference_length", "length_ratio", "repetition")


def sort_by_row(table: Table, directories: Sequence[Path]) -> list[Path]:
    """Return `directories` in the order of the table's rows, followed by the runs of no row."""
    indices: dict[str | None, int] = {row: index for index, row in enumerate(table.rows)}
    runs = sorted(map(RunDirectory, directories), key=lambda run: indices.get(run.read_result().row, len(indices)))
    return [*runs]


def aggregate_runs(
    table: Table, systems: Systems, failed: Sequence[str] = (), run_arguments: Sequence[str] | None = None
) -> dict[str, Any]:
    """Return `table.json`.

    `failed` describes the missing runs. `run_arguments` are those of one `nmt run`, by default as a run records them.
    """
    scorer, first_result = load_scorer(systems), get_first_directory(systems).read_result()
    columns, by_length, by_beam = (
        list(map(get_measure_key, names)) for names in (table.columns, table.by_length, table.by_beam)
    )
    metric_keys = get_metric_keys([*BASE_METRICS, *columns, *by_length, *by_beam])
    directories = list_directories(systems)
    outputs = read_outputs(directories)
    before_unk_outputs = read_outputs(filter(_has_before_unk, directories), before_unk=True)
    for key in metric_keys:  # one pass for all runs, which share the references and often a hypothesis
        scorer.compute_statistics(key, outputs + before_unk_outputs if key == "bleu" else outputs)

    rows = [_aggregate_row(table, name, list(runs.values()), scorer, metric_keys) for name, runs in systems.items()]
    requested_columns = dict.fromkeys([*columns, *(f"tokenised_{column}" for column in columns), "aer"])
    claims = evaluate_claims(table, systems, first_result.corpus["synthetic"])
    signatures = {key: scorer.get_metric(key).get_signature(1) for key in dict.fromkeys([*metric_keys, "chrf"])}
    aggregate = {
        "format_version": TABLE_FORMAT_VERSION,
        "title": table.title,
        "scale": first_result.scale,
        "corpus": first_result.corpus,
        "synthetic": first_result.corpus["synthetic"],
        "sentences": len(scorer.lengths),
        "length_unit": scorer.length_unit,
        "signature": signatures["bleu"],
        "signatures": {key: signature for key, signature in signatures.items() if signature},
        "columns": [column for column in requested_columns if any(row.get(column) is not None for row in rows)],
        "by_length": by_length,
        "by_beam": by_beam,
        "chart_first": table.chart_first,
        "rows": rows,
        "failed": list(failed),
        "claims": claims,
        "seeds_command": _get_seeds_command(claims, systems, run_arguments),
    }
    return {**aggregate, "notes": build_notes(table, aggregate, [run.read_result() for run in directories])}


def _get_seeds_command(
    claims: list[dict[str, Any]], systems: Systems, run_arguments: Sequence[str] | None
) -> str | None:
    names = {claim[side].partition("/")[0] for claim in claims if claim.get("needs_seeds") for side in ("row", "than")}
    rows = [name for name in systems if name in names]
    if not rows:
        return None
    if run_arguments is None:
        run_arguments = get_first_directory({row: systems[row] for row in rows}).read_result().command[2:]
    return build_seeds_command(run_arguments, rows)


def _aggregate_row(
    table: Table, name: str, directories: list[RunDirectory], scorer: Scorer, metric_keys: list[str]
) -> dict[str, Any]:
    results = [directory.read_result() for directory in directories]
    first = results[0]
    definition = table.rows.get(name, Row()) if name == first.row else Row()
    row: dict[str, Any] = {
        "name": name,
        "label": definition.label or name,
        "paper": {get_measure_key(measure): figure for measure, figure in definition.paper.items()},
        "seeds": [result.seed for result in results],
        "search": first.search,
        "members": first.members,
        "rerankers": first.rerankers,
        "precisions": [result.precision for result in results if is_neural(result)],
    }
    run_scores = [_score_run(*run, scorer, metric_keys) for run in zip(directories, results, strict=True)]
    for key in dict.fromkeys([*RECORDED_MEASURES, *metric_keys, "chrf"]):
        values: list[Any] = [scores.get(key) for scores in run_scores]
        if None not in values:
            row[key] = statistics.fmean(values)
            row[f"{key}_sd"] = statistics.stdev(values) if len(values) > 1 else None

    interval_keys = [key for key in metric_keys if scorer.get_metric(key).shows_interval]
    system_scores = scorer.score_system(metric_keys, read_outputs(directories), interval_keys)
    row |= {f"{key}_{bound}": system_scores[f"{key}_{bound}"] for key in interval_keys for bound in ("low", "high")}
    row["by_length"] = system_scores["by_length"]
    if "uncovered" in row:
        for index, bucket in enumerate(row["by_length"]):
            values = [scores["by_length"][index]["uncovered"] for scores in run_scores]
            bucket["uncovered"] = None if None in values else statistics.fmean(values)
    return row


def _score_run(directory: RunDirectory, result: RunResult, scorer: Scorer, metric_keys: list[str]) -> dict[str, Any]:
    """Return the run's recorded scores, without those that are out of date, and with `metric_keys` computed anew."""
    outputs, scores = read_outputs([directory]), dict(result.scores)
    if result.file is not None:
        warn_of_artifacts(result.file, outputs[0])
    computed = {key: scorer.score_each(key, outputs)[0] for key in metric_keys}
    if _has_before_unk(directory):
        (computed["bleu_before_unk"],) = scorer.score_each("bleu", read_outputs([directory], before_unk=True))
    if not _is_up_to_date(scores, computed, scorer):
        logger.warning("%s does not have the scores in %s; scoring the file", directory.hypotheses, directory.result)
        (computed["chrf"],) = scorer.score_each("chrf", outputs)
        scores.pop("uncovered", None)  # its links are those of the recorded output
        if scores.get("signature") != scorer.get_metric("bleu").get_signature(1):
            scores.pop("bleu_no_unk", None)  # its output is not stored
    return scores | computed


def _has_before_unk(directory: RunDirectory) -> bool:
    return directory.before_unk.exists() and "bleu_before_unk" in directory.read_result().scores


def _is_up_to_date(recorded: dict[str, Any], computed: dict[str, Any], scorer: Scorer) -> bool:
    bucket_sizes = [int((scorer.bucket_indices == index).sum()) for index in range(len(scorer.buckets))]
    return [bucket["sentences"] for bucket in recorded.get("by_length", [])] == bucket_sizes and all(
        math.isclose(recorded.get(key) or 0, computed[key] or 0) for key in BASE_METRICS
    )


def is_neural(result: RunResult) -> bool:
    """Return whether a network decoded the run. External and phrase-based systems have no decoding precision."""
    return result.precision is not None or result.search is not None or "ppl" in result.scores
