"""tanh and dropout, whose built-in CPU kernels cost more than a small model's matmuls."""

from typing import Any

import torch
from torch import Tensor, nn

from nmt_lightning.ops.backend import tanh_backward


def compute_fast_tanh(x: Tensor) -> Tensor:
    """tanh(x) = 2 sigmoid(2x) - 1, outside autograd. On a CPU the sigmoid is up to ten times cheaper."""
    return (x + x).sigmoid_().mul_(2).sub_(1) if x.is_cpu else x.tanh()


def tanh(x: Tensor) -> Tensor:
    return _Tanh.apply(x) if x.requires_grad else compute_fast_tanh(x)


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        y = compute_fast_tanh(x)
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return tanh_backward(grad, ctx.saved_tensors[0])


class Dropout(nn.Dropout):
    """Inverted dropout. The CPU's random generator is sequential, so there each 64-bit sample masks four elements."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return input
        if not input.is_cpu:
            return super().forward(input)
        random_bits = torch.empty((input.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        uniform = random_bits.view(torch.int16)[: input.numel()].view(input.shape).to(input.dtype)
        return input * uniform.ge_(round(self.p * 2**16) - 2**15).div_(1 - self.p)
