import numpy as np
import pytest

from nmt_lightning.errors import UserError
from nmt_lightning.metrics.aer import GoldLinks, aer, aer_counts, precision, recall, saer_counts

GOLD = [GoldLinks({(0, 0), (2, 1)}, {(1, 1)}), GoldLinks({(0, 0)}, set())]


def test_counts_are_pooled_and_possible_includes_sure():
    counts = aer_counts([{(0, 0), (1, 1), (1, 0)}, {(0, 0)}], GOLD)
    assert counts.tolist() == [[3, 2, 1, 2], [1, 1, 1, 1]]
    assert aer(counts) == aer(counts.sum(0)) == pytest.approx(100 * (1 - 5 / 7))
    assert (precision(counts), recall(counts)) == pytest.approx((75, 200 / 3))


def test_extremes():
    assert aer(aer_counts([line.sure for line in GOLD], GOLD)) == 0
    assert aer(aer_counts([line.possible for line in GOLD], GOLD)) == 0
    empty_counts = aer_counts([set(), set()], GOLD)
    assert (aer(empty_counts), precision(empty_counts), recall(empty_counts)) == (100, 0, 0)


def test_saer_weighs_links_by_attention():
    attention = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
    assert aer(saer_counts([attention], GOLD[:1])) == pytest.approx(100 * (1 - (1.3 + 1.6) / (2 + 2)))
    np.testing.assert_array_equal(saer_counts([np.eye(2, 3)], GOLD[:1]), aer_counts([{(0, 0), (1, 1)}], GOLD[:1]))


def test_mismatched_input_is_an_error():
    with pytest.raises(UserError, match="1 and 2"):
        aer_counts([set()], GOLD)
    with pytest.raises(UserError, match="sentence 1: link 2-1 is outside"):
        saer_counts([np.ones((3, 2))], GOLD[:1])
