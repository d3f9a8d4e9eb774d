"""A right-to-left model equals the left-to-right model with the same weights on reversed targets."""

from dataclasses import replace

import numpy as np
import pytest
from torch.nn.functional import pad
from torch.testing import assert_close

from nmt_lightning import Translator
from nmt_lightning.data.batching import make_batch
from nmt_lightning.data.tokenizers import PAD
from tests.models import ALL_ARCHITECTURES, make_random_model, make_random_sentences

pytestmark = pytest.mark.parametrize("architecture", ["global-general", "rnnsearch-gru"])  # alignment delays of 1 and 0


def make_model_pair(architecture):
    return [
        make_random_model(replace(ALL_ARCHITECTURES[architecture], right_to_left=backward))
        for backward in (False, True)
    ]


def reverse_words(line):
    return " ".join(line.split()[::-1])


def test_the_loss_is_that_of_reversed_targets_whatever_the_padding(architecture):
    forward, backward = (model.network.train() for model in make_model_pair(architecture))
    sources, targets = make_random_sentences([3, 5, 2, 1]), make_random_sentences([4, 1, 0, 6], seed=1)
    expected = forward.compute_loss(make_batch(sources, [target[::-1] for target in targets]), 0.1)
    assert_close(backward.compute_loss(make_batch(sources, targets), 0.1), expected)

    batch = make_batch([*sources, [4]], [*targets, []])
    target = pad(batch.target[:-1], (0, 3, 0, 1), value=PAD)  # more columns, and a row without even an end symbol
    padded = batch._replace(target=target, non_padding_indices=(target.T.flatten() != PAD).nonzero()[:, 0])
    assert_close(backward.compute_loss(padded, 0.1), expected)


def test_scores_and_attention_are_in_reading_order(architecture):
    forward, backward = (Translator(model, "fp32") for model in make_model_pair(architecture))
    sources, targets = ["a b c", "d e", "f"], ["e f g h", "a b", ""]
    reversed_pairs = sources, [reverse_words(target) for target in targets]
    for actual, expected in zip(backward.score(sources, targets), forward.score(*reversed_pairs), strict=True):
        np.testing.assert_allclose(actual, [*expected[:-1][::-1], expected[-1]])
    for actual, expected in zip(backward.attention(sources, targets), forward.attention(*reversed_pairs), strict=True):
        np.testing.assert_allclose(actual, expected[::-1])


def test_translations_are_in_reading_order(architecture):
    forward, backward = (
        Translator(model, "fp32").search(["a b c"], 5, min_length_ratio=1)[0] for model in make_model_pair(architecture)
    )
    assert any(translation.text != reverse_words(translation.text) for translation in forward)
    assert [(translation.text, translation.score) for translation in backward] == [
        (reverse_words(translation.text), translation.score) for translation in forward
    ]
