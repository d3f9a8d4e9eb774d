"""A linear layer for use inside a loop over time steps."""

from typing import Any

import torch
from torch import Tensor, nn

from nmt_lightning.ops.context import Operand, get_compute_dtype, get_int8_weight, get_shared_operand
from nmt_lightning.ops.shapes import pad_rows

MAX_NARROW_FEATURES = 16  # with this few input or output features, a matmul is no faster in low precision


class Linear(nn.Linear):
    """`nn.Linear`, without a bias by default, whose weight is cast once and gets its gradient from one matmul."""

    def __init__(self, in_features: int, out_features: int, bias: bool = False) -> None:
        super().__init__(in_features, out_features, bias)

    def forward(self, input: Tensor) -> Tensor:
        return self.matmul(input).to(self.weight.dtype)

    def get_operand(self) -> Operand:
        weight = self.weight
        is_narrow = min(self.in_features, self.out_features) <= MAX_NARROW_FEATURES
        return get_shared_operand(weight, weight.dtype if is_narrow else get_compute_dtype(weight))

    def matmul(self, input: Tensor, addend: Tensor | None = None) -> Tensor:
        """Return input [..., in] W^T + addend [..., out] in the compute dtype. `addend` defaults to the bias."""
        addend = self.bias if addend is None else addend
        if torch.is_grad_enabled():
            operand = self.get_operand()
            return _Matmul.apply(input, addend, operand.dependency, operand)
        if int8_weight := get_int8_weight(self.weight):
            return int8_weight.matmul(input, addend)
        return _compute_matmul(input, addend, self.get_operand())[0]


def _compute_matmul(input: Tensor, addend: Tensor | None, weight: Operand) -> tuple[Tensor, Tensor]:
    """Return the result [..., out], and the cast and padded input rows."""
    rows = _flatten_rows(input, weight.value.dtype)
    result = weight.matrix.matmul(rows, None if addend is None else _flatten_rows(addend, rows.dtype))
    return _unflatten_rows(result, input.shape[:-1]), rows


def _flatten_rows(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """tensor [..., D] -> [N + padding, D] in `dtype`."""
    return pad_rows(tensor.reshape(-1, tensor.shape[-1]), dtype)


def _unflatten_rows(rows: Tensor, leading_shape: torch.Size) -> Tensor:
    """rows [N + padding, D] -> [*leading_shape, D]"""
    row_count = leading_shape.numel()
    return (rows if rows.shape[0] == row_count else rows[:row_count]).view(*leading_shape, -1)


class _Matmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, addend: Tensor | None, dependency: Tensor | None, weight: Operand) -> Tensor:
        result, rows = _compute_matmul(input, addend, weight)
        ctx.save_for_backward(rows)
        ctx.weight = weight
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None, None]:
        input_needs_grad, addend_needs_grad, weight_needs_grad, _ = ctx.needs_input_grad
        grad_rows, grad_input = _flatten_rows(grad, grad.dtype), None
        if weight_needs_grad:
            ctx.weight.gradient_factors.append((grad_rows, ctx.saved_tensors[0]))
        if input_needs_grad:
            grad_input = _unflatten_rows(ctx.weight.matrix.transposed.matmul(grad_rows), grad.shape[:-1])
        return grad_input, grad if addend_needs_grad else None, None, None  # autograd reduces it to a bias's shape
