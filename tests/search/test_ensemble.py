"""Ensembles, through `Translator`."""

from dataclasses import replace

import numpy as np
import pytest

from nmt_lightning import Translator
from nmt_lightning.data.tokenizers import SubwordTokenizer
from nmt_lightning.errors import UserError
from tests.models import ALL_ARCHITECTURES, make_random_model

LINES = ["a b x c d", "", "h y", "g f e"]


def make_model(architecture, right_to_left=False, **options):
    return make_random_model(replace(ALL_ARCHITECTURES[architecture], right_to_left=right_to_left), **options)


def assert_equal_beams(actual_beams, expected_beams):
    for actual, expected in zip(actual_beams, expected_beams, strict=True):
        assert [hypothesis[:5] for hypothesis in actual] == [pytest.approx(hypothesis[:5]) for hypothesis in expected]


@pytest.mark.parametrize("right_to_left", [False, True])
@pytest.mark.parametrize("architecture", ["local-p-general", "neural-gated-d10"])
def test_an_ensemble_of_copies_is_the_single_model(architecture, right_to_left):
    single, copies = (Translator([make_model(architecture, right_to_left) for _ in range(n)], "fp32") for n in (1, 3))
    options = {"nbest": 4, "coverage_penalty": 0.3, "unknown": "copy"}
    assert_equal_beams(copies.search(LINES, **options), single.search(LINES, **options))
    for method in (Translator.score, Translator.attention):
        for actual, expected in zip(
            method(copies, LINES, LINES[::-1]), method(single, LINES, LINES[::-1]), strict=True
        ):
            np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize("right_to_left", [False, True])
def test_any_architectures_and_source_vocabularies_give_the_mean_probability(right_to_left):
    architectures = ("sutskever-lstm", "global-general", "rnnsearch-gru", "fertility")
    models = [make_model(architecture, right_to_left, seed=seed) for seed, architecture in enumerate(architectures)]
    models[3].source_tokenizer = SubwordTokenizer.train(["ab cd efg"], "en", 12)  # longer sources than the others'
    ensemble, members = Translator(models, "fp32"), [Translator(model, "fp32") for model in models]
    sources = ["a b c d", "e"]
    for source, beam in zip(sources, ensemble.search(sources, 5, coverage_penalty=0.2), strict=True):
        pairs = [source] * 5, [hypothesis.text for hypothesis in beam]
        member_scores = zip(*(member.score(*pairs) for member in members), strict=True)
        expected = [np.log(np.exp(scores).mean(0)).sum() for scores in member_scores]
        assert [hypothesis.log_probability for hypothesis in beam] == pytest.approx(expected)
        assert [scores.sum() for scores in ensemble.score(*pairs)] == pytest.approx(expected)
    expected = np.mean([member.attention(["a b c"], ["d e"]) for member in members[1:]], 0)
    np.testing.assert_allclose(ensemble.attention(["a b c"], ["d e"]), expected)


def test_the_first_members_search_defaults_apply():
    first, second = make_model("global-dot"), make_model("global-general")
    first.search = replace(first.search, beam=2)
    assert [Translator(pair).resolve_search_options().beam for pair in ([first, second], [second, first])] == [2, 5]


def test_incompatible_members_raise():
    first = make_model("global-dot")
    for other, message in [
        (make_model("global-dot", target="hgfedcba"), "target vocabulary$"),
        (make_model("global-dot", right_to_left=True), r"direction \(left to right, right to left\)"),
        (replace(first, pair="de-en"), r"language pair \(en-de, de-en\)"),
    ]:
        with pytest.raises(UserError, match=f"model 1 and model 3 cannot form an ensemble: they differ in {message}"):
            Translator([first, first, other])
    with pytest.raises(UserError, match="at least one model"):
        Translator.load([])
