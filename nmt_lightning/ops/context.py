"""The context of one pass over a batch, in which each weight is cast once and its gradient is computed once.

A recurrent weight is used at every time step. Plain autograd would compute a low-rank outer product per step and add
it to a weight-sized gradient each time. Here a step only records the two factors of its gradient, and one node upstream
of all steps multiplies the concatenated factors after the last step's backward pass. That node is ordinary autograd, so
hooks such as DDP's still run.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from nmt_lightning.ops.int8 import Int8Weight
from nmt_lightning.ops.matrix import MIN_PACKED_ELEMENTS, WeightMatrix
from nmt_lightning.ops.shapes import count_padding_rows

GradientFactors = list[tuple[Tensor, Tensor]]  # (left [..., K, M], right [..., K, N]) of each step


@dataclass
class Operand:
    """A matrix, or a batch of matrices, that many steps multiply by."""

    original: Tensor  # referenced so that its id is not reused while this entry exists
    value: Tensor  # detached, in the compute dtype
    gradient_factors: GradientFactors = field(default_factory=list)
    dependency: Tensor | None = None  # an empty input of every step, so that autograd runs `_DeferredGradient` last

    @cached_property
    def matrix(self) -> WeightMatrix:
        return WeightMatrix(self.value)


@dataclass
class MatmulContext:
    compute_dtype: torch.dtype | None  # None keeps the dtype of each matmul's operands
    int8: bool = False  # whether large matmuls without a gradient are quantized
    int8_weights: dict[Tensor, Int8Weight] = field(default_factory=dict)
    operands: dict[tuple[int, bool], Operand] = field(default_factory=dict)  # by (id, needs a gradient)


_current_context: ContextVar[MatmulContext | None] = ContextVar("matmul_context", default=None)


@contextmanager
def matmul_context(device: torch.device, context: MatmulContext | None = None) -> Iterator[None]:
    """Replace autocast: the matmuls of `ops` use its dtype, and all other operators keep the parameter dtype.

    Cell states, softmaxes and source positions need that (bf16 holds integers exactly only up to 256), and a custom
    attention in plain PyTorch never receives mixed dtypes. Reuse one `context` to keep the casts of constant weights.
    """
    has_autocast = torch.amp.is_autocast_available(device.type)
    if context is None:
        is_enabled = has_autocast and torch.is_autocast_enabled(device.type)
        autocast_dtype = torch.get_autocast_dtype(device.type) if is_enabled else None
        context = _current_context.get() or MatmulContext(autocast_dtype)
    token = _current_context.set(context)
    try:
        with torch.autocast(device.type, enabled=False) if has_autocast else nullcontext():
            yield
    finally:
        _current_context.reset(token)


def get_compute_dtype(operand: Tensor) -> torch.dtype:
    context = _current_context.get()
    return operand.dtype if context is None or context.compute_dtype is None else context.compute_dtype


def get_shared_operand(tensor: Tensor, dtype: torch.dtype) -> Operand:
    """Return the context's entry for `tensor`, created on first use. Outside a context each call creates a new one."""
    context = _current_context.get() or MatmulContext(None)
    needs_grad = tensor.requires_grad and torch.is_grad_enabled()
    operand = context.operands.get((id(tensor), needs_grad))
    if operand is None:
        operand = context.operands[id(tensor), needs_grad] = Operand(tensor, tensor.detach().to(dtype))
        if needs_grad:
            operand.dependency = _DeferredGradient.apply(tensor, operand.gradient_factors)
    return operand


def get_int8_weight(weight: Tensor) -> Int8Weight | None:
    """Return the context's quantized copy of `weight`, or None if int8 is off or `weight` is too small to gain."""
    context = _current_context.get()
    if context is None or not context.int8 or weight.numel() < MIN_PACKED_ELEMENTS:
        return None
    if weight not in context.int8_weights:
        context.int8_weights[weight] = Int8Weight(weight.detach())
    return context.int8_weights[weight]


class _DeferredGradient(torch.autograd.Function):
    """An operand's gradient [..., M, N]: the sum of left^T right over its `GradientFactors`."""

    @staticmethod
    def forward(ctx: Any, operand: Tensor, gradient_factors: GradientFactors) -> Tensor:
        ctx.gradient_factors, ctx.dtype = gradient_factors, operand.dtype
        ctx.set_materialize_grads(False)
        return operand.new_empty(0)

    @staticmethod
    def backward(ctx: Any, _: None) -> tuple[Tensor | None, None]:
        if not ctx.gradient_factors:
            return None, None
        left, right = (_concatenate_rows(factors) for factors in zip(*ctx.gradient_factors, strict=True))
        ctx.gradient_factors.clear()
        return (left.mT @ right).to(ctx.dtype), None


def _concatenate_rows(factors: tuple[Tensor, ...]) -> Tensor:
    first = factors[0]
    if padding := count_padding_rows(sum(factor.shape[-2] for factor in factors), first.dtype):
        factors += (first.new_zeros(*first.shape[:-2], padding, first.shape[-1]),)
    return torch.cat(factors, -2) if len(factors) > 1 else first
