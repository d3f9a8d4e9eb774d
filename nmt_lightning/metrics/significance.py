"""Confidence intervals and significance tests of corpus-level scores. docs/statistics.md describes the methods.

Counts are one run's [N, C], or [R, N, C] for R seeds of a system, whose statistic is the mean of the R scores.
One run gets the percentile bootstrap over the test set (Koehn 2004). Several runs get a t interval whose variance is
the bootstrap variance plus the seed variance. `clusters` [N] labels the lines that must be resampled together.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy import special

from nmt_lightning.errors import UserError
from nmt_lightning.metrics.base import require_equal_counts
from nmt_lightning.metrics.bleu import bleu_score

Score = Callable[[NDArray], Any]  # summed counts [..., C] -> scores [...], within `score_range`

RESAMPLES = 1000
SEED = 12345
ALPHA = 0.05
SEED_VARIANCE_CONFIDENCE = 0.8  # of the upper bound in `_estimate_standard_error`
CHUNK_DRAWS = 2**13  # bounds memory, and keeps each matmul below BLAS's threshold for multithreading


class Comparison(NamedTuple):
    """System a's score minus system b's, its 95% interval, and the two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float


def confidence_interval(
    counts: NDArray,
    score: Score = bleu_score,
    resamples: int = RESAMPLES,
    seed: int = SEED,
    *,
    clusters: NDArray | None = None,
    score_range: tuple[float, float] = (0.0, 100.0),
) -> tuple[float, float]:
    """Return the 95% interval of the score. One sentence or cluster has no variance estimate and gets `score_range`."""
    runs = _sum_clusters(_add_run_axis(counts), clusters)
    if runs.shape[1] == 1:
        return score_range
    resampled = _resample_scores(runs, score, resamples, seed).mean(0)
    if not np.isfinite(resampled).all():  # the score is undefined on some resample
        return score_range
    if len(runs) == 1 and clusters is None:
        return _compute_percentile_interval(resampled)
    scores = score(runs.sum(1))
    low, high = _compute_t_interval(scores.mean(), *_estimate_standard_error(resampled, runs.shape[1], [scores]))
    return max(score_range[0], low), min(score_range[1], high)


def paired_test(
    counts_a: NDArray,
    counts_b: NDArray,
    score: Score = bleu_score,
    resamples: int = RESAMPLES,
    seed: int = SEED,
    *,
    clusters: NDArray | None = None,
    paired_runs: bool = False,
    score_range: tuple[float, float] = (0.0, 100.0),
) -> Comparison:
    """Compare two systems on the same resamples of the test set.

    The runs of the two systems are independent samples, unless `paired_runs` says that run r of both uses the same
    trained model. A system with one run contributes no seed variance.
    """
    a, b = _add_run_axis(counts_a), _add_run_axis(counts_b)
    require_equal_counts(**{"one system's sentences": a[0], "the other's": b[0]})
    if paired_runs:
        require_equal_counts(**{"one system's runs": a, "the other's": b})
    a, b = _sum_clusters(a, clusters), _sum_clusters(b, clusters)
    runs = np.concatenate([a, b])

    def subtract_means(scores: NDArray) -> NDArray:  # [runs of a and b, ...] -> [...]
        return np.round(scores[: len(a)].mean(0) - scores[len(a) :].mean(0), 12)  # a rounding error is a tie

    scores = score(runs.sum(1))
    difference = float(subtract_means(scores))
    resampled = subtract_means(_resample_scores(runs, score, resamples, seed))
    if runs.shape[1] == 1 or not np.isfinite(resampled).all():
        max_difference = score_range[1] - score_range[0]
        return Comparison(difference, -max_difference, max_difference, 1.0)
    if len(runs) == 2 and clusters is None:
        interval = _compute_percentile_interval(resampled)
        tail_probability = (min(int((resampled <= 0).sum()), int((resampled >= 0).sum())) + 1) / (resamples + 1)
    else:
        scores_a, scores_b = np.split(scores, [len(a)])
        seed_samples = [scores_a - scores_b] if paired_runs else [scores_a, scores_b]
        standard_error, degrees_of_freedom = _estimate_standard_error(resampled, runs.shape[1], seed_samples)
        interval = _compute_t_interval(difference, standard_error, degrees_of_freedom)
        t_statistic = abs(difference) / max(standard_error, 1e-12)
        tail_probability = float(special.stdtr(degrees_of_freedom, -t_statistic))
    # The bootstrap is anticonservative on few sentences: all k that differ favor one system with probability 2 / 2^k.
    differing_count = int((a.mean(0) != b.mean(0)).any(-1).sum())
    return Comparison(difference, *interval, min(1.0, 2 * max(tail_probability, 0.5**differing_count)))


def adjust_p_values(p_values: Sequence[float]) -> list[float]:
    """Return Holm's (1979) adjusted p-values, in the order of `p_values`."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


def _estimate_standard_error(resampled: NDArray, unit_count: int, seed_samples: list[NDArray]) -> tuple[float, float]:
    """Return the standard error and its Satterthwaite degrees of freedom.

    `resampled` holds the statistic on each bootstrap resample of `unit_count` sentences or clusters. Each of the
    independent `seed_samples` holds one score per run.
    """
    seed_samples = [sample for sample in seed_samples if len(sample) > 1]
    degrees = np.array([unit_count - 1, *(len(sample) - 1 for sample in seed_samples)])
    bootstrap_variance = resampled.var() * unit_count / (unit_count - 1)
    variances = np.array([bootstrap_variance, *(sample.var(ddof=1) / len(sample) for sample in seed_samples)])
    if not variances.any():
        return 0.0, np.inf
    # Satterthwaite's formula overestimates the degrees of freedom when a few seeds agree by chance (a 95% interval of
    # 2 seeds then covers as little as 87%), so it is evaluated at an upper confidence bound of the seed variance.
    weights = variances.copy()
    if seed_degrees := degrees[1:].sum():
        weights[1:] *= seed_degrees / special.chdtri(seed_degrees, SEED_VARIANCE_CONFIDENCE)
    return float(np.sqrt(variances.sum())), float(weights.sum() ** 2 / (weights**2 / degrees).sum())


def _compute_t_interval(estimate: float, standard_error: float, degrees_of_freedom: float) -> tuple[float, float]:
    margin = special.stdtrit(degrees_of_freedom, 1 - ALPHA / 2) * standard_error
    return float(estimate - margin), float(estimate + margin)


def _compute_percentile_interval(resampled: NDArray) -> tuple[float, float]:
    low, high = np.quantile(resampled, [ALPHA / 2, 1 - ALPHA / 2])
    return float(low), float(high)


def _add_run_axis(counts: NDArray) -> NDArray:  # [N, C] or [R, N, C] -> [R, N, C]
    runs = np.asarray(counts, np.float64)  # sums of counts are exact in float64, for which BLAS has a matmul
    if not runs.size:
        raise UserError("there are no sentences to resample")
    return runs[None] if runs.ndim == 2 else runs


def _sum_clusters(runs: NDArray, clusters: NDArray | None) -> NDArray:  # [R, N, C] -> [R, clusters, C]
    if clusters is None:
        return runs
    require_equal_counts(sentences=runs[0], clusters=clusters)
    order = np.argsort(clusters, kind="stable")
    _, starts = np.unique(np.take(clusters, order), return_index=True)
    return np.add.reduceat(runs[:, order], starts, axis=1)


def _resample_scores(runs: NDArray, score: Score, resamples: int, seed: int) -> NDArray:  # -> [R, resamples]
    return score(np.concatenate([draws @ runs for draws in _generate_draws(runs.shape[1], resamples, seed)], axis=1))


def _generate_draws(sentence_count: int, resamples: int, seed: int) -> Iterator[NDArray]:  # chunks of [resamples, N]
    """Yield the number of times that each resample draws each sentence."""
    if resamples < 1:
        raise UserError(f"the number of resamples must be at least 1, not {resamples}")
    rng = np.random.default_rng(seed)
    chunk_size = max(1, CHUNK_DRAWS // sentence_count)
    for start in range(0, resamples, chunk_size):
        shape = min(chunk_size, resamples - start), sentence_count
        flat_indices = rng.integers(sentence_count, size=shape) + sentence_count * np.arange(shape[0])[:, None]
        yield np.bincount(flat_indices.ravel(), minlength=flat_indices.size).reshape(shape).astype(np.float64)
