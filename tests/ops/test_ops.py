"""The operators against their plain PyTorch equivalents. The models' tests cover them in combination."""

from functools import partial

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from nmt_lightning import ops
from nmt_lightning.data.tokenizers import PAD
from nmt_lightning.ops import loss
from nmt_lightning.ops.context import MatmulContext
from nmt_lightning.ops.hardware import has_fast_int8, map_in_threads
from nmt_lightning.ops.int8 import Int8Weight
from nmt_lightning.ops.matrix import WeightMatrix

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


def make_leaf_tensors(*shapes):
    return [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_output_loss_in_several_chunks(monkeypatch, bias, smoothing):
    monkeypatch.setattr(loss, "CHUNK_ROWS", 4)
    inputs, targets = make_leaf_tensors((10, 5), (7, 5), (7,))[: 2 + bias], torch.arange(10) % 7
    actual, nll = ops.output_loss(*inputs[:2], inputs[2] if bias else None, targets, smoothing)
    actual = 0.3 * actual
    logits = functional.linear(*inputs)
    summed = partial(functional.cross_entropy, logits, targets, reduction="sum", ignore_index=PAD)
    expected = 0.3 * summed(label_smoothing=smoothing)
    assert_close((actual, nll), (expected, summed()))
    assert_close(torch.autograd.grad(7 * actual, inputs), torch.autograd.grad(7 * expected, inputs))


def test_additive_scores_with_several_hypotheses():
    assert torch.autograd.gradcheck(
        ops.additive_scores, make_leaf_tensors((2, 3, 4), (2, 5, 4), (4,), (2, 3, 5, 2), (4, 2))
    )


def test_additive_scores_save_only_their_inputs_for_the_backward_pass():
    query, keys, vector = make_leaf_tensors((2, 1, 16), (2, 5, 16), (16,))
    saved_tensors = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda tensor: saved_tensors.append(tensor) or tensor, lambda tensor: tensor
    ):
        ops.additive_scores(query, keys, vector)
    assert {tensor.data_ptr() for tensor in saved_tensors} == {query.data_ptr(), keys.data_ptr(), vector.data_ptr()}


def test_a_shared_weight_gets_its_gradient_once_and_again_in_a_second_backward_pass():
    layer, (x,) = ops.Linear(3, 3, bias=True).double(), make_leaf_tensors((2, 3))
    gradients = []
    layer.weight.register_hook(gradients.append)
    with ops.matmul_context(CPU):
        result = layer(layer(layer(x))).sum()
    result.backward(retain_graph=True)
    result.backward()
    weight = layer.weight.detach().requires_grad_()
    for _ in range(3):
        x = functional.linear(x, weight, layer.bias)
    assert_close(gradients, [*torch.autograd.grad(x.sum(), weight)] * 2)


def test_only_wide_matmuls_use_the_autocast_dtype():
    wide, narrow, plain, x = ops.Linear(32, 32), ops.Linear(32, 1), torch.nn.Linear(32, 32), torch.randn(4, 32)
    with torch.autocast("cpu", torch.bfloat16), ops.matmul_context(CPU):
        assert wide.matmul(x).dtype == torch.bfloat16
        assert {wide(x).dtype, narrow.matmul(x).dtype, plain(x).dtype} == {torch.float32}


@pytest.mark.parametrize("size", [7, 1280, 8001])
@pytest.mark.parametrize("k", [1, 5])
def test_top_k(size, k):
    scores = torch.randn(3, 2, size)
    scores[0, 0, -1] = 9  # in the remainder
    scores[1, 0, :5] += 9  # all in one block
    assert_close(ops.top_k(scores, k), tuple(scores.topk(k)))


def test_dropout_is_unbiased_resampled_and_disabled_in_evaluation():
    dropout, ones = ops.Dropout(0.3), torch.ones(999, 101)
    first, second = dropout(ones), dropout(ones)
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert (first == 0).float().mean() == pytest.approx(0.3, abs=0.005)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.09, abs=0.005)
    assert dropout.eval()(ones) is ones


@pytest.mark.skipif(not has_fast_int8(CPU), reason="this CPU has no AVX2")
@pytest.mark.parametrize("bias", [False, True])
def test_int8_is_close_and_independent_of_other_sequences_in_the_batch(bias):
    layer = ops.Linear(512, 1025, bias)
    x = torch.randn(4, 2, 512) * torch.tensor([1e-3, 1, 100, 0])[:, None, None]
    expected = layer(x)
    with torch.no_grad(), ops.matmul_context(CPU, MatmulContext(None, int8=True)):
        quantized, unbatched = layer(x), layer(x[1:2])
    assert 0 < ((quantized - expected).norm(dim=-1) / expected.norm(dim=-1).clamp(min=1e-9)).max() < 0.02
    assert torch.equal(quantized[1:2], unbatched)


@pytest.mark.skipif(not has_fast_int8(CPU), reason="this CPU has no AVX2")
@pytest.mark.parametrize("sign", [1, -1])
def test_int8_sums_do_not_saturate_at_the_largest_values(sign):
    actual = Int8Weight(torch.full((64, 512), 0.5 * sign)).matmul(torch.ones(3, 512), None)
    assert_close(actual, torch.full((3, 64), 256.0 * sign))


@pytest.mark.parametrize(("step_count", "row_count"), [(1, 131), (3, 50), (2, 131)])
def test_padding_rows_change_no_value_or_gradient(step_count, row_count):
    layer, output = ops.Linear(32, 32, bias=True), ops.Linear(32, 40, bias=True)
    inputs, targets = (
        torch.randn(step_count, row_count, 1, 32, requires_grad=True),
        torch.randint(40, (step_count * row_count,)),
    )

    def compute_loss_and_gradients(dtype):
        with ops.matmul_context(CPU, MatmulContext(dtype)):
            features = torch.cat([layer.matmul(step, layer(step)).float() for step in inputs])[:, 0]
            value, _ = ops.output_loss(features, output.weight, output.bias, targets, 0.1)
        return value, *torch.autograd.grad(value, [inputs, *layer.parameters(), *output.parameters()])

    for actual, expected in zip(
        compute_loss_and_gradients(torch.float16), compute_loss_and_gradients(None), strict=True
    ):
        assert (actual - expected).norm() < 0.003 * expected.norm()


@pytest.mark.parametrize("row_count", [1, 5, 300])
@pytest.mark.parametrize("addend_rows", ["none", "one", "all"])
def test_a_large_bf16_matrix_and_its_transpose(row_count, addend_rows):
    for matrix in (large := WeightMatrix(torch.randn(1024, 512).bfloat16()), large.transposed):
        outputs, inputs = matrix.weight.shape
        x, wide = torch.randn(row_count, inputs).bfloat16(), 20 * torch.randn(row_count, 2 * outputs).bfloat16()
        addend = {"none": None, "one": wide[:1, :outputs], "all": wide[:, outputs:]}[addend_rows]
        expected = x.float() @ matrix.weight.float().T + (0 if addend is None else addend)
        assert (matrix.matmul(x, addend) - expected).norm() < 0.004 * expected.norm()


def test_parallel_map_preserves_order_and_divides_the_threads():
    torch.set_num_threads(4)
    try:
        results = map_in_threads(lambda item: (item, torch.get_num_threads()), range(5), CPU)
        assert results == [(item, 2) for item in range(5)]
        assert torch.get_num_threads() == 4
    finally:
        torch.set_num_threads(1)
