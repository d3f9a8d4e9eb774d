import pytest
import torch
from torch.testing import assert_close

from nmt_lightning.networks.options import LuongOptions
from nmt_lightning.training.muon import UPDATE_RMS, Muon, orthogonalize
from nmt_lightning.training.recipe import Recipe
from tests.models import TINY, make_random_network


@pytest.mark.parametrize("shape", [(6, 20), (20, 6), (1, 9)])
@pytest.mark.parametrize("scale", [1e-6, 1e3])
def test_orthogonalization_keeps_the_singular_vectors_and_equalizes_the_values(shape, scale):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape, dtype=torch.float64), full_matrices=False)
    matrix = left * torch.linspace(scale, scale / 20, min(shape)) @ right
    projected = left.T @ orthogonalize(matrix) @ right.T
    assert_close(projected, projected.diag().diag())
    assert 0.6 < projected.diag().min() <= projected.diag().max() < 1.25


@pytest.mark.parametrize("scale", [1e-14, 1e-30, 1e15])
def test_the_update_does_not_depend_on_the_gradients_scale_in_fp32(scale):
    matrix = torch.randn(8, 12, generator=torch.Generator().manual_seed(0))
    assert_close(orthogonalize(scale * matrix), orthogonalize(matrix))


def test_a_zero_gradient_gives_a_zero_update():
    assert not orthogonalize(torch.zeros(3, 5)).any()


def test_matrices_take_nesterov_steps_and_other_parameters_adamw_steps():
    torch.manual_seed(0)
    options = {"lr": 0.1, "betas": (0.8, 0.9), "weight_decay": 0.3}
    matrix, vector = torch.randn(4, 9), torch.randn(5)
    expected_matrix, expected_vector, momentum = matrix.clone(), vector.clone(), torch.zeros(4, 9)
    optimizer = Muon([{"params": [vector]}, {"params": [matrix]}], **options)
    adamw = torch.optim.AdamW([expected_vector], **options)
    for _ in range(3):
        matrix.grad, vector.grad = torch.randn(4, 9), torch.randn(5)
        expected_vector.grad, momentum = vector.grad.clone(), 0.8 * momentum + matrix.grad
        expected_matrix = 0.97 * expected_matrix - 0.1 * UPDATE_RMS * 3 * orthogonalize(matrix.grad + 0.8 * momentum)
        assert optimizer.step(lambda: "loss") == "loss"
        adamw.step()
    assert_close((matrix, vector), (expected_matrix, expected_vector))


def test_parameters_with_a_vocabulary_axis_stay_with_adamw():
    network = make_random_network(LuongOptions(window="local-p", tie_embeddings="none", **TINY))
    names = {parameter: name for name, parameter in network.named_parameters()}
    adamw_group, muon_group = Recipe(optimizer="muon").make_optimizer(network, fused=True).param_groups
    expected = {"encoder.embedding.weight", "decoder.embedding.weight", "output.weight", "output.bias"}
    assert {names[parameter] for parameter in adamw_group["params"]} == expected
    assert {names[parameter] for parameter in muon_group["params"]} == set(names.values()) - expected
