"""Learning rates, scheduled sampling and initial weights, against the papers' formulas."""

import math

import pytest
import torch

from nmt_lightning.networks.architectures import build_network
from nmt_lightning.networks.options import CoverageOptions, LuongOptions, SutskeverOptions
from nmt_lightning.training import Recipe, Sampling


def test_luongs_rate_halves_each_epoch_after_the_eighth():
    recipe = Recipe(learning_rate=1, warmup_steps=0, schedule="halving", halve_after=8)
    rates = [recipe.compute_learning_rate(step, 10, 120) for step in (0, 79, 80, 89, 90, 119)]
    assert rates == [1, 1, 0.5, 0.5, 0.25, 0.0625]


def test_the_linear_schedule_has_warmup_plateau_and_decay():
    recipe = Recipe(learning_rate=1, warmup_steps=10, decay_share=0.5)
    rates = [recipe.compute_learning_rate(step, 10, 100) for step in (0, 9, 50, 75, 99, 101)]
    assert rates == pytest.approx([0.1, 1, 1, 0.5, 0.02, 0])


@pytest.mark.parametrize(("optimizer", "steering_count"), [("adam", 3), ("sgd", 0), ("adadelta", 0)])
def test_only_adam_has_steering_parameters(optimizer, steering_count):
    network = build_network(LuongOptions(window="local-p"), 9, 9)
    default_group, steering_group = Recipe(optimizer=optimizer).make_optimizer(network, fused=True).param_groups
    assert set(steering_group["params"]) == (set(network.decoder.attention.parameters()) if steering_count else set())
    assert len(default_group["params"]) + steering_count == len(list(network.parameters()))


def test_sampling_schedules():
    def compute_curve(schedule):
        sampling = Sampling(schedule=schedule, final=0.25)
        return [sampling.compute_truth_probability(step, 1000) for step in (0, 500, 1000)]

    assert compute_curve("never") == [1, 1, 1]
    assert compute_curve("always") == [0, 0, 0]
    assert compute_curve("linear") == pytest.approx([1, 0.625, 0.25])
    assert compute_curve("exponential") == pytest.approx([1, 0.5, 0.25])
    first, middle, last = compute_curve("inverse-sigmoid")
    k = first / (1 - first)
    assert (middle, last) == pytest.approx((k / (k + math.exp(500 / k)), 0.25))


def test_each_token_is_the_true_token_or_a_prediction():
    torch.manual_seed(0)
    truth, logits = torch.full((20_000, 1), 3), torch.tensor([0.2, 0.0, 0.8, 0.0]).log().expand(20_000, 1, 4)
    for pick, expected in (("sample", [0.1, 0, 0.4, 0.5]), ("argmax", [0, 0, 0.5, 0.5])):
        tokens = Sampling(pick=pick).sample_tokens(truth, logits, 0.5)
        assert (tokens.flatten().bincount() / 20_000).tolist() == pytest.approx(expected, abs=0.012)


@pytest.mark.parametrize(("options_class", "bound"), [(LuongOptions, 0.1), (SutskeverOptions, 0.08)])
def test_uniform_initial_weights(options_class, bound):
    torch.manual_seed(0)
    network = build_network(options_class(initialization="paper"), 99, 99)
    network.reset_parameters()
    assert all(0.9 * bound < parameter.abs().max() <= bound for parameter in network.parameters())


def test_bahdanaus_initial_weights():
    torch.manual_seed(0)
    network = build_network(CoverageOptions(initialization="paper"), 99, 99)
    network.reset_parameters()
    weights = {name: value.detach() for name, value in network.decoder.named_parameters()}
    for gate in (*weights["cell.recurrent.weight"].chunk(2), weights["cell.recurrent_candidate.weight"]):
        torch.testing.assert_close(gate @ gate.T, torch.eye(256))
    expected_stds = {
        "attention.query": 0.001,
        "attention.key": 0.001,
        "attention.coverage": 0.001,
        "cell.context": 0.01,
    }
    assert {name: float(weights[f"{name}.weight"].std()) for name in expected_stds} == pytest.approx(
        expected_stds, rel=0.1
    )
    assert not any(weights[name].any() for name in ("attention.vector", "attention.from_weight.weight", "maxout.bias"))
