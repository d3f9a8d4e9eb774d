"""Lengths in BLEU's tokens. Output that is shorter than the reference indicates under-translation."""

import math
from typing import Any

from numpy.typing import NDArray

from nmt_lightning.metrics.bleu import OUTPUT_LENGTH, REFERENCE_LENGTH, SENTENCE_COUNT, Bleu


class BleuColumnRatio(Bleu):
    """The ratio of two columns of BLEU's statistics."""

    numerator: int
    denominator: int
    number_format = ".1f"
    interval_format = None
    shows_interval = False
    higher_is_better = None
    score_range = (0, math.inf)
    is_vectorized = True
    statistics_class = Bleu

    def compute_score(self, totals: NDArray) -> Any:
        return totals[..., self.numerator] / totals[..., self.denominator]

    def get_signature(self, reference_count: int) -> None:
        return None


class OutputLength(BleuColumnRatio):
    heading = "Output length"
    numerator, denominator = OUTPUT_LENGTH, SENTENCE_COUNT


class ReferenceLength(BleuColumnRatio):
    heading = "Reference length"
    numerator, denominator = REFERENCE_LENGTH, SENTENCE_COUNT


class LengthRatio(BleuColumnRatio):
    heading = "Length ratio"
    number_format = ".3f"
    numerator, denominator = OUTPUT_LENGTH, REFERENCE_LENGTH
