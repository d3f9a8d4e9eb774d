import pytest
import sacrebleu

from nmt_lightning.errors import UserError
from nmt_lightning.metrics.by_length import by_length
from nmt_lightning.metrics.length_buckets import build_length_buckets, get_bucket_indices


def get_labels(buckets):
    return [bucket.label for bucket in buckets]


def test_fixed_width_buckets_hold_every_length_once():
    assert get_labels(build_length_buckets()) == ["0-9", "10-19", "20-29", "30-39", "40-49", "50-59", "60+"]
    buckets = build_length_buckets(width=10, last=25)
    assert get_labels(buckets) == ["0-9", "10-19", "20-24", "25+"]
    assert get_bucket_indices([0, 9, 10, 24, 25, 5000], buckets).tolist() == [0, 0, 1, 2, 3, 3]


def test_equal_count_buckets_keep_ties_together():
    assert get_labels(build_length_buckets([1, 2, 3, 4, 5, 6], size=2)) == ["0-2", "3-4", "5+"]
    assert get_labels(build_length_buckets([9, 1, 2, 2, 2, 3, 3], size=2)) == ["0-2", "3", "4+"]
    assert get_labels(build_length_buckets([4, 4, 4], size=1)) == get_labels(build_length_buckets([], size=1)) == ["0+"]


@pytest.mark.parametrize("option", ["width", "last", "size"])
def test_bucket_options_must_be_positive(option):
    with pytest.raises(UserError, match=f"{option} must be at least 1"):
        build_length_buckets([1], **{option: 0})


def test_buckets_of_none_one_and_many_sentences(corpus):
    references, hypotheses = corpus(501, 0.3)
    sources = ["w " * 25] + ["", "w " * 9] * 250
    large, empty, single = by_length(sources, hypotheses, [references], last=20)
    expected = sacrebleu.corpus_bleu(hypotheses[1:], [references[1:]])
    assert [bucket["sentences"] for bucket in (large, empty, single)] == [500, 0, 1]
    assert large["bleu_low"] < large["bleu"] == pytest.approx(expected.score)
    assert large["output_length"] == expected.sys_len / 500
    assert large["reference_length"] == expected.ref_len / 500
    assert large["length_ratio"] == expected.ratio
    assert empty == {**dict.fromkeys(large), "label": "10-19", "min_length": 10, "max_length": 19, "sentences": 0}
    assert (single["max_length"], single["bleu_low"], single["bleu_high"]) == (None, 0, 100)


def test_links_add_the_uncovered_percentage():
    buckets = by_length(["a", "a b c d"], ["x", "x"], [["x", "x"]], [{(0, 0)}, {(2, 0)}], width=2, last=4)
    assert [bucket["uncovered"] for bucket in buckets] == [0, None, 75]


def test_unequal_sources_are_an_error():
    with pytest.raises(UserError, match="1 and 2"):
        by_length(["a", "b"], ["x"], [["x"]])
