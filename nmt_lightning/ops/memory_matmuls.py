"""Attention's two matmuls with the encoded source, whose gradient is computed once for all steps."""

from typing import Any

import torch
from torch import Tensor

from nmt_lightning.ops.context import Operand, get_shared_operand


def dot_scores(query: Tensor, keys: Tensor) -> Tensor:
    """query [B, K, H] . keys [B, S, H] -> [B, K, S]"""
    if not torch.is_grad_enabled():
        return torch.bmm(query, keys.mT)
    operand = get_shared_operand(keys, keys.dtype)
    return _DotScores.apply(query, operand.dependency, operand)


def weighted_sum(weights: Tensor, values: Tensor) -> Tensor:
    """weights [B, K, S] x values [B, S, H] -> [B, K, H]"""
    if not torch.is_grad_enabled():
        return torch.bmm(weights, values)
    operand = get_shared_operand(values, values.dtype)
    return _WeightedSum.apply(weights, operand.dependency, operand)


class _DotScores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, query: Tensor, dependency: Tensor | None, keys: Operand) -> Tensor:
        ctx.save_for_backward(query)
        ctx.keys = keys
        return torch.bmm(query, keys.value.mT)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        ctx.keys.gradient_factors.append((grad, ctx.saved_tensors[0].detach()))
        return torch.bmm(grad, ctx.keys.value), None, None


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, dependency: Tensor | None, values: Operand) -> Tensor:
        ctx.save_for_backward(weights)
        ctx.values = values
        return torch.bmm(weights, values.value)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        ctx.values.gradient_factors.append((ctx.saved_tensors[0].detach(), grad))
        return torch.bmm(grad, ctx.values.value.mT), None, None
