"""All scores of a system's output as JSON types: what `nmt evaluate` prints and a run records."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nmt_lightning.errors import UserError
from nmt_lightning.metrics.aer import Links
from nmt_lightning.metrics.base import Texts, compute_percentage, require_equal_counts
from nmt_lightning.metrics.registry import get_metric_keys
from nmt_lightning.metrics.scorer import Scorer

DEFAULT_METRICS = ("bleu", "output_length", "reference_length", "length_ratio", "repetition", "chrf")


def summarise(
    hypotheses: Sequence[str],
    references: Texts,
    sources: Sequence[str] | None = None,
    links: Sequence[Links] | None = None,
    *,
    metrics: Iterable[str] = (),
    **options: Any,
) -> dict[str, Any]:
    """Return one system's `DEFAULT_METRICS` and `metrics`, of which those not computed from text are ignored.

    `links` are between the words of `sources` and `hypotheses`. The `options`, such as `pair`, are those of `Scorer`.
    """
    scorer = Scorer(references, sources, **options)
    (summary,) = summarize_systems(scorer, [hypotheses], metrics)
    if links is not None:
        _add_uncovered(summary, scorer, links)
    return summary


def summarize_systems(
    scorer: Scorer, systems: Texts, metrics: Iterable[str] = (), default_metrics: Sequence[str] = DEFAULT_METRICS
) -> list[dict[str, Any]]:
    """Return each system's scores and, from the second on, its paired tests against the first.

    Intervals and tests are computed for all `metrics`, and for those `default_metrics` that show an interval.
    """
    requested_keys = get_metric_keys(metrics)
    keys = get_metric_keys([*default_metrics, *requested_keys])
    interval_keys = [key for key in keys if key in requested_keys or scorer.get_metric(key).shows_interval]
    metadata = {"bucketed_by": "reference" if scorer.sources is None else "source", "length_unit": scorer.length_unit}
    for key in keys:
        scorer.compute_statistics(key, systems)  # in one pass over the references
        if signature := scorer.get_metric(key).get_signature(len(scorer.references)):
            metadata["signature" if key == "bleu" else f"{key}_signature"] = signature
    summaries = [scorer.score_system(keys, [hypotheses], interval_keys) | metadata for hypotheses in systems]
    for summary, hypotheses in zip(summaries[1:], systems[1:], strict=True):
        summary["against_first"] = {key: scorer.compare_outputs(key, hypotheses, systems[0]) for key in interval_keys}
    return summaries


def _add_uncovered(summary: dict[str, Any], scorer: Scorer, links: Sequence[Links]) -> None:
    """Add the percentage of source words without a link, which indicates under-translation."""
    if scorer.sources is None:
        raise UserError("counting uncovered words needs the sources as well as the links")
    require_equal_counts(sources=scorer.sources, links=links)
    uncovered_counts = [
        len(set(range(length)) - {source_index for source_index, _ in sentence_links})
        for length, sentence_links in zip(scorer.lengths, links, strict=True)
    ]
    counts = np.stack([uncovered_counts, scorer.lengths], -1)
    summary["uncovered"] = float(compute_percentage(counts.sum(0)))
    for index, bucket in enumerate(summary["by_length"]):
        totals = counts[scorer.bucket_indices == index].sum(0)
        bucket["uncovered"] = float(compute_percentage(totals)) if bucket["sentences"] else None
