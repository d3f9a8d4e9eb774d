"""Alignment error rate (Och and Ney 2003) and its soft form SAER (Tu et al. 2016), from counts pooled over a corpus.

With predicted links A, sure links S and possible links P:  AER = 1 - (|A & S| + |A & P|) / (|A| + |S|).
SAER is the same with each link of A counted by its attention weight.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nmt_lightning.errors import UserError
from nmt_lightning.metrics.base import require_equal_counts

Links = Set[tuple[int, int]]  # one sentence pair's (source word, target word), 0-based

AER_COLUMNS = 4  # |A|, |S|, |A & S|, |A & P|


@dataclass
class GoldLinks:
    """The reference links of a sentence pair. `possible` always includes `sure`."""

    sure: Links
    possible: Links = frozenset()

    def __post_init__(self) -> None:
        self.possible = {*self.sure, *self.possible}


def aer_counts(links: Sequence[Links], gold: Sequence[GoldLinks]) -> NDArray[np.int64]:  # [N, 4]
    require_equal_counts(links=links, gold=gold)
    rows = [
        (len(predicted), len(expected.sure), len(predicted & expected.sure), len(predicted & expected.possible))
        for predicted, expected in zip(links, gold, strict=True)
    ]
    return np.array(rows, np.int64).reshape(-1, AER_COLUMNS)


def saer_counts(attention: Sequence[ArrayLike], gold: Sequence[GoldLinks]) -> NDArray[np.float64]:  # [N, 4]
    """Return the counts of soft alignments: one matrix [T, S] per sentence pair, over words in their original order."""
    require_equal_counts(attention=attention, gold=gold)
    counts = np.zeros((len(gold), AER_COLUMNS))
    for row, (matrix, expected) in enumerate(zip(attention, gold, strict=True)):
        weights = np.asarray(matrix, np.float64).T  # [S, T], as links index it
        source_length, target_length = weights.shape
        check_range(expected.possible, source_length, target_length, f"sentence {row + 1}")
        on_sure, on_possible = (sum(weights[link] for link in links) for links in (expected.sure, expected.possible))
        counts[row] = weights.sum(), len(expected.sure), on_sure, on_possible
    return counts


def check_range(links: Links, source_length: int, target_length: int, location: str, index_base: int = 0) -> None:
    """Raise `UserError` if a link is out of range. The message counts words from `index_base`, as the file does."""
    for source, target in sorted(links):
        if not (0 <= source < source_length and 0 <= target < target_length):
            raise UserError(
                f"{location}: link {source + index_base}-{target + index_base} is outside a pair of {source_length} "
                f"source and {target_length} target words (links here are source-target, counted from {index_base})"
            )


def aer(counts: ArrayLike) -> float:
    """Return AER, or SAER if the counts are soft. Counts are summed [4] or per sentence [N, 4], here and below."""
    predicted_count, sure_count, sure_matches, possible_matches = _sum_counts(counts)
    return 100 - _to_percent(sure_matches + possible_matches, predicted_count + sure_count)


def precision(counts: ArrayLike) -> float:
    predicted_count, _, _, possible_matches = _sum_counts(counts)
    return _to_percent(possible_matches, predicted_count)


def recall(counts: ArrayLike) -> float:
    _, sure_count, sure_matches, _ = _sum_counts(counts)
    return _to_percent(sure_matches, sure_count)


def _sum_counts(counts: ArrayLike) -> list[float]:
    return np.asarray(counts).reshape(-1, AER_COLUMNS).sum(0).tolist()


def _to_percent(count: float, total: float) -> float:
    return 100 * count / total if total else 0.0
