import numpy as np
import pytest
from scipy import stats

from nmt_lightning.errors import UserError
from nmt_lightning.metrics.counts import bleu_counts, bleu_score, chrf_counts, chrf_score
from nmt_lightning.metrics.significance import adjust_p_values, confidence_interval, paired_test


@pytest.fixture
def counts(corpus):
    """A good system, then three bad ones."""
    references, *systems = corpus(150, 0.1, 0.4, 0.4, 0.4)
    return np.stack([bleu_counts(system, [references]) for system in systems])


def compute_mean(totals):
    """Score counts whose columns are a sentence's value and 1."""
    return totals[..., 0] / totals[..., 1]


def build_constant_runs(scores):
    """Return counts for `compute_mean` that have no test-set variance."""
    return np.array([[[score, 1]] * 50 for score in scores])


def test_interval_of_one_run_is_the_percentile_bootstrap(counts):
    rng = np.random.default_rng(5)
    draws = [rng.integers(150, size=150) for _ in range(500)]
    scores = [bleu_score(counts[0, rows].sum(0)) for rows in draws]
    assert confidence_interval(counts[0], resamples=500, seed=5) == pytest.approx(np.percentile(scores, [2.5, 97.5]))


def test_without_test_set_variance_several_runs_get_the_t_tests():
    scores_a, scores_b = [30, 33, 32], [28, 27, 29.5]
    a, b = build_constant_runs(scores_a), build_constant_runs(scores_b)
    assert confidence_interval(a, compute_mean) == pytest.approx(stats.ttest_1samp(scores_a, 0).confidence_interval())
    for actual, expected in (
        (paired_test(a, b, compute_mean), stats.ttest_ind(scores_a, scores_b, equal_var=False)),
        (paired_test(a, b[:2], compute_mean), stats.ttest_ind(scores_a, scores_b[:2], equal_var=False)),
        (paired_test(a, b, compute_mean, paired_runs=True), stats.ttest_rel(scores_a, scores_b)),
    ):
        assert actual[1:] == pytest.approx((*expected.confidence_interval(), expected.pvalue))


def test_without_seed_variance_several_runs_keep_the_test_set_variance(counts):
    assert confidence_interval(np.stack([counts[1]] * 3)) == pytest.approx(confidence_interval(counts[1]), abs=0.4)


def test_interval_of_two_seeds_covers_the_expected_score():
    """At this ratio of the variances, the unmodified Satterthwaite formula covers 87%."""
    rng = np.random.default_rng(0)
    values = 50 + rng.normal(0, 4, (600, 2, 1)) + rng.normal(0, 5, (600, 1, 25))
    trials = np.stack([values, np.ones_like(values)], -1)
    low, high = np.transpose([confidence_interval(runs, compute_mean, resamples=100) for runs in trials])
    assert np.mean((low < 50) & (high > 50)) > 0.925


def test_holm_adjustment_is_monotonic_and_keeps_the_order():
    assert adjust_p_values([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert adjust_p_values([0.6, 0.9]) == [1, 1] and adjust_p_values([]) == []


def test_interval_holds_the_score_and_narrows_with_more_sentences(corpus):
    references, hypotheses = corpus(100, 0.3)
    counts = chrf_counts(hypotheses, [references])
    low, high = confidence_interval(counts, chrf_score)
    assert low < chrf_score(counts.sum(0)) < high
    assert np.ptp(confidence_interval(np.tile(counts, (4, 1)), chrf_score)) == pytest.approx((high - low) / 2, rel=0.2)


def test_a_large_difference_is_significant_in_either_order(counts):
    forward, reverse = paired_test(counts[0], counts[1:]), paired_test(counts[1:], counts[0])
    scores = bleu_score(counts.sum(1))
    assert forward.difference == pytest.approx(scores[0] - scores[1:].mean())
    assert 0 < forward.low < forward.difference < forward.high
    assert forward.p_value < 0.01 and paired_test(counts[0], counts[1]).p_value == 2 / 1001
    assert reverse == pytest.approx((-forward.difference, -forward.high, -forward.low, forward.p_value))


def test_identical_systems_have_p_one(counts):
    assert paired_test(counts[0], counts[0]) == (0, 0, 0, 1)
    assert paired_test(np.stack([counts[0]] * 3), counts[0]) == pytest.approx((0, 0, 0, 1))
    assert paired_test(counts, counts, paired_runs=True) == (0, 0, 0, 1)
    assert paired_test(counts, counts[::-1]).p_value == 1


def test_equally_good_systems_differ_at_the_nominal_rate(counts):
    rng = np.random.default_rng(0)
    p_values = [
        paired_test(np.where(swap, counts[1], counts[2]), np.where(swap, counts[2], counts[1]), resamples=200).p_value
        for swap in rng.random((200, 150, 1)) < 0.5
    ]
    assert 0.01 <= np.mean(np.less(p_values, 0.05)) <= 0.1


def test_a_few_sentences_give_no_significance(counts):
    assert confidence_interval(counts[0, :1]) == (0, 100)
    assert paired_test(counts[0, :1], counts[1, :1])[1:] == (-100, 100, 1)
    assert paired_test(counts[0, :3], counts[1, :3]).p_value >= 0.25


def test_invalid_input_is_an_error(counts):
    with pytest.raises(UserError, match="150 and 149"):
        paired_test(counts[0], counts[1, 1:])
    with pytest.raises(UserError, match="no sentences"):
        confidence_interval(counts[0, :0])
    with pytest.raises(UserError, match="resamples"):
        confidence_interval(counts, resamples=0)


def test_a_score_that_is_undefined_on_some_resample_gives_no_significance():
    a, b = np.array([[[5, 1]] + [[1, 0]] * 39, [[1, 1]] + [[0, 0]] * 39])
    with np.errstate(all="ignore"):
        assert paired_test(a, b, compute_mean, score_range=(0, np.inf))[1:] == (-np.inf, np.inf, 1)
