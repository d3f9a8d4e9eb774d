import numpy as np
import pytest

from nmt_lightning.data.batching import MAX_PADDED_RATIO, LengthBucketSampler
from nmt_lightning.data.length_limits import LengthLimits
from nmt_lightning.data.loaders import BatchReader, TrainingLoader
from nmt_lightning.data.mixture import Mixture
from nmt_lightning.data.splits import write_split
from nmt_lightning.data.tokenizers import EOS, PAD
from nmt_lightning.errors import UserError

REAL_COUNT, FIRST_ID = 200, 10


def make_split(directory, name, size, start=0, max_length=12):
    """Every token id of a pair is `FIRST_ID` plus its row."""
    lengths = np.random.default_rng(start).integers(1, max_length + 1, (2, size))
    sides = [[[FIRST_ID + start + row] * length for row, length in enumerate(side)] for side in lengths]
    return write_split(directory, name, [sides])


def make_mixture(directory, synthetic, ratio, max_length=None):
    return Mixture(
        make_split(directory, "real", REAL_COUNT),
        make_split(directory, "more", synthetic, REAL_COUNT),
        ratio,
        LengthLimits(max_length),
    )


def read_epoch(mixture, epoch, rank=0, world_size=1, workers=0):
    sampler = LengthBucketSampler(mixture.source_lengths, mixture.target_lengths, batch_tokens=100, batches_per_step=2)
    loader = TrainingLoader(BatchReader(mixture.split, workers), sampler, 1, rank, world_size, 2 // world_size, mixture)
    loader.set_epoch(epoch)
    batches = list(loader)
    assert len(batches) == len(loader)
    return batches


@pytest.mark.parametrize(("synthetic", "ratio"), [(700, 1), (200, 1), (30, 1), (170, 0.25), (333, 2.5), (1, 0.5)])
def test_each_epoch_has_every_real_pair_and_cycles_through_the_synthetic_pairs(tmp_path, synthetic, ratio):
    mixture = make_mixture(tmp_path, synthetic, ratio)
    total = np.zeros(synthetic)
    for epoch in range(5):
        counts = np.bincount(
            np.concatenate([b.indices for b in read_epoch(mixture, epoch)]), minlength=REAL_COUNT + synthetic
        )
        assert counts[:REAL_COUNT].tolist() == [1] * REAL_COUNT
        assert counts[REAL_COUNT:].sum() == REAL_COUNT * ratio
        total += counts[REAL_COUNT:]
        assert total.max() - total.min() <= 1


def test_batches_match_their_indices_fit_batch_tokens_and_are_sharded(tmp_path):
    mixture = make_mixture(tmp_path, 900, 1)
    sources, targets = mixture.split.source.get_lengths(), mixture.split.target.get_lengths()
    for epoch in range(3):
        batches = read_epoch(mixture, epoch)
        for batch in batches:
            assert len(batch.non_padding_indices) <= 100 and batch.source.numel() <= 100 * MAX_PADDED_RATIO
            for row, source, target in zip(batch.indices.tolist(), batch.source, batch.target, strict=True):
                assert source[source != PAD].tolist() == [FIRST_ID + row] * sources[row]
                assert target[target != PAD].tolist() == [FIRST_ID + row] * targets[row] + [EOS]
        steps = zip(read_epoch(mixture, epoch, 0, 2), read_epoch(mixture, epoch, 1, 2, workers=epoch // 2), strict=True)
        for step, shards in enumerate(steps):
            assert [b.indices.tolist() for b in shards] == [b.indices.tolist() for b in batches[2 * step :][:2]]
            assert {b.step_tokens for b in shards} == {sum(len(b.non_padding_indices) for b in shards)}
    assert any(batch.indices.min() < REAL_COUNT <= batch.indices.max() for batch in batches)


def test_slot_lengths_are_the_maximum_over_all_epochs(tmp_path):
    mixture = make_mixture(tmp_path, 731, 0.5)
    for slot_lengths, side in (
        (mixture.source_lengths, mixture.split.source),
        (mixture.target_lengths, mixture.split.target),
    ):
        assert (
            np.max([side.get_lengths()[mixture.get_rows(epoch)] for epoch in range(731)], axis=0).tolist()
            == slot_lengths.tolist()
        )


def test_the_ratio_counts_only_pairs_within_the_length_limit(tmp_path):
    mixture = make_mixture(tmp_path, 700, 2, max_length=6)
    max_lengths = np.maximum(mixture.split.source.get_lengths(), mixture.split.target.get_lengths())
    sampled_rows = mixture.get_rows(3)[REAL_COUNT:]
    assert len(sampled_rows) == 2 * (max_lengths[:REAL_COUNT] <= 6).sum() and max_lengths[sampled_rows].max() == 6
    with pytest.raises(UserError, match=r"no pair of --data\.synthetic is within --data\.max_length=2"):
        Mixture(mixture.split.first, write_split(tmp_path, "long", [([[5, 5, 5]], [[5]])]), 1, LengthLimits(2))
