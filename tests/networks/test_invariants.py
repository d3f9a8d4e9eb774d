"""The invariants of every built-in architecture and attention."""

from dataclasses import replace
from functools import partial

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.testing import assert_close

from nmt_lightning.data.batching import make_batch
from nmt_lightning.data.tokenizers import BOS, EOS
from nmt_lightning.networks.architectures import build_network
from nmt_lightning.testing import MODEL_CHECKS, SOURCES, TARGETS, VOCABULARY_SIZE
from nmt_lightning.training.sampling import Sampling
from tests import naive
from tests.models import ALL_ARCHITECTURES, make_random_network, make_random_sentences, move_batch

pytestmark = pytest.mark.parametrize("options", ALL_ARCHITECTURES.values(), ids=ALL_ARCHITECTURES)

EXACT = {"rtol": 1e-9, "atol": 1e-10}


def compute_gradients(network, loss):
    return dict(zip(dict(network.named_parameters()), torch.autograd.grad(loss, network.parameters()), strict=True))


@pytest.mark.parametrize("check", MODEL_CHECKS)
def test_shared_invariants(options, check):
    check(options)


def test_values_equal_the_naive_equations(options):
    network = make_random_network(options)
    scores, attention = network.score_targets(make_batch(SOURCES, TARGETS))
    for row, (source, target) in enumerate(zip(SOURCES, TARGETS, strict=True)):
        log_probs, weights = naive.decode_tokens(network, source, [BOS, *target])
        step_count = len(target) + 1
        assert_close(scores[row, :step_count], log_probs[range(step_count), [*target, EOS]], **EXACT)
        assert not scores[row, step_count:].any()
        assert (attention is None) == (weights is None)
        if weights is not None:
            assert_close(attention[row, :step_count, : len(source)], weights, **EXACT)
            assert not attention[row, :, len(source) :].any()


def test_gradients_equal_the_naive_gradients_and_are_nonzero(options):
    network = make_random_network(options).train()
    loss, _ = network.compute_loss(make_batch(SOURCES, TARGETS), smoothing=0.1)
    expected = sum(naive.compute_loss(network, *pair, smoothing=0.1) for pair in zip(SOURCES, TARGETS, strict=True))
    assert_close(loss, expected, **EXACT)
    actual_gradients = compute_gradients(network, 0.5 * loss)
    assert_close(actual_gradients, compute_gradients(network, 0.5 * expected), **EXACT)
    assert [name for name, gradient in actual_gradients.items() if gradient.abs().max() < 1e-9] == []


def test_scheduled_sampling_feeds_predictions_and_scores_the_true_tokens(options):
    network = make_random_network(options).train()
    sample_argmax = partial(Sampling(pick="argmax").sample_tokens, truth_probability=0.0)
    (source,), (target,) = make_random_sentences([4]), make_random_sentences([3], seed=3)
    loss, _ = network.compute_loss(make_batch([source], [target]), sample_tokens=sample_argmax)
    input_tokens = [BOS]
    for _ in target:
        input_tokens.append(int(naive.decode_tokens(network, source, input_tokens)[0][-1].argmax()))
    expected = -naive.decode_tokens(network, source, input_tokens)[0][range(4), [*target, EOS]].sum()
    assert_close(loss, expected, **EXACT)
    assert_close(compute_gradients(network, loss), compute_gradients(network, expected), **EXACT)


def test_bf16_stays_close_to_fp32(options):
    if options.cell == "lstm" and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        pytest.skip("this CPU has no bf16 LSTM")
    network = make_random_network(options, torch.float32).train()
    network.reset_parameters()
    batch = make_batch(SOURCES, TARGETS)
    expected, _ = network.compute_loss(batch, 0.1)
    with torch.autocast("cpu", torch.bfloat16):
        actual, _ = network.compute_loss(batch, 0.1)
    assert actual != expected
    assert_close(actual, expected, rtol=0.01, atol=0)
    actual_gradient, expected_gradient = (
        torch.cat([part.flatten() for part in compute_gradients(network, loss).values()]) for loss in (actual, expected)
    )
    assert (actual_gradient - expected_gradient).norm() < 0.15 * expected_gradient.norm()


def test_a_training_step_does_not_synchronize_with_the_host(options):
    """Fake tensors have no values to read, and raise an error if devices are mixed."""
    batch = move_batch(make_batch(*(make_random_sentences([2, 1]),) * 2), "meta")
    options = replace(options, dropout=0.1, right_to_left=True)
    network = build_network(options, VOCABULARY_SIZE, VOCABULARY_SIZE).to("meta")
    with FakeTensorMode(allow_non_fake_inputs=True):
        for sample_tokens in (None, partial(Sampling().sample_tokens, truth_probability=0.5)):
            loss, _ = network.compute_loss(batch, 0.1, sample_tokens)
            assert {gradient.device.type for gradient in compute_gradients(network, loss).values()} == {"meta"}
