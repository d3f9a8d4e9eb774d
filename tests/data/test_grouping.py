from collections import Counter
from itertools import groupby

import numpy as np
import pytest

from nmt_lightning.data.batching import LengthBucketSampler
from nmt_lightning.data.grouping import SentenceGroups
from nmt_lightning.data.length_limits import LengthLimits
from nmt_lightning.data.loaders import BatchReader, TrainingLoader
from nmt_lightning.data.mixture import Mixture
from nmt_lightning.data.splits import write_split
from nmt_lightning.data.tokenizers import EOS, MAX_SENTENCE_TOKENS
from nmt_lightning.errors import UserError

ROW_COUNT, FIRST_ID, MAX_SIZE, BATCH_TOKENS = 300, 10, 5, 100


def make_split(directory, name="train", first_row=0):
    """Every token id of a pair is `FIRST_ID` plus its row."""
    lengths = np.random.default_rng(first_row).integers(1, 7, (2, ROW_COUNT))
    sides = [[[FIRST_ID + first_row + row] * length for row, length in enumerate(side)] for side in lengths]
    return write_split(directory, name, [sides])


def make_loader(pairs, max_length=None, seed=1, rank=0, world_size=1, workers=0):
    limits = LengthLimits(max_length)
    mixture = pairs if isinstance(pairs, Mixture) else None
    groups = SentenceGroups(pairs.source_lengths, pairs.target_lengths, MAX_SIZE, limits)
    sampler = LengthBucketSampler(
        groups.source_lengths, groups.target_lengths, BATCH_TOKENS, None, limits, batches_per_step=4
    )
    reader = BatchReader(mixture.split if mixture else pairs, workers)
    return TrainingLoader(reader, sampler, seed, rank, world_size, 4 // world_size, mixture, groups)


def read_groups(loader, epoch=0):
    """Return the rows in each example, and assert that both sides contain exactly the tokens of those rows."""
    loader.set_epoch(epoch)
    source_lengths, target_lengths = loader.reader.split.source.get_lengths(), loader.reader.split.target.get_lengths()
    groups = []
    for batch in loader:
        assert len(batch.non_padding_indices) <= BATCH_TOKENS
        for source, source_length, target in zip(batch.source, batch.source_lengths, batch.target, strict=True):
            source_ids, target_ids = source[:source_length].tolist(), target.tolist()
            rows = np.array([token_id - FIRST_ID for token_id, _ in groupby(source_ids)])
            assert source_ids == np.repeat(rows + FIRST_ID, source_lengths[rows]).tolist()
            assert target_ids[: target_ids.index(EOS)] == np.repeat(rows + FIRST_ID, target_lengths[rows]).tolist()
            groups.append(tuple(rows.tolist()))
    return groups


def test_each_epoch_regroups_every_pair_once_with_uniform_sizes_and_constant_batch_shapes(tmp_path):
    split = make_split(tmp_path)
    loader = make_loader(split)
    epochs, shapes = [], []
    for epoch in range(2):
        groups = read_groups(loader, epoch)
        assert sorted(row for group in groups for row in group) == list(range(ROW_COUNT))
        assert Counter(map(len, groups)) == dict.fromkeys(range(1, MAX_SIZE + 1), 20)
        epochs.append({group for group in groups if len(group) > 1})
        shapes.append(sorted((batch.source.shape, batch.target.shape) for batch in loader))
    assert len(epochs[0] & epochs[1]) < 4
    assert shapes[0] == shapes[1] and len(shapes[0]) == len(loader)
    assert read_groups(make_loader(split), 1) == groups
    assert len(epochs[1].intersection(read_groups(make_loader(split, seed=2), 1))) < 4


@pytest.mark.parametrize("max_length", [5, 9])
def test_max_length_splits_groups_and_excludes_only_longer_pairs(tmp_path, max_length):
    split = make_split(tmp_path)
    lengths = np.stack([split.source_lengths, split.target_lengths])
    groups = read_groups(make_loader(split, max_length))
    expected_rows = np.flatnonzero(lengths.max(axis=0) <= max_length).tolist()
    assert sorted(row for group in groups for row in group) == expected_rows
    assert max(lengths[:, group].sum(axis=1).max() for group in groups if len(group) > 1) == max_length


def test_each_side_of_a_group_has_its_own_limit():
    groups = SentenceGroups(np.full(60, 10), np.ones(60, int), MAX_SIZE, LengthLimits(3, max_source_length=100))
    assert (groups.source_lengths.max(), groups.target_lengths.max()) == (30, 3)


def test_groups_stay_within_the_sentence_token_limit_without_max_length():
    lengths = np.full(15, MAX_SENTENCE_TOKENS // 2)
    groups = SentenceGroups(lengths, np.ones_like(lengths), MAX_SIZE, LengthLimits())
    assert np.diff(groups.start_slots, append=15).tolist() == [1, 2, 2, 1, 2, 2, 2, 2, 1]


def test_no_pair_within_max_length_is_a_user_error(tmp_path):
    with pytest.raises(UserError, match=r"0 training examples within --data\.max_length=1"):
        make_loader(write_split(tmp_path, "train", [([[5, 5]], [[5]])]), max_length=1)


def test_ranks_partition_the_examples_and_agree_on_step_tokens(tmp_path):
    split = make_split(tmp_path)
    loaders = [make_loader(split, rank=rank, world_size=2, workers=rank) for rank in range(2)]
    assert sorted(read_groups(loaders[0]) + read_groups(loaders[1])) == sorted(read_groups(make_loader(split)))
    first_step = [batch for loader in loaders for batch in list(loader)[:2]]
    assert {batch.step_tokens for batch in first_step} == {sum(len(batch.non_padding_indices) for batch in first_step)}


def test_synthetic_pairs_are_grouped_and_rotate_between_epochs(tmp_path):
    mixture = Mixture(make_split(tmp_path), make_split(tmp_path, "synthetic", ROW_COUNT), 0.5, LengthLimits(12))
    loader = make_loader(mixture, max_length=12)
    counts = Counter(row for epoch in range(2) for group in read_groups(loader, epoch) for row in group)
    assert [counts[row] for row in range(2 * ROW_COUNT)] == [2] * ROW_COUNT + [1] * ROW_COUNT
