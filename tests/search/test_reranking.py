"""Edinburgh's rule, on models with constant output distributions."""

from dataclasses import replace
from math import log

import pytest
import torch

from nmt_lightning import Translator
from nmt_lightning.errors import UserError
from nmt_lightning.search.options import SearchOptions
from tests.models import ALL_ARCHITECTURES, make_random_model

ONE_WORD = {"beam": 3, "max_length_ratio": 1, "max_length_extra": 0}


def make_constant_model(probabilities, target="abcdefgh"):
    """Return a model that assigns `probabilities` to EOS and its first three words at every step."""
    model = make_random_model(replace(ALL_ARCHITECTURES["sutskever-gru"], tie_embeddings="none"), target=target)
    with torch.no_grad():
        model.network.output.weight.zero_()
        model.network.output.bias.fill_(-1e3)[3:7] = torch.tensor(probabilities).log()
    return model


def rank_hypotheses(models, rerank, **options):
    (beam,) = Translator(models, "fp32", rerank=rerank).search(["a"], 3, **ONE_WORD, **options)
    return [(hypothesis.text, pytest.approx(hypothesis.score)) for hypothesis in beam]


def test_the_joint_score_is_the_sum_over_all_models():
    searcher, reranker = make_constant_model([0.1, 0.5, 0.3, 0.1]), make_constant_model([0.1, 0.2, 0.4, 0.3])
    searcher.search = SearchOptions(length_penalty=0)  # which the rule overrides
    # Each output is a word and EOS, so its length is 2.
    search_scores = {"a": log(0.5 * 0.1) / 2, "b": log(0.3 * 0.1) / 2, "c": log(0.1 * 0.1) / 2}
    rerank_scores = {"a": log(0.2 * 0.1) / 2, "b": log(0.4 * 0.1) / 2, "c": log(0.3 * 0.1) / 2}
    assert rank_hypotheses(searcher, [reranker]) == [
        (word, search_scores[word] + rerank_scores[word]) for word in "bac"
    ]
    assert rank_hypotheses([searcher] * 2, [reranker]) == [
        (word, 2 * search_scores[word] + rerank_scores[word]) for word in "abc"
    ]
    assert rank_hypotheses([searcher] * 2, [reranker] * 2) == [
        (word, 2 * search_scores[word] + 2 * rerank_scores[word]) for word in "bac"
    ]
    assert rank_hypotheses(searcher, [reranker], length_penalty=0) == [
        (word, 2 * (search_scores[word] + rerank_scores[word])) for word in "bac"
    ]


def test_the_whole_beam_is_reranked_by_a_model_with_a_different_vocabulary():
    searcher, reranker = (
        make_constant_model([0.1, 0.5, 0.3, 0.1]),
        make_constant_model([0.1, 0.8, 0.05, 0.05], target="cbadefgh"),
    )
    assert Translator(searcher, "fp32", rerank=[reranker]).translate(["a", ""], **ONE_WORD) == ["c", ""]


def test_a_right_to_left_reranker_scores_each_hypothesis_for_its_own_source():
    searcher = make_random_model(ALL_ARCHITECTURES["global-general"])
    reranker = make_random_model(replace(ALL_ARCHITECTURES["rnnsearch-gru"], right_to_left=True), source="hgfedcba")
    sources = ["a b", "c d e f"]
    results = Translator(searcher, "fp32", rerank=[reranker]).search(sources, 5, min_length_ratio=1)
    for source, beam in zip(sources, results, strict=True):
        reranker_log_probs = Translator(reranker, "fp32").score([source] * 5, [hypothesis.text for hypothesis in beam])
        for hypothesis, scores in zip(beam, reranker_log_probs, strict=True):
            assert hypothesis.rerank == pytest.approx((scores.sum(),))
            assert hypothesis.score == pytest.approx(hypothesis.log_probability / len(scores) + scores.mean())
        assert [hypothesis.score for hypothesis in beam] == sorted(
            (hypothesis.score for hypothesis in beam), reverse=True
        )


def test_a_reranker_for_another_language_pair_raises():
    model = make_random_model(ALL_ARCHITECTURES["global-general"])
    with pytest.raises(UserError, match=r"differ in language pair \(en-de, de-en\)"):
        Translator(model, rerank=[replace(model, pair="de-en")])
