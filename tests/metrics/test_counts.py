import math
from collections import Counter

import numpy as np
import pytest
from sacrebleu.metrics import BLEU, CHRF

from nmt_lightning.errors import UserError
from nmt_lightning.metrics.bleu import Bleu
from nmt_lightning.metrics.chrf import Chrf
from nmt_lightning.metrics.counts import bleu_counts, bleu_score, chrf_counts, chrf_score


@pytest.mark.parametrize("reference_count", [1, 3])
def test_scores_and_signatures_are_sacrebleus(corpus, reference_count):
    _, hypotheses, *references = corpus(70, 0.3, *[0.2] * reference_count)
    bleu, chrf = BLEU(), CHRF()
    counts = bleu_counts(hypotheses, references)
    assert (counts.shape, counts.dtype) == ((70, 10), np.int64)
    assert bleu_score(counts.sum(0)) == pytest.approx(bleu.corpus_score(hypotheses, references).score, abs=1e-10)
    score = chrf_score(chrf_counts(hypotheses, references).sum(0))
    assert score == pytest.approx(chrf.corpus_score(hypotheses, references).score, abs=1e-10)
    assert type(score) is float
    assert Bleu().get_signature(reference_count) == str(bleu.get_signature())
    assert Chrf().get_signature(reference_count) == str(chrf.get_signature())


@pytest.mark.parametrize("method", ["exp", "none"])
def test_vectorized_bleu_is_sacrebleus_formula(method):
    rng = np.random.default_rng(0)
    lengths = rng.integers(0, 12, (3000, 2))
    totals = np.maximum(0, lengths[:, :1] - np.arange(4))
    matches = rng.integers(0, totals + 1) * (rng.random(totals.shape) < 0.7)
    counts = np.hstack([lengths, matches, totals])
    expected = [BLEU.compute_bleu(row[2:6], row[6:], *row[:2], smooth_method=method).score for row in counts.tolist()]
    assert 100 < expected.count(0) < 2900
    np.testing.assert_allclose(bleu_score(counts, smooth=method == "exp"), expected, rtol=1e-12)


def test_vectorized_chrf_is_sacrebleus_formula():
    rng = np.random.default_rng(0)
    hypotheses, references = (["".join(rng.choice(list("abc "), n)) for n in rng.integers(0, 10, 500)] for _ in "hr")
    expected = [CHRF().sentence_score(h, [r]).score for h, r in zip(hypotheses, references, strict=True)]
    assert 0 in expected
    np.testing.assert_allclose(chrf_score(chrf_counts(hypotheses, [references])), expected, rtol=1e-12)


def test_an_order_without_matches_is_smoothed():
    counts = bleu_counts(["the cat sat down on mat"], [["the cat sat on the mat"]]).sum(0)
    assert round(bleu_score(counts), 2) == 34.33
    assert bleu_score(counts, smooth=False) == 0


def test_untokenized_unsmoothed_bleu_is_the_definition_that_multi_bleu_uses(corpus):
    _, hypotheses, *references = corpus(60, 0.4, 0.2, 0.2)
    hypotheses = [line.rpartition(" ")[0] for line in hypotheses]  # short, for a brevity penalty
    matches, totals, reference_length = np.zeros(4), np.zeros(4), 0
    for lines in zip(hypotheses, *references, strict=True):
        output, first, second = sentences = [line.split() for line in lines]
        reference_length += min(len(first), len(second), key=lambda n: (abs(n - len(output)), n))
        for n in range(4):
            ngrams, a, b = (Counter(tuple(s[i : i + n + 1]) for i in range(len(s) - n)) for s in sentences)
            matches[n] += (ngrams & (a | b)).total()
            totals[n] += ngrams.total()
    assert totals[0] < reference_length
    expected = 100 * math.exp(1 - reference_length / totals[0] + np.log(matches / totals).mean())
    assert bleu_score(bleu_counts(hypotheses, references, "none").sum(0), smooth=False) == pytest.approx(expected)


def test_systems_counted_together_equal_systems_counted_separately(corpus):
    references, *systems = corpus(40, 0.1, 0.5)
    expected = [bleu_counts(system, [references]) for system in systems]
    np.testing.assert_array_equal(Bleu().compute_corpus_statistics(systems, [references])[..., :10], expected)


@pytest.mark.parametrize("count", [bleu_counts, chrf_counts])
def test_references_of_the_wrong_shape_are_an_error(count):
    with pytest.raises(UserError, match="1 and 3"):
        count(["a"], [["a", "b", "c"]])
    with pytest.raises(UserError, match="1 and 2"):
        count(["a"], [["a"], ["a", "b"]])
    with pytest.raises(UserError, match="per reference stream"):
        count(["a"], ["a"])


def test_no_sentences_score_zero():
    assert bleu_score(bleu_counts([], [[]]).sum(0)) == chrf_score(chrf_counts([], [[]]).sum(0)) == 0
