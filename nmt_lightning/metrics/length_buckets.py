"""Disjoint groups of sentences by length, as in Figure 6 of Luong et al. (2015) and of Tu et al. (2016)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from nmt_lightning.errors import UserError
from nmt_lightning.languages import split_words

WIDTH = 10
LAST = 60
MAX_BUCKETS = 1000


@dataclass(frozen=True)
class Bucket:
    """An inclusive range of lengths. The last bucket has `max_length=None`."""

    min_length: int
    max_length: int | None

    @property
    def label(self) -> str:
        if self.max_length is None:
            return f"{self.min_length}+"
        return str(self.min_length) if self.min_length == self.max_length else f"{self.min_length}-{self.max_length}"


def count_words(sentences: Sequence[str], language: str | None) -> NDArray[np.intp]:  # [N]
    return np.array([len(split_words(sentence, language)) for sentence in sentences], np.intp)


def build_length_buckets(
    lengths: Sequence[int] | NDArray = (), width: int = WIDTH, last: int = LAST, size: int | None = None
) -> list[Bucket]:
    """Return buckets that partition the lengths from 0 up.

    Each spans `width` lengths, and the last starts at `last`. With `size`, each instead holds at least that many of
    `lengths`, equal lengths share a bucket, and the last holds the remainder.
    """
    for name, value in (("width", width), ("last", last), ("size", size)):
        if value is not None and value < 1:
            raise UserError(f"the length buckets' {name} must be at least 1, not {value}")
    if size is None and last > MAX_BUCKETS * width:
        raise UserError(
            f"width={width} and last={last} give over {MAX_BUCKETS} length buckets; "
            "raise --bucket-width or lower --last-bucket"
        )
    starts = [*range(0, last, width), last] if size is None else _compute_equal_count_starts(lengths, size)
    return [*(Bucket(start, next_start - 1) for start, next_start in pairwise(starts)), Bucket(starts[-1], None)]


def _compute_equal_count_starts(lengths: Sequence[int] | NDArray, size: int) -> list[int]:
    starts, bucket_size = [0], 0
    for length, sentence_count in sorted(Counter(map(int, lengths)).items())[:-1]:
        bucket_size += sentence_count
        if bucket_size >= size:
            starts.append(length + 1)
            bucket_size = 0
    return starts


def get_bucket_indices(lengths: Sequence[int] | NDArray, buckets: Sequence[Bucket]) -> NDArray[np.intp]:  # [N]
    return np.searchsorted([bucket.min_length for bucket in buckets], lengths, side="right") - 1
