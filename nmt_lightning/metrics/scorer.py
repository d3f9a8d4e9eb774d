"""Applies any metric to outputs on one test set: scores, intervals, length buckets and paired tests."""

import logging
import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nmt_lightning.errors import UserError
from nmt_lightning.languages import get_length_unit, is_unsegmented, parse_optional_pair
from nmt_lightning.metrics.base import CorpusMetric, Texts, check_references, require_equal_counts
from nmt_lightning.metrics.bleu import Bleu
from nmt_lightning.metrics.clusters import select_clusters
from nmt_lightning.metrics.length_buckets import LAST, WIDTH, build_length_buckets, count_words, get_bucket_indices
from nmt_lightning.metrics.registry import resolve_metric
from nmt_lightning.metrics.significance import confidence_interval, paired_test

logger = logging.getLogger(__name__)


class Scorer:
    """Metrics are identified by their JSON keys. The statistics of an output are computed once.

    Args:
        references: One list of sentences per reference stream.
        sources: Their lengths select the buckets. By default the lengths of the first reference do.
        pair: The language pair, which selects BLEU's tokenizer and the unit of length.
        tokenize: BLEU's tokenizer, instead of the target language's.
        clusters: [N] labels of the lines that the bootstrap resamples together.
        width, last, size: The arguments of `build_length_buckets`.
    """

    def __init__(
        self,
        references: Texts,
        sources: Sequence[str] | None = None,
        *,
        pair: str | None = None,
        tokenize: str | None = None,
        clusters: NDArray | None = None,
        width: int = WIDTH,
        last: int = LAST,
        size: int | None = None,
    ) -> None:
        check_references([], references)
        require_equal_counts(references=references[0], sources=sources, clusters=clusters)
        if not len(references[0]):
            raise UserError("there are no sentences to score")
        self.references, self.sources, self.pair = references, sources, pair
        self.tokenize, self.clusters = tokenize, clusters
        self.source_language, self.target_language = parse_optional_pair(pair)
        language = self.target_language if sources is None else self.source_language
        self.lengths = count_words(references[0] if sources is None else sources, language)
        self.length_unit = get_length_unit(language)
        self.buckets = build_length_buckets(self.lengths, width, last, size)
        self.bucket_indices = get_bucket_indices(self.lengths, self.buckets)
        self._metrics: dict[str, CorpusMetric] = {}
        self._statistics: dict[type, dict[tuple[str, ...], NDArray]] = {}

    def get_metric(self, key: str) -> CorpusMetric:
        if key not in self._metrics:
            metric = self._metrics[key] = resolve_metric(key)(self.target_language, self.tokenize)
            if type(metric) is Bleu and metric.tokenize == "13a" and is_unsegmented(self.references[0]):
                logger.warning(
                    "The references have no spaces between words and BLEU's 13a tokenizer does not split them, so "
                    "BLEU is too low; check the language pair, or use chrF or nmt evaluate --tokenize char"
                )
        return self._metrics[key]

    def compute_statistics(self, key: str, outputs: Texts) -> NDArray:  # -> [R, N, C]
        metric = self.get_metric(key)
        cache = self._statistics.setdefault(metric.statistics_class or type(metric), {})
        cache_keys = list(map(tuple, outputs))
        if uncached := [output for output in dict.fromkeys(cache_keys) if output not in cache]:
            cache.update(zip(uncached, metric.compute_corpus_statistics(uncached, self.references), strict=True))
        return np.stack([cache[output] for output in cache_keys])

    def score_each(self, key: str, outputs: Texts) -> list[float | None]:
        """Return the corpus score of each of `outputs`."""
        totals = self.compute_statistics(key, outputs).sum(1)
        return list(map(to_json_number, self.get_metric(key).compute_scores(totals)))

    def score_system(self, keys: Sequence[str], runs: Texts, interval_keys: Collection[str]) -> dict[str, Any]:
        """Return the mean scores of `runs`, the outputs of one system's seeds, overall and under `by_length`."""
        statistics = {key: self.compute_statistics(key, runs) for key in keys}

        def score_subset(selected: NDArray) -> dict[str, Any]:
            scores: dict[str, Any] = {"sentences": int(selected.sum())}
            for key in keys:
                scores |= self._compute_scores(key, statistics[key], selected, key in interval_keys)
            return scores

        by_length = [
            {"label": bucket.label, **vars(bucket), **score_subset(self.bucket_indices == index)}
            for index, bucket in enumerate(self.buckets)
        ]
        return {**score_subset(np.ones(len(self.lengths), bool)), "by_length": by_length}

    def _compute_scores(self, key: str, statistics: NDArray, selected: NDArray, with_interval: bool) -> dict[str, Any]:
        names = [key, f"{key}_low", f"{key}_high"] if with_interval else [key]
        if not selected.any():
            return dict.fromkeys(names)
        metric, statistics = self.get_metric(key), statistics[:, selected]
        values = [float(metric.compute_scores(statistics.sum(1)).mean())]
        if with_interval:
            clusters = select_clusters(self.clusters, selected)
            values += confidence_interval(
                statistics, metric.compute_scores, clusters=clusters, score_range=metric.score_range
            )
        return dict(zip(names, map(to_json_number, values), strict=True))

    def compare_outputs(self, key: str, output: Sequence[str], baseline: Sequence[str]) -> dict[str, float | None]:
        """Return the fields of the paired test of `output` minus `baseline`."""
        metric, (a, b) = self.get_metric(key), self.compute_statistics(key, [output, baseline])
        comparison = paired_test(a, b, metric.compute_scores, clusters=self.clusters, score_range=metric.score_range)
        return {name: to_json_number(value) for name, value in comparison._asdict().items()}


def to_json_number(value: float) -> float | None:
    """Return `value` as a Python float, or None if it is NaN or infinite, which JSON cannot represent."""
    return float(value) if math.isfinite(value) else None
