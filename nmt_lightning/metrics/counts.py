"""BLEU and chrF as functions: sacreBLEU's per-sentence counts, and the score of their sum."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nmt_lightning.metrics.base import Texts, require_equal_counts
from nmt_lightning.metrics.bleu import SENTENCE_COUNT, Bleu, bleu_score
from nmt_lightning.metrics.chrf import Chrf, chrf_score

__all__ = ["bleu_counts", "bleu_score", "chrf_counts", "chrf_score", "require_equal_counts"]


def bleu_counts(hypotheses: Sequence[str], references: Texts, tokenize: str = "13a") -> NDArray[np.int64]:  # [N, 10]
    (statistics,) = Bleu(tokenize=tokenize).compute_corpus_statistics([hypotheses], references)
    return statistics[:, :SENTENCE_COUNT].astype(np.int64)


def chrf_counts(hypotheses: Sequence[str], references: Texts) -> NDArray[np.int64]:  # [N, 18]
    return Chrf().compute_corpus_statistics([hypotheses], references)[0].astype(np.int64)
