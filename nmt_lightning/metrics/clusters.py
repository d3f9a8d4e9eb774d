"""Bootstrap clusters for a test set of joined sentences, in which every sentence occurs in several lines."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from nmt_lightning.errors import UserError

SentenceRanges = Sequence[tuple[int, int]]  # each line's [start, stop) of original sentences

#: A cluster's span, as a multiple of the longest line's sentence count. Lines that cross a cluster boundary correlate
#: two clusters, which favors a long span; the variance estimate needs many clusters, which favors a short one.
CLUSTER_SPAN = 4


def assign_clusters(ranges: SentenceRanges | None) -> NDArray[np.intp] | None:  # [N]
    """Return for each line the block of consecutive sentences that holds its midpoint, or None for `ranges=None`."""
    if ranges is None:
        return None
    starts, stops = np.transpose(ranges)
    return (starts + stops - 1) // 2 // (CLUSTER_SPAN * (stops - starts).max())


def select_clusters(clusters: NDArray | None, selected: NDArray | slice) -> NDArray | None:
    """Return the cluster labels of the `selected` lines, or None for `clusters=None`."""
    return None if clusters is None else clusters[selected]


def format_ranges(ranges: SentenceRanges) -> list[str]:
    return [f"{start} {stop}" for start, stop in ranges]


def parse_ranges(lines: Iterable[str], filename: str) -> SentenceRanges:
    ranges = []
    for line_number, line in enumerate(lines, 1):
        match = re.fullmatch(r"(\d{1,9})\s+(\d{1,9})", line.strip())
        if not match or int(match[1]) >= int(match[2]):
            raise UserError(f"{filename}:{line_number}: expected `START STOP` with START < STOP, not {line[:40]!r}")
        ranges.append((int(match[1]), int(match[2])))
    return ranges
