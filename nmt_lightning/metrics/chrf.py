"""chrF2, the F-score of character n-grams (Popović 2015, equation 1)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sacrebleu.metrics import CHRF
from sacrebleu.metrics.base import Metric

from nmt_lightning.metrics.base import divide_or_zero
from nmt_lightning.metrics.sacrebleu_metric import SacrebleuMetric, build_backend


class Chrf(SacrebleuMetric):
    """The columns are, for each of 6 orders, the n-gram counts of the output, of the reference, and of both."""

    heading = "chrF"
    number_format = ".1f"
    score_range = (0, 100)
    is_vectorized = True

    def get_backend(self) -> Metric:
        return build_backend(CHRF)

    def compute_score(self, totals: NDArray) -> Any:
        return chrf_score(totals)


def chrf_score(counts: ArrayLike) -> Any:  # [18] -> float, [..., 18] -> array [...]
    """Return the chrF2 of summed `counts`, averaged over the orders that both the output and the reference have."""
    counts = np.asarray(counts, np.float64)
    output, reference, matches = counts[..., 0::3], counts[..., 1::3], counts[..., 2::3]
    order_count = ((output > 0) & (reference > 0)).sum(-1)
    precision = divide_or_zero(divide_or_zero(matches, output).sum(-1), order_count)
    recall = divide_or_zero(divide_or_zero(matches, reference).sum(-1), order_count)
    score = 100 * divide_or_zero((1 + CHRF.BETA**2) * precision * recall, CHRF.BETA**2 * precision + recall)
    return score if score.ndim else float(score)
