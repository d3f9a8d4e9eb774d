"""A verdict on each of a table's claims, from the runs' outputs. docs/statistics.md states the rule."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nmt_lightning.metrics.base import CorpusMetric, divide_or_zero
from nmt_lightning.metrics.clusters import select_clusters
from nmt_lightning.metrics.registry import KEPT_ON_LONG, get_measure_key, get_metric_keys
from nmt_lightning.metrics.scorer import to_json_number
from nmt_lightning.metrics.significance import ALPHA, Comparison, adjust_p_values, paired_test
from nmt_lightning.report.runs import Systems, load_scorer, read_outputs
from nmt_lightning.run_directory import RunDirectory
from nmt_lightning.table import Claim, Table

MAX_SHORT_LENGTH = 30  # of a source, in the units of `split_words`
MIN_SENTENCES = 30


def evaluate_claims(table: Table, systems: Systems, is_demo: bool) -> list[dict[str, Any]]:
    """Return a record for each claim whose rows are in `systems`. The demo corpus gets no verdicts."""
    records = add_verdicts(filter(None, (_measure_claim(claim, table, systems) for claim in table.claims)))
    if is_demo:
        for record in records:
            record["verdict"] = None
            if "difference" in record:
                record.update(reason="synthetic corpus", needs_seeds=False)
    return records


def record_comparison(comparison: Comparison, seed_count: int, same_models: bool) -> dict[str, Any]:
    """Return a claim's measured fields. Separately trained models have no p-value at `seed_count=1`."""
    needs_seeds = seed_count == 1 and not same_models
    p_value = None if needs_seeds else comparison.p_value
    fields = {name: to_json_number(value) for name, value in comparison._asdict().items()}
    return {**fields, "p_value": p_value, "seeds": seed_count, "needs_seeds": needs_seeds}


def add_verdicts(records: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return `records` with verdicts, after Holm's correction over those that have a p-value."""
    records = [dict(record) for record in records]
    tested = [record for record in records if record.get("p_value") is not None]
    for record, p_value in zip(tested, adjust_p_values([record["p_value"] for record in tested]), strict=True):
        scope = f"the test set and {record['seeds']} seeds" if record["seeds"] > 1 else "the test set, for one model"
        if p_value < ALPHA:
            is_better = (record["difference"] > 0) == record.get("higher_is_better", True)
            verdict, reason = "supported" if is_better else "contradicted", f"significant over {scope}"
        else:
            verdict, reason = "undecided", f"not significant over {scope}"
        record.update(adjusted_p_value=p_value, verdict=verdict, reason=reason)
    for record in records:
        if record.get("needs_seeds"):
            record.update(verdict=None, reason="one seed cannot compare separately trained models")
    return records


def _measure_claim(claim: Claim, table: Table, systems: Systems) -> dict[str, Any] | None:
    """Return None if `systems` lacks the runs that `claim` compares."""
    runs_a, runs_b = (systems.get(row, {}) for row in claim.rows)
    models_a, models_b = map(table.get_trained_rows, claim.rows)
    paired_runs = bool(models_a & models_b)  # equal seed numbers alone do not correlate two trainings
    if paired_runs:
        seeds = sorted(runs_a.keys() & runs_b.keys())
        runs_a, runs_b = ({seed: runs[seed] for seed in seeds} for runs in (runs_a, runs_b))
    seed_count = min(len(runs_a), len(runs_b))
    if not seed_count:
        return None
    scorer, (key,) = load_scorer(systems), get_metric_keys([claim.measure])
    metric, is_retention = scorer.get_metric(key), get_measure_key(claim.measure).endswith(KEPT_ON_LONG)
    unit, scale = _get_unit(key, metric, is_retention)
    record: dict[str, Any] = {"text": claim.text, "row": claim.row, "than": claim.than, "unit": unit}
    record |= {"higher_is_better": metric.higher_is_better is not False, "seeds": seed_count}
    record["measure"] = get_measure_key(claim.measure)
    is_long = scorer.lengths > MAX_SHORT_LENGTH
    if reason := _describe_missing_sentences(is_long, claim.long_only, is_retention, scorer.length_unit):
        return {**record, "verdict": "undecided", "reason": reason}
    selected = is_long if claim.long_only else slice(None)

    def read_statistics(
        name: str, runs: dict[int, RunDirectory]
    ) -> NDArray:  # [seeds, selected sentences, 2C]: short, long
        statistics = scorer.compute_statistics(key, read_outputs(runs.values(), name.endswith("/before-unk")))
        return np.concatenate([statistics * ~is_long[:, None], statistics * is_long[:, None]], -1)[:, selected]

    def compute_score(totals: NDArray) -> NDArray:
        short, long = np.split(totals, 2, -1)
        if is_retention:  # a ratio, not a difference: a system with a low score on short sentences has little to lose
            return scale * divide_or_zero(metric.compute_scores(long), metric.compute_scores(short))
        return scale * metric.compute_scores(short + long)

    comparison = paired_test(
        read_statistics(claim.row, runs_a),
        read_statistics(claim.than, runs_b),
        compute_score,
        clusters=select_clusters(scorer.clusters, selected),
        paired_runs=paired_runs,
        score_range=(0, np.inf) if is_retention else metric.score_range,
    )
    if not np.isfinite(comparison.difference):
        return {**record, "verdict": "undecided", "reason": f"{metric.heading} is undefined on these outputs"}
    return record | record_comparison(comparison, seed_count, same_models=models_a == models_b)


def _get_unit(key: str, metric: CorpusMetric, is_retention: bool) -> tuple[str, int]:
    """Return the unit of a claim's difference, and the factor that converts a score to it."""
    direction = " (lower is better)" * (metric.higher_is_better is False)
    if is_retention:
        return f"% of short sentences' {metric.heading} kept on long ones{direction}", 100
    return ("% of reference length", 100) if key == "length_ratio" else (metric.heading + direction, 1)


def _describe_missing_sentences(is_long: NDArray, long_only: bool, is_retention: bool, length_unit: str) -> str | None:
    """Return a message if a subset of the test set that a claim scores has fewer than `MIN_SENTENCES`."""
    subset_sizes = {"": len(is_long)}
    if long_only or is_retention:
        subset_sizes = {f" over {MAX_SHORT_LENGTH} {length_unit}": int(is_long.sum())}
        if not long_only:
            subset_sizes[f" of at most {MAX_SHORT_LENGTH} {length_unit}"] = int((~is_long).sum())
    messages = (f"only {size} test sentences{subset}" for subset, size in subset_sizes.items() if size < MIN_SENTENCES)
    return next(messages, None)
