"""The sampled softmax."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from nmt_lightning import ops
from nmt_lightning.data.batching import make_batch
from nmt_lightning.data.tokenizers import PAD
from nmt_lightning.networks.options import LuongOptions
from nmt_lightning.ops import loss
from nmt_lightning.ops.candidates import sample_candidates
from nmt_lightning.training.objective import Objective
from nmt_lightning.training.recipe import Recipe
from nmt_lightning.training.sampling import Sampling
from tests.models import TINY, make_random_network

VOCABULARY_SIZE = 40
TARGETS = torch.tensor([7, 39, PAD, 7, 12, 25])
PROPOSAL = torch.arange(1, VOCABULARY_SIZE + 1, dtype=torch.float64).rsqrt()


def test_candidates_are_distinct_and_include_every_target_with_probability_one():
    torch.manual_seed(0)
    for count in (6, 20, 39):
        token_ids, log_probabilities = sample_candidates(PROPOSAL, TARGETS, count)
        assert len(token_ids.unique()) == count
        assert log_probabilities[torch.isin(token_ids, TARGETS)].tolist() == [0.0] * len(TARGETS.unique())
        assert log_probabilities.isfinite().all()


def test_each_tokens_weight_in_the_denominator_is_one_on_average():
    torch.manual_seed(0)
    total, sample_count = torch.zeros_like(PROPOSAL), 4000
    for _ in range(sample_count):
        token_ids, log_probabilities = sample_candidates(PROPOSAL, TARGETS, 15)
        total[token_ids] += (-log_probabilities).exp()
    assert_close(total / sample_count, torch.ones_like(total), rtol=0, atol=0.12)
    assert total.mean() / sample_count == pytest.approx(1, abs=0.015)


@pytest.mark.parametrize("has_bias", [False, True])
def test_loss_and_gradients_equal_the_formula(monkeypatch, has_bias):
    monkeypatch.setattr(loss, "CHUNK_ROWS", 4)
    torch.manual_seed(0)
    shapes = [(len(TARGETS), 5), (VOCABULARY_SIZE, 5), (VOCABULARY_SIZE,)][: 2 + has_bias]
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    candidates = sample_candidates(PROPOSAL, TARGETS, 12)
    actual, nll = ops.output_loss(*inputs[:2], inputs[2] if has_bias else None, TARGETS, 0.2, candidates)
    actual = 0.3 * actual

    logits, targets = functional.linear(*inputs)[TARGETS != PAD], TARGETS[TARGETS != PAD]
    log_denominator = (logits[:, candidates.token_ids] - candidates.log_inclusion_probability).logsumexp(1)
    target_logits = logits[range(len(targets)), targets]
    expected = 0.3 * (log_denominator - 0.8 * target_logits - 0.2 * logits.mean(1)).sum()
    assert_close((actual, nll), (expected, (log_denominator - target_logits).sum()))
    assert_close(torch.autograd.grad(7 * actual, inputs), torch.autograd.grad(7 * expected, inputs))


@pytest.mark.parametrize(("requested", "expected"), [(0, None), (1, 10), (20, 20), (VOCABULARY_SIZE, None)])
def test_the_recipe_sets_the_count_within_the_batchs_targets_and_the_vocabulary(monkeypatch, requested, expected):
    network = make_random_network(LuongOptions(**TINY), vocabulary=VOCABULARY_SIZE)
    targets = [[4, 5, 6, 7], [8, 4]]  # with EOS and PAD, 7 distinct tokens
    objective = Objective(network, Recipe(softmax_candidates=requested), Sampling(), targets)
    monkeypatch.setattr(ops, "output_loss", lambda *arguments: arguments[-1])
    candidates = objective.compute_loss(make_batch(targets, targets))
    assert (candidates and len(candidates.token_ids)) == expected
