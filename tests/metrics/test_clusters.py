import numpy as np
import pytest

from nmt_lightning.data.concatenation import get_sentence_ranges
from nmt_lightning.errors import UserError
from nmt_lightning.metrics.clusters import assign_clusters, format_ranges, parse_ranges
from nmt_lightning.metrics.significance import confidence_interval, paired_test


def compute_mean(totals):
    return totals[..., 0] / totals[..., 1]


def simulate_joined_counts(trial_count, sentence_count, group_size):
    """Return counts [trials, lines, 2] of sentence scores with mean 50, and the lines' clusters."""
    ranges = get_sentence_ranges(sentence_count, group_size)
    values = np.random.default_rng(0).normal(50, 20, (trial_count, sentence_count))
    counts = np.stack([values, np.ones_like(values)], -1)
    return np.stack([counts[:, start:stop].sum(1) for start, stop in ranges], 1), assign_clusters(ranges)


def measure_coverage(trials, clusters):
    low, high = np.transpose([confidence_interval(counts, compute_mean, 100, clusters=clusters) for counts in trials])
    return np.mean((low < 50) & (high > 50))


def test_intervals_on_joined_sentences_cover_the_mean_only_with_clusters():
    trials, clusters = simulate_joined_counts(600, 200, 5)
    assert 0.925 < measure_coverage(trials, clusters) < 0.975
    assert measure_coverage(trials[:100], None) < 0.8


def test_tests_on_joined_sentences_keep_their_level():
    trials, clusters = simulate_joined_counts(800, 200, 5)
    pairs = zip(trials[::2], trials[1::2], strict=True)
    p_values = [paired_test(a, b, compute_mean, 100, clusters=clusters).p_value for a, b in pairs]
    assert 0.02 < np.mean(np.less(p_values, 0.05)) < 0.08


def test_a_line_belongs_to_the_block_of_its_midpoint():
    assert assign_clusters([(0, 1), (11, 12), (12, 13), (10, 13), (11, 14), (24, 25)]).tolist() == [0, 0, 1, 0, 1, 2]
    assert assign_clusters(None) is None


def test_a_single_cluster_has_no_variance_estimate():
    (counts,), clusters = simulate_joined_counts(1, 20, 5)
    assert confidence_interval(counts, compute_mean, clusters=clusters) == (0, 100)


@pytest.mark.parametrize("line", ["", "3", "3 3", "-1 2", "a b", "1 2 3"])
def test_an_invalid_range_is_reported_with_its_line_number(line):
    assert parse_ranges(format_ranges([(0, 2)]), "ranges") == [(0, 2)]
    with pytest.raises(UserError, match="ranges:2: expected `START STOP`"):
        parse_ranges(["0 2", line], "ranges")
