import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
import torch

from nmt_lightning.data.batching import MAX_PADDED_RATIO, LengthBucketSampler, collate_rows, make_batch, pad
from nmt_lightning.data.length_limits import LengthLimits
from nmt_lightning.data.loaders import BatchReader, EvaluationLoader, TrainingLoader
from nmt_lightning.data.splits import write_split
from nmt_lightning.data.tokenizers import EOS, PAD, UNK
from nmt_lightning.errors import UserError


def sample_lengths(count):
    generator = np.random.default_rng(0)
    targets = generator.integers(1, 20, count)
    return targets + generator.integers(0, 5, count), targets


@pytest.fixture
def split(tmp_path):
    return write_split(tmp_path, "train", [[[[4] * length for length in side] for side in sample_lengths(101)]])


def test_pad_returns_ids_and_lengths():
    ids, sizes = pad([[4, 5], [], [6]])
    assert (ids.tolist(), sizes.tolist(), ids.dtype) == ([[4, 5], [PAD, PAD], [6, PAD]], [2, 0, 1], torch.int64)


def test_make_batch_adds_eos_and_padding():
    batch = make_batch([[4, 5], [], [6]], [[7], [8, 9], []])
    assert batch.source.tolist() == [[4, 5], [UNK, PAD], [6, PAD]]
    assert batch.source_lengths.tolist() == [2, 1, 1]
    assert batch.target.tolist() == [[7, EOS, PAD], [8, 9, EOS], [EOS, PAD, PAD]]
    assert batch.non_padding_indices.tolist() == [0, 1, 2, 3, 4, 7]
    assert (batch.indices.tolist(), batch.step_tokens, batch.step_sentences) == ([0, 1, 2], 6, 3)
    assert make_batch([[]], [[]]).source.tolist() == [[UNK]]


@pytest.mark.parametrize("rows", [[2, 0, 1], [1]])
def test_collating_from_disk_equals_make_batch(tmp_path, rows):
    sources, targets = [[4, 5], [], [70_000]], [[7], [8, 9], []]
    split = write_split(tmp_path, "val", [(sources[:1], targets[:1]), ([], []), (sources[1:], targets[1:])])
    expected = make_batch([sources[row] for row in rows], [targets[row] for row in rows], rows)
    torch.testing.assert_close(collate_rows(split, np.array(rows)), expected)


def test_batches_approach_batch_tokens_with_little_padding():
    sources, targets = sample_lengths(5000)
    sampler = LengthBucketSampler(sources, targets, batch_tokens=300)
    batches = sampler.sample_batches(np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(5000))
    tokens = np.array([(targets[rows] + 1).sum() for rows in batches])
    assert 285 < tokens.mean() <= tokens.max() <= 300
    for side in (sources, targets):
        assert sum(len(rows) * side[rows].max() for rows in batches) < 1.05 * side.sum()


def test_long_outliers_are_single_sentence_batches():
    sources, targets = sample_lengths(500)
    sources[3], targets[7] = 5000, 5000
    for rows in LengthBucketSampler(sources, targets, batch_tokens=100).sample_batches():
        assert len(rows) == 1 or len(rows) * max(sources[rows].max(), targets[rows].max()) <= MAX_PADDED_RATIO * 100


def test_batch_sentences_overrides_batch_tokens():
    assert LengthBucketSampler(*sample_lengths(10), batch_tokens=1, batch_sentences=4).batch_sizes.tolist() == [4, 4, 2]


def test_tie_breaking_depends_on_the_generator():
    sampler = LengthBucketSampler(*sample_lengths(500), batch_tokens=100)
    first, second = (
        {frozenset(rows) for rows in sampler.sample_batches(np.random.default_rng(seed))} for seed in (0, 1)
    )
    assert first != second


@pytest.mark.parametrize("sentences", [1, 2, 5, 100])
@pytest.mark.parametrize("multiple", [2, 3, 6])
def test_the_batch_count_is_divisible_and_no_sentence_is_lost(sentences, multiple):
    for count in range(multiple, 30):
        batches = LengthBucketSampler(*sample_lengths(count), 1, sentences, batches_per_step=multiple).sample_batches()
        assert len(batches) % multiple == 0
        assert min(map(len, batches)) > 0
        assert sorted(np.concatenate(batches)) == list(range(count))


def test_too_few_pairs_for_one_step_are_rejected():
    with pytest.raises(UserError, match=r"1 training examples within --data\.max_length=5 are too few"):
        LengthBucketSampler(
            np.array([3, 9]), np.array([3, 3]), batch_tokens=10, limits=LengthLimits(5), batches_per_step=2
        )


def test_two_ranks_have_the_steps_of_one_process_with_accumulation(split):
    sampler = LengthBucketSampler(split.source_lengths, split.target_lengths, batch_tokens=190, batches_per_step=6)
    expected = list(TrainingLoader(BatchReader(split), sampler, seed=1, accumulated_batches=6))
    loaders = [
        TrainingLoader(BatchReader(split), sampler, 1, rank, world_size=2, accumulated_batches=3) for rank in (0, 1)
    ]
    interleaved = [batch for batches in zip(*loaders, strict=True) for batch in batches]
    torch.testing.assert_close(interleaved, expected)
    for step in (expected[:6], expected[6:]):
        assert {batch.step_tokens for batch in step} == {sum(len(batch.non_padding_indices) for batch in step)}
        assert {batch.step_sentences for batch in step} == {sum(len(batch.indices) for batch in step)}


@pytest.mark.parametrize("workers", [0, 2])
def test_a_loader_resumes_after_the_batches_consumed(split, workers):
    sampler = LengthBucketSampler(split.source_lengths, split.target_lengths, batch_tokens=190)
    stopped, resumed = (TrainingLoader(BatchReader(split, workers), sampler, seed=1) for _ in range(2))
    stopped.set_epoch(1)
    consumed_batches = list(islice(stopped, 2))
    resumed.load_state_dict(stopped.state_dict())
    torch.testing.assert_close(consumed_batches + list(resumed), list(stopped))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere workers are spawned")
def test_workers_do_not_run_the_users_script_again(split, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import numpy, pathlib, sys\n"
        "from nmt_lightning.data import loaders, splits\n"
        "reader = loaders.BatchReader(splits.Split(pathlib.Path(sys.argv[1]), 'train'), workers=1)\n"
        "print(*(batch.indices.tolist() for batch in reader.read_batches([(numpy.array([7]), None, None)])))\n"
    )
    assert subprocess.check_output([sys.executable, script, split.directory], text=True, timeout=120) == "[7]\n"


@pytest.mark.parametrize("world_size", [1, 2, 50])
def test_evaluation_shards_contain_each_sentence_once(split, world_size):
    sampler = LengthBucketSampler(split.source_lengths, split.target_lengths, batch_tokens=190)
    shards = [EvaluationLoader(BatchReader(split), sampler, rank, world_size) for rank in range(world_size)]
    assert sorted(row for shard in shards for batch in shard for row in batch.indices.tolist()) == list(range(101))
