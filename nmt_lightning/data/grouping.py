"""Training examples that each concatenate several sentence pairs, regrouped in every epoch."""

from dataclasses import dataclass

import numpy as np

from nmt_lightning.data.batching import shuffle_ties, sort_by_length
from nmt_lightning.data.length_limits import LengthLimits
from nmt_lightning.data.splits import Integers, Paddable, Pairs
from nmt_lightning.data.tokenizers import PAD


class SentenceGroups:
    """A partition of the training rows into groups, with equally many groups of each size from 1 to `max_size`.

    A group is a sequence of slots with fixed source and target lengths. Each epoch permutes the rows among the slots
    of equal lengths, so the groups' lengths and the batch shapes are the same in every epoch.

    Args:
        source_lengths: [R] the token count of each row.
        target_lengths: [R] without EOS.
        max_size: The maximum number of rows in a group.
        limits: A longer group is split, and a longer row is excluded.
    """

    def __init__(self, source_lengths: Integers, target_lengths: Integers, max_size: int, limits: LengthLimits) -> None:
        self._sorted_rows, self._length_keys = sort_by_length(source_lengths, target_lengths, limits)
        self.row_count = len(self._sorted_rows)
        # Each slot's index in `_sorted_rows`. The constant seed gives all runs the same number of steps.
        self._slot_indices = np.random.default_rng(0).permutation(self.row_count)
        rows = self._sorted_rows[self._slot_indices]
        slot_lengths = np.stack([source_lengths[rows], target_lengths[rows]])
        self.start_slots = _find_start_slots(slot_lengths, max_size, limits)
        self.source_lengths, self.target_lengths = np.add.reduceat(slot_lengths, self.start_slots, axis=1)

    def sample_rows(self, generator: np.random.Generator) -> Integers:
        """Return the row in each slot for one epoch."""
        return shuffle_ties(self._sorted_rows, self._length_keys, generator)[self._slot_indices]


def _find_start_slots(slot_lengths: Integers, max_size: int, limits: LengthLimits) -> Integers:
    """Return the first slot of each group, for `slot_lengths` [2, S]. Group sizes cycle through 1 to `max_size`."""
    slot_count = slot_lengths.shape[1]
    sizes = np.arange(slot_count) % max_size + 1
    starts = sizes.cumsum() - sizes
    starts = starts[starts < slot_count]
    sizes = np.diff(starts, append=slot_count)
    start_slots = [starts]
    token_counts = slot_lengths[:, starts]
    for position in range(1, max_size):
        # Add the slot at `position` to every group that has one. A slot that exceeds the limit starts a new group.
        active = sizes > position
        starts, sizes, token_counts = starts[active], sizes[active], token_counts[:, active]
        lengths = slot_lengths[:, starts + position]
        overflows = limits.find_long_sides(*(token_counts + lengths)).any(axis=0)
        token_counts = np.where(overflows, 0, token_counts) + lengths
        start_slots.append(starts[overflows] + position)
    return np.sort(np.concatenate(start_slots))


@dataclass
class GroupedSide:
    """Row `i` is the concatenation of the sentences `rows[offsets[i] : offsets[i + 1]]` of `side`."""

    side: Paddable
    rows: Integers
    offsets: Integers

    def get_lengths(self) -> Integers:
        return np.add.reduceat(self.side.get_lengths()[self.rows], self.offsets[:-1])

    def pad_rows(self, groups: Integers) -> tuple[Integers, Integers]:
        starts = self.offsets[groups]
        sizes = self.offsets[groups + 1] - starts
        positions = np.arange(sizes.max())
        slots = (starts[:, None] + positions)[positions < sizes[:, None]]
        sentence_ids, sentence_lengths = self.side.pad_rows(self.rows[slots])
        lengths = np.add.reduceat(sentence_lengths, sizes.cumsum() - sizes)
        token_ids = np.full((len(groups), lengths.max()), PAD, dtype=np.int64)
        token_ids[np.arange(lengths.max()) < lengths[:, None]] = sentence_ids[sentence_ids != PAD]
        return token_ids, lengths


class GroupedPairs:
    """One epoch's examples: `rows` of `pairs`, concatenated from each of `start_slots` to the next."""

    def __init__(self, pairs: Pairs, rows: Integers, start_slots: Integers) -> None:
        offsets = np.append(start_slots, len(rows))
        self.source = GroupedSide(pairs.source, rows, offsets)
        self.target = GroupedSide(pairs.target, rows, offsets)
