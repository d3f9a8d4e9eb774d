"""Local attention, Luong et al. (2015), section 3.2: any score, within the window [p_t - D, p_t + D].

Positions are 0-based and in the original token order, regardless of the encoder's direction. A window that crosses a
sentence boundary is truncated, not shifted.
"""

from typing import Any

import torch
from torch import Tensor, nn

from nmt_lightning import ops
from nmt_lightning.attention.base import Attention, Memory
from nmt_lightning.errors import UserError


class Local(Attention):
    """Scores with `inner`, whose `weigh` receives the positions outside the window as padding."""

    def __init__(self, query_size: int, value_size: int, inner: Attention, radius: int) -> None:
        super().__init__(query_size, value_size)
        if type(inner).forward is not Attention.forward:
            raise UserError(
                f"{type(inner).__name__} overrides forward, which a local window does not call; "
                "override score, weigh or carry instead, or set window=global"
            )
        self.inner = inner
        self.radius = radius  # D
        self.content_based = inner.content_based

    def keys(self, values: Tensor) -> Any:
        return self.inner.keys(values)

    def start(self, memory: Memory) -> tuple[Tensor, Any]:
        return memory.values.new_zeros(len(memory.values), 1, 1), self.inner.start(memory)  # t, and the inner state

    def compute_position(self, query: Tensor, step: Tensor, length: Tensor) -> Tensor:
        """query [B, K, H], t [B, K, 1], S [B, 1, 1] -> p_t [B, K, 1]"""
        raise NotImplementedError

    def scale_weights(self, weights: Tensor, distance: Tensor) -> Tensor:
        """weights [B, K, S], s - p_t [B, K, S] -> a_t [B, K, S]"""
        return weights

    def forward(self, query: Tensor, memory: Memory, attention_state: Any) -> tuple[Tensor, Tensor, Any]:
        step, inner_state = attention_state
        source_positions = torch.arange(memory.values.shape[1], device=query.device, dtype=query.dtype)  # s
        length = (~memory.padding).sum(-1, keepdim=True)
        aligned_position = self.compute_position(query, step, length)
        center = torch.minimum(aligned_position.detach().floor(), length - 1)
        window = memory._replace(padding=memory.padding | ((source_positions - center).abs() > self.radius))

        weights = self.inner.weigh(self.inner.score(query, memory, inner_state), query, window, inner_state)
        weights = self.scale_weights(weights, source_positions - aligned_position)
        attention_state = step + 1, self.inner.carry(weights, query, memory, inner_state)
        return ops.weighted_sum(weights, memory.values), weights, attention_state


class LocalMonotonic(Local):
    """local-m: p_t = t. For t beyond the source length, the window is centered on the last token."""

    def compute_position(self, query: Tensor, step: Tensor, length: Tensor) -> Tensor:
        return step


class LocalPredictive(Local):
    """local-p: the decoder predicts p_t, which receives a gradient only through the Gaussian."""

    def __init__(self, query_size: int, value_size: int, inner: Attention, radius: int) -> None:
        super().__init__(query_size, value_size, inner, radius)
        self.hidden = ops.Linear(query_size, query_size)  # W_p
        self.vector = ops.Linear(query_size, 1)  # v_p

    def compute_position(self, query: Tensor, step: Tensor, length: Tensor) -> Tensor:
        """Equation 9: p_t = S sigmoid(v_p . tanh(W_p h_t))"""
        return length * self.vector(ops.tanh(self.hidden(query))).sigmoid()

    def scale_weights(self, weights: Tensor, distance: Tensor) -> Tensor:
        """Equation 10, with sigma = D / 2. The result is not renormalized: it sums to less than 1."""
        sigma = self.radius / 2
        return weights * torch.exp(distance.square() / (-2 * sigma**2))

    def initialize_parameters(self, initialization: str) -> None:
        if initialization == "chrono":
            self.vector.weight.zero_()  # p_t = S / 2, where the sigmoid is steepest

    def get_steering_parameters(self) -> list[nn.Parameter]:
        return [*self.hidden.parameters(), *self.vector.parameters()]
