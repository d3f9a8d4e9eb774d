"""Every architecture on the test device against the CPU, whose values the other tests compare with the equations."""

import copy

import pytest
import torch
from torch.testing import assert_close

from nmt_lightning.data.batching import make_batch
from nmt_lightning.inference.translator import Translator
from tests.models import ALL_ARCHITECTURES, make_random_model, make_random_network, make_random_sentences, move_batch

BATCH = make_batch(make_random_sentences([7, 1, 3], seed=1), make_random_sentences([4, 2, 7], seed=2))


@pytest.fixture(params=ALL_ARCHITECTURES)
def options(request, device):
    if device == "cpu" and request.param != "neural-gated-d10":
        pytest.skip("on a CPU, one architecture checks the test itself")
    return ALL_ARCHITECTURES[request.param]


def test_search_and_scoring_in_float64_equal_the_cpu(options, device):
    model, lines = make_random_model(options), ["a b c d e f g", "h", "", "c c a"]
    device_model = copy.deepcopy(model)
    device_model.network.to(device)
    expected, actual = Translator(model, "fp32"), Translator(device_model, "fp32")
    assert actual.translate(lines, beam=3) == expected.translate(lines, beam=3)
    assert_close(actual.score(lines, lines[::-1]), expected.score(lines, lines[::-1]))


def test_the_loss_and_gradients_in_float64_equal_the_cpu(options, device):
    def compute_loss_and_gradients(network, batch):
        loss, _ = network.compute_loss(batch, 0.1)
        return [part.cpu() for part in (loss, *torch.autograd.grad(loss, network.parameters()))]

    actual = compute_loss_and_gradients(make_random_network(options).train().to(device), move_batch(BATCH, device))
    assert_close(actual, compute_loss_and_gradients(make_random_network(options).train(), BATCH))


def test_bf16_gradients_stay_close_to_fp32_at_a_scale_where_fp16_underflows(options, device):
    network, batch = make_random_network(options, torch.float32).train(), move_batch(BATCH, device)
    network.reset_parameters()
    network.to(device)
    expected = 1e-9 * network.compute_loss(batch, 0.1)[0]
    with torch.autocast(device, torch.bfloat16):
        actual = 1e-9 * network.compute_loss(batch, 0.1)[0]
    assert actual != expected
    assert_close(actual, expected, rtol=0.01, atol=0)
    for module in (network.encoder.layers, network.decoder):
        actual_gradient, expected_gradient = (
            torch.cat([part.flatten() for part in torch.autograd.grad(loss, module.parameters(), retain_graph=True)])
            for loss in (actual, expected)
        )
        assert (actual_gradient - expected_gradient).norm() < 0.15 * expected_gradient.norm()
