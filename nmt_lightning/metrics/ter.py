"""Translation edit rate (Snover et al. 2006): edits, shifts included, per 100 reference words."""

import math

from numpy.typing import NDArray
from sacrebleu.metrics import TER
from sacrebleu.metrics.base import Metric

from nmt_lightning.languages import is_unspaced
from nmt_lightning.metrics.sacrebleu_metric import SacrebleuMetric, build_backend


class Ter(SacrebleuMetric):
    heading = "TER"
    higher_is_better = False
    score_range = (0, math.inf)

    def get_backend(self) -> Metric:
        splits_characters = is_unspaced(self.language)  # otherwise a Chinese sentence is a single word
        return build_backend(TER, normalized=splits_characters, asian_support=splits_characters)

    def compute_score(self, totals: NDArray) -> float:
        edit_count, reference_length = totals
        return 100 * (edit_count / reference_length if reference_length else min(edit_count, 1))
