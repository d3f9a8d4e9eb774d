"""BLEU (Papineni et al. 2002, section 2.3)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sacrebleu.metrics import BLEU
from sacrebleu.metrics.base import Metric

from nmt_lightning.languages import check_bleu_tokenizer, get_bleu_tokenizer
from nmt_lightning.metrics.base import divide_or_zero
from nmt_lightning.metrics.sacrebleu_metric import SacrebleuMetric, build_backend

# The columns: the output's length, the closest reference's length, matches and totals of 1- to 4-grams, and 1.
OUTPUT_LENGTH, REFERENCE_LENGTH, MATCHES, TOTALS, SENTENCE_COUNT = 0, 1, slice(2, 6), slice(6, 10), 10


class Bleu(SacrebleuMetric):
    heading = "BLEU"
    score_range = (0.0, 100.0)
    is_vectorized = True

    def __init__(self, language: str | None = None, tokenize: str | None = None, smooth: bool = True) -> None:
        tokenize = tokenize or (get_bleu_tokenizer(language) if language else "13a")
        check_bleu_tokenizer(tokenize)
        super().__init__(language, tokenize)
        self.smooth = smooth

    def get_backend(self) -> Metric:
        return build_backend(BLEU, tokenize=self.tokenize, smooth_method="exp" if self.smooth else "none")

    def compute_statistics(self, hypothesis: str, references: tuple[str, ...]) -> Sequence[float]:
        return [*super().compute_statistics(hypothesis, references), 1]

    def compute_score(self, totals: NDArray) -> Any:
        return bleu_score(totals, self.smooth)


def bleu_score(counts: ArrayLike, smooth: bool = True) -> Any:  # [10] -> float, [..., 10] -> array [...]
    """Return the BLEU of summed `counts`. With `smooth=False` and `tokenize="none"` it is multi-bleu.perl's."""
    counts = np.asarray(counts, np.float64)
    matches, totals = counts[..., MATCHES], counts[..., TOTALS]
    if smooth:  # sacreBLEU's "exp": the k-th order without a match counts as 1 / 2^k matches, unless no order has one
        unmatched = matches == 0
        matches = np.where(unmatched & matches.any(-1, keepdims=True), 0.5 ** unmatched.cumsum(-1), matches)
    inverse_length_ratio = divide_or_zero(counts[..., REFERENCE_LENGTH], counts[..., OUTPUT_LENGTH])
    brevity_penalty = np.exp(np.minimum(0, 1 - inverse_length_ratio))
    score = 100 * (brevity_penalty * divide_or_zero(matches, totals).prod(-1) ** (1 / 4))
    return score if score.ndim else float(score)
