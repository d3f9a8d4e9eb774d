"""Real and synthetic pairs as one training set, with a new sample of the synthetic pairs in each epoch."""

from dataclasses import dataclass

import numpy as np

from nmt_lightning.data.batching import sort_by_length
from nmt_lightning.data.length_limits import LengthLimits
from nmt_lightning.data.splits import Integers, Side, Split
from nmt_lightning.data.tokenizers import PAD
from nmt_lightning.errors import UserError


@dataclass
class JoinedSide:
    """The rows of `first`, then those of `second`."""

    first: Side
    second: Side

    def get_lengths(self) -> Integers:
        return np.concatenate([self.first.get_lengths(), self.second.get_lengths()])

    def pad_rows(self, rows: Integers) -> tuple[Integers, Integers]:
        in_second = rows >= len(self.first)
        parts = self.first.pad_rows(rows[~in_second]), self.second.pad_rows(rows[in_second] - len(self.first))
        token_ids = np.full((len(rows), max(part.shape[1] for part, _ in parts)), PAD, dtype=np.int64)
        lengths = np.empty(len(rows), dtype=np.int64)
        for mask, (part, part_lengths) in zip((~in_second, in_second), parts, strict=True):
            token_ids[mask, : part.shape[1]], lengths[mask] = part, part_lengths
        return token_ids, lengths


@dataclass
class JoinedSplit:
    first: Split
    second: Split

    @property
    def source(self) -> JoinedSide:
        return JoinedSide(self.first.source, self.second.source)

    @property
    def target(self) -> JoinedSide:
        return JoinedSide(self.first.target, self.second.target)


class Mixture:
    """An epoch has a slot for each real pair, and `ratio` times as many slots for synthetic pairs.

    The synthetic pairs are sorted by length, and each of their slots cycles through a range of adjacent pairs. Batches
    are sized once, for the longest pair of each slot, and have nearly the same shapes in every epoch.
    """

    def __init__(self, real: Split, synthetic: Split, ratio: float, limits: LengthLimits) -> None:
        self.split = JoinedSplit(real, synthetic)
        self._real_count = len(real)
        self._pool, _ = sort_by_length(synthetic.source_lengths, synthetic.target_lengths, limits)
        self.pool_size = len(self._pool)
        if not self.pool_size:
            raise UserError(f"no pair of --data.synthetic is within {limits.format_options()}")
        real_rows, _ = sort_by_length(real.source_lengths, real.target_lengths, limits)
        self.sample_size = max(1, round(ratio * len(real_rows)))
        first, last = self._get_pool_indices(0), self._get_pool_indices(self.pool_size - 1)

        def get_max_lengths(real_side: Side, synthetic_side: Side) -> Integers:
            lengths = synthetic_side.get_lengths()[self._pool]
            max_lengths = np.maximum(np.maximum.reduceat(lengths, first), lengths[last])
            return np.concatenate([real_side.get_lengths(), max_lengths])

        self.source_lengths = get_max_lengths(real.source, synthetic.source)
        self.target_lengths = get_max_lengths(real.target, synthetic.target)

    def get_rows(self, epoch: int) -> Integers:
        """Return the row of `split` in each slot. Over consecutive epochs, sample counts differ by at most 1."""
        sample = self._pool[self._get_pool_indices(epoch * self.sample_size % self.pool_size)]
        return np.concatenate([np.arange(self._real_count), self._real_count + sample])

    def _get_pool_indices(self, offset: int) -> Integers:
        """Return evenly spaced indices, shifted by `offset / pool_size` of the spacing."""
        return (np.arange(self.sample_size) * self.pool_size + offset) // self.sample_size
