"""Muon (Jordan et al. 2024) for the hidden layers' matrices, and AdamW for all other parameters.

Adam moves every entry of a matrix by about the learning rate, mostly along one singular direction. That soon saturates
the softmax behind general's W_a and the sigmoid behind local-p's W_p. Muon bounds the update in every direction.
`torch.optim.Muon` takes only matrices, and computes in bf16, which many CPUs emulate slowly.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

#: a, b and c of the iteration X <- a X + b (X X^T) X + c (X X^T)^2 X
NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.7750, 2.0315
NEWTON_SCHULZ_STEPS = 3
UPDATE_RMS = 0.2  # about that of AdamW, so one learning rate and weight decay serve both (Liu et al. 2025)


def orthogonalize(matrix: Tensor) -> Tensor:
    """matrix = U S V^T [M, N] -> U f(S) V^T, where f takes all but the smallest singular values to about 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    tiny = torch.finfo(matrix.dtype).tiny
    # The norm below sums fourth powers, which underflow for a small gradient. A power of two adds no rounding.
    matrix = matrix / matrix.abs().amax().clamp(min=tiny).log2().ceil().exp2()
    gram = matrix @ matrix.T
    squared_bound = gram.norm() + tiny  # at least the largest singular value, squared
    matrix, gram = matrix * squared_bound.rsqrt(), gram / squared_bound
    for step in range(NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T if step else gram
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class Muon(torch.optim.AdamW):
    """The second parameter group holds the matrices. Their Nesterov momentum is `betas[0]`."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        group = self.param_groups[1]
        for matrix in group["params"]:
            if matrix.grad is not None:
                self._update_matrix(matrix, matrix.grad, group)
                matrix.grad = None  # so that AdamW skips it
        super().step()
        return loss

    @torch.no_grad()
    def _update_matrix(self, matrix: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state, momentum = self.state[matrix], group["betas"][0]
        if not state:
            state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(matrix))  # AdamW loads no state without `step`
        update = orthogonalize(gradient.lerp(state["exp_avg"].lerp_(gradient, 1 - momentum), momentum))
        matrix.mul_(1 - group["lr"] * group["weight_decay"])
        matrix.add_(update, alpha=-group["lr"] * UPDATE_RMS * max(matrix.shape) ** 0.5)
