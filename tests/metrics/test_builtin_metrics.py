import pytest
from sacrebleu.metrics import TER

from nmt_lightning.metrics.repetition import Repetition
from nmt_lightning.metrics.summary import summarise


@pytest.mark.parametrize(
    ("hypothesis", "references", "expected"),
    [
        ("a b c", ("x",), [0, 2]),
        ("a b a b a b", ("x",), [3, 5]),
        ("a b a b a b", ("a b",), [3, 5]),
        ("a b a b a b", ("a b c a b", "a b d a b"), [2, 5]),
        ("a b a b", ("x", "a b a b a b"), [0, 3]),
        ("", ("x",), [0, 0]),
    ],
)
def test_repetition_beyond_the_references(hypothesis, references, expected):
    assert Repetition().compute_statistics(hypothesis, references) == expected


def test_uncovered_words_are_pooled():
    links = [{(0, 0), (0, 1), (2, 2)}, set(), set()]
    assert summarise(["x"] * 3, [["x"] * 3], ["a b c", "d", ""], links)["uncovered"] == 50


def test_length_ratio():
    assert summarise(["a b", "c"], [["a b c", "a b c"]])["length_ratio"] == 0.5
    assert summarise(["a"], [[""]])["length_ratio"] is None


@pytest.mark.parametrize("reference_count", [1, 2])
def test_ter_equals_sacrebleus(corpus, reference_count):
    _, hypotheses, *references = corpus(12, 0.4, *[0.2] * reference_count)
    summary, metric = summarise(hypotheses, references, metrics=["ter"]), TER()
    assert summary["ter"] == pytest.approx(metric.corpus_score(hypotheses, references).score)
    assert summary["ter_signature"] == str(metric.get_signature())


def test_ter_may_exceed_100_and_counts_chinese_characters():
    summary = summarise(["x y z", "x y z w", "x y z w v"], [["a", "b", "c"]], metrics=["ter"])
    assert 100 < summary["ter_low"] < summary["ter"] == 400 < summary["ter_high"]
    assert summarise(["我们爱猫"], [["我们爱狗"]], metrics=["ter"], pair="en-zh")["ter"] == 25


def test_exact_match_accepts_any_reference_and_ignores_only_spacing():
    references = [["a b", "c", "d", "e"], ["x", "y", "z", "E "]]
    assert summarise([" a  b", "y", "D", "e e"], references, metrics=["exact-match"])["exact_match"] == 50
