"""Iterables of batches for one rank.

They wrap a `DataLoader` instead of subclassing it, so Lightning never replaces their sampler.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from nmt_lightning.data.batching import Batch, LengthBucketSampler, collate_rows
from nmt_lightning.data.grouping import GroupedPairs, SentenceGroups
from nmt_lightning.data.mixture import Mixture
from nmt_lightning.data.splits import Integers, Pairs
from nmt_lightning.processes import defer_signals_to_parent

# The rows of a batch, and the target token and sentence counts of its optimizer step.
BatchRequest = tuple[Integers, float | None, float | None]
# Linux's default, forkserver, would import torch in each worker at each epoch and run the user's script again. Its
# workers are also not children of this process, which `defer_signals_to_parent` requires.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"


@dataclass
class BatchReader(Dataset[Batch]):
    """Reads batches from `split`, in `workers` subprocesses if that is not 0."""

    split: Pairs
    workers: int = 0
    pin_memory: bool = False

    def __getitem__(self, request: BatchRequest) -> Batch:
        return collate_rows(self.split, *request)

    def read_batches(self, requests: list[BatchRequest]) -> Iterator[Batch]:
        # Without `generator`, a DataLoader draws a seed from the global generator, which would change dropout masks.
        yield from DataLoader(
            self,
            batch_size=None,
            sampler=requests,
            num_workers=self.workers,
            multiprocessing_context=START_METHOD if self.workers else None,
            worker_init_fn=defer_signals_to_parent,
            pin_memory=self.pin_memory,
            generator=torch.Generator(),
        )


class TrainingLoader:
    """Every rank shuffles the same list of batches, from the seed and the epoch, and reads its shard.

    With `mixture`, the rows of `bucket_sampler` are its slots, which each epoch fills again. With `groups`, those rows
    and `Batch.indices` are group indices.
    """

    def __init__(
        self,
        reader: BatchReader,
        bucket_sampler: LengthBucketSampler,
        seed: int,
        rank: int = 0,
        world_size: int = 1,
        accumulated_batches: int = 1,
        mixture: Mixture | None = None,
        groups: SentenceGroups | None = None,
    ) -> None:
        self.reader, self.bucket_sampler, self.mixture, self.groups = reader, bucket_sampler, mixture, groups
        self.seed, self.rank, self.world_size, self.accumulated_batches = seed, rank, world_size, accumulated_batches
        self.epoch = 0
        self.consumed_count = 0
        self._is_resuming = False

    def __len__(self) -> int:
        return len(self.bucket_sampler) // self.world_size

    def __iter__(self) -> Iterator[Batch]:
        self.consumed_count, self._is_resuming = (self.consumed_count if self._is_resuming else 0), False
        pairs, requests = self._sample_epoch()
        for batch in replace(self.reader, split=pairs).read_batches(requests[self.consumed_count :]):
            self.consumed_count += 1
            yield batch

    def set_epoch(self, epoch: int) -> None:
        if epoch != self.epoch:
            self.epoch, self.consumed_count = epoch, 0

    def state_dict(self) -> dict[str, int]:
        return {"epoch": self.epoch, "consumed": self.consumed_count}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self.epoch, self.consumed_count = state["epoch"], state["consumed"]
        self._is_resuming = True

    def _sample_epoch(self) -> tuple[Pairs, list[BatchRequest]]:
        """Return the examples of this epoch, and this rank's batches of them."""
        generator = np.random.default_rng([self.seed, self.epoch])
        pairs, batches = self.reader.split, self.bucket_sampler.sample_batches(generator)
        if self.groups is not None:
            rows = self.groups.sample_rows(generator)
            if self.mixture is not None:
                rows = self.mixture.get_rows(self.seed + self.epoch)[rows]
            pairs = GroupedPairs(pairs, rows, self.groups.start_slots)
        elif self.mixture is not None:
            rows = self.mixture.get_rows(self.seed + self.epoch)
            batches = [rows[slots] for slots in batches]
        lengths = pairs.target.get_lengths() + 1
        batch_tokens = np.array([lengths[batch].sum() for batch in batches])
        steps = generator.permutation(len(batches)).reshape(-1, self.accumulated_batches * self.world_size)
        step_tokens, step_sentences = (
            batch_tokens[steps].sum(axis=1),
            self.bucket_sampler.batch_sizes[steps].sum(axis=1),
        )
        return pairs, [
            (batches[batch_index], float(step_tokens[step]), float(step_sentences[step]))
            for step, batch_indices in enumerate(steps)
            for batch_index in batch_indices[self.rank :: self.world_size]
        ]


class EvaluationLoader:
    """One rank's shard of the batches. Each sentence is in exactly one shard, so a shard may be empty."""

    def __init__(
        self, reader: BatchReader, bucket_sampler: LengthBucketSampler, rank: int = 0, world_size: int = 1
    ) -> None:
        self.reader = reader
        batches = bucket_sampler.sample_batches()[rank::world_size]
        self._requests: list[BatchRequest] = [(rows, None, None) for rows in batches]

    def __len__(self) -> int:
        # With length 0, Lightning skips this rank's epoch-end hooks, and the other ranks deadlock.
        return max(1, len(self._requests))

    def __iter__(self) -> Iterator[Batch]:
        return self.reader.read_batches(self._requests)
