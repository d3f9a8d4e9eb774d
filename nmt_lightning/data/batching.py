"""Pads sentences into tensors, and assigns sentences to batches."""

import heapq
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nmt_lightning.data.length_limits import NO_LIMITS, LengthLimits
from nmt_lightning.data.splits import Integers, Pairs, Sentences
from nmt_lightning.data.tokenizers import EOS, PAD, UNK
from nmt_lightning.errors import UserError

# With padding, neither side of a batch exceeds this multiple of `batch_tokens`.
MAX_PADDED_RATIO = 2


class Batch(NamedTuple):
    source: Tensor  # [B, S] in the original order, no EOS; an empty sentence is one UNK
    source_lengths: Tensor  # [B]
    target: Tensor  # [B, T] token ids, EOS, then PAD
    non_padding_indices: Tensor  # [N] the positions of target that are not PAD, time-major: t * B + b
    indices: Tensor  # [B] rows in the split
    step_tokens: float  # non-padding target tokens of the optimizer step, over all ranks and accumulated batches
    step_sentences: float


def pad(sequences: Sentences) -> tuple[Tensor, Tensor]:
    """Return right-padded token ids [B, S] and lengths [B]."""
    token_ids, lengths = _pad_sequences(sequences)
    return torch.from_numpy(token_ids), torch.from_numpy(lengths)


def make_batch(
    sources: Sentences,
    targets: Sentences,
    indices: Sequence[int] | None = None,
    step_tokens: float | None = None,
    step_sentences: float | None = None,
) -> Batch:
    """Return the batch of token ids without EOS. By default it is a whole optimizer step."""
    rows = np.arange(len(sources)) if indices is None else np.array(indices, dtype=np.int64)
    return _assemble_batch(*_pad_sequences(sources), *_pad_sequences(targets), rows, step_tokens, step_sentences)


def collate_rows(
    pairs: Pairs, rows: Integers, step_tokens: float | None = None, step_sentences: float | None = None
) -> Batch:
    """`make_batch` for `rows` of a prepared split."""
    sources, targets = pairs.source.pad_rows(rows), pairs.target.pad_rows(rows)
    return _assemble_batch(*sources, *targets, rows, step_tokens, step_sentences)


def sort_by_length(
    source_lengths: Integers, target_lengths: Integers, limits: LengthLimits
) -> tuple[Integers, Integers]:
    """Return the rows within `limits`, shortest target first, and keys that are equal where both lengths are."""
    # Source lengths alternately ascend and descend, so a batch that spans two target lengths has similar sources.
    span = 2 * int(source_lengths.max(initial=0)) + 1
    keys = target_lengths * span + np.where(target_lengths % 2, -source_lengths, source_lengths)
    rows = np.argsort(keys, kind="stable")
    rows = rows[~limits.find_long_sides(source_lengths, target_lengths).any(axis=0)[rows]]
    return rows, keys[rows]


def shuffle_ties(rows: Integers, keys: Integers, generator: np.random.Generator) -> Integers:
    """Permute `rows` within each run of equal `keys`, both as `sort_by_length` returns them."""
    ranks = np.cumsum(np.diff(keys, prepend=0) != 0)
    return rows[np.argsort(ranks << 32 | generator.permutation(len(rows)))]


class LengthBucketSampler:
    """Groups rows of similar length into batches.

    Shuffling exchanges only rows of equal lengths, so the number and sizes of the batches are equal in every epoch.

    Args:
        source_lengths: [R] for every row of the split.
        target_lengths: [R] without EOS.
        batch_tokens: The maximum number of target tokens in a batch, including EOS. A longer sentence is one batch.
        batch_sentences: The number of sentences in a batch. Overrides `batch_tokens`.
        limits: Longer rows are excluded.
        batches_per_step: Batches are split until their number is a multiple of this.
    """

    def __init__(
        self,
        source_lengths: Integers,
        target_lengths: Integers,
        batch_tokens: int,
        batch_sentences: int | None = None,
        limits: LengthLimits = NO_LIMITS,
        batches_per_step: int = 1,
    ) -> None:
        rows, self._length_keys = sort_by_length(source_lengths, target_lengths, limits)
        if len(rows) < batches_per_step:
            options = limits.format_options()
            raise UserError(
                f"{len(rows)} training examples{options and f' within {options}'} are too few: "
                f"a step needs {batches_per_step} (one per device and accumulated batch)"
            )
        self.rows = rows
        if batch_sentences:
            starts = list(range(0, len(rows), batch_sentences))
        else:
            starts = _find_batch_starts(source_lengths[rows], target_lengths[rows] + 1, batch_tokens)
        self._bounds = np.array(_round_batch_count([*starts, len(rows)], batches_per_step))
        self.batch_sizes = np.diff(self._bounds)

    def __len__(self) -> int:
        return len(self.batch_sizes)

    def sample_batches(self, generator: np.random.Generator | None = None) -> list[Integers]:
        """Return the rows of each batch, shortest first. `generator` breaks ties at random."""
        rows = self.rows if generator is None else shuffle_ties(self.rows, self._length_keys, generator)
        return [rows[start:end] for start, end in pairwise(self._bounds)]


def _find_batch_starts(source_lengths: Integers, target_lengths: Integers, batch_tokens: int) -> list[int]:
    """Return the first index of each batch, for rows sorted by `target_lengths`."""
    starts, start = [], 0
    while start < len(target_lengths):
        starts.append(start)
        window = slice(start, start + max(1, batch_tokens // int(target_lengths[start])))
        widths = np.maximum.accumulate(np.maximum(source_lengths[window], target_lengths[window]))
        padded_counts = widths * np.arange(1, len(widths) + 1)
        fits = (target_lengths[window].cumsum() <= batch_tokens) & (padded_counts <= MAX_PADDED_RATIO * batch_tokens)
        start += max(1, int(fits.sum()))
    return starts


def _round_batch_count(bounds: list[int], multiple: int) -> list[int]:
    """Return `bounds` after halving the largest batches until their number is divisible by `multiple`."""
    batch_count, row_count = len(bounds) - 1, bounds[-1]
    missing_count = -batch_count % multiple
    if batch_count + missing_count > row_count:  # too few rows to split: merge the shortest batches instead
        surplus = batch_count % multiple
        return bounds[: 2 * surplus : 2] + bounds[2 * surplus :]
    heap = [(start - end, start, end) for start, end in pairwise(bounds)]
    heapq.heapify(heap)
    for _ in range(missing_count):
        _, start, end = heapq.heappop(heap)
        middle = (start + end) // 2
        heapq.heappush(heap, (start - middle, start, middle))
        heapq.heappush(heap, (middle - end, middle, end))
    return [*sorted(start for _, start, _ in heap), row_count]


def _pad_sequences(sequences: Sentences) -> tuple[Integers, Integers]:
    lengths = np.fromiter(map(len, sequences), dtype=np.int64)
    token_ids = np.full((len(lengths), lengths.max(initial=0)), PAD, dtype=np.int64)
    token_ids[np.arange(token_ids.shape[1]) < lengths[:, None]] = list(chain.from_iterable(sequences))
    return token_ids, lengths


def _assemble_batch(
    source: Integers,  # [B, S]
    source_lengths: Integers,  # [B]
    target: Integers,  # [B, T - 1]
    target_lengths: Integers,  # [B]
    rows: Integers,  # [B]
    step_tokens: float | None,
    step_sentences: float | None,
) -> Batch:
    padding = np.full((len(rows), 1), PAD)
    source = source if source.shape[1] else padding.copy()
    source[source_lengths == 0, 0] = UNK
    target = np.hstack([target, padding])
    target[np.arange(len(rows)), target_lengths] = EOS
    non_padding_indices = np.flatnonzero(np.arange(target.shape[1])[:, None] <= target_lengths)
    return Batch(
        source=torch.from_numpy(source),
        source_lengths=torch.from_numpy(np.maximum(source_lengths, 1)),
        target=torch.from_numpy(target),
        non_padding_indices=torch.from_numpy(non_padding_indices),
        indices=torch.tensor(rows),
        step_tokens=float(step_tokens or len(non_padding_indices)),
        step_sentences=float(step_sentences or len(rows)),
    )
