"""Coverage, Tu et al. (2016): C_j accumulates the attention that source position j has received.

t is the decoder's previous state (the query), h_j the annotation at position j and alpha_j its weight in this step.
"""

from typing import Any

import torch
from torch import Tensor

from nmt_lightning import ops
from nmt_lightning.attention.base import Memory
from nmt_lightning.attention.scores import Concat
from nmt_lightning.ops.cells import GRUCell, TanhCell
from nmt_lightning.validation import validate_value


class Coverage(Concat):
    """e_j = v_a . tanh(W_a t + U_a h_j + V_a C_j), where C [B, K, S, d] starts at zero."""

    def __init__(self, query_size: int, value_size: int, dimension: int, size: int | None) -> None:
        super().__init__(query_size, value_size, size)
        validate_value("dimension", dimension, int, gt=0)
        self.coverage = ops.Linear(dimension, len(self.vector))  # V_a

    def start(self, memory: Memory) -> Tensor:
        batch_size, source_length, _ = memory.values.shape
        return memory.values.new_zeros(batch_size, 1, source_length, self.coverage.in_features)

    def score(self, query: Tensor, memory: Memory, attention_state: Tensor) -> Tensor:
        return ops.additive_scores(
            self.query(query), memory.keys[0], self.vector, attention_state, self.coverage.weight
        )

    def initialize_parameters(self, initialization: str) -> None:
        super().initialize_parameters(initialization)
        if initialization == "bahdanau":  # as in Tu's code
            self.coverage.weight.normal_(std=0.001)


class LinguisticCoverage(Coverage):
    """C_j += alpha_j / Phi_j. The fertility Phi_j is 1, or N sigmoid(U_f h_j) with N = `max_fertility`."""

    def __init__(
        self,
        query_size: int,
        value_size: int,
        fertility: bool = False,
        max_fertility: float = 2,
        size: int | None = None,
    ) -> None:
        super().__init__(query_size, value_size, 1, size)
        validate_value("max_fertility", max_fertility, float, gt=0)
        self.fertility = ops.Linear(value_size, 1) if fertility else None  # U_f
        self.max_fertility = max_fertility

    def keys(self, values: Tensor) -> Any:
        if self.fertility is None:
            return self.key(values), values.new_ones(len(values), 1, 1)
        return self.key(values), self.max_fertility * self.fertility(values).sigmoid()

    def carry(self, weights: Tensor, query: Tensor, memory: Memory, attention_state: Tensor) -> Tensor:
        return attention_state + weights[..., None] / memory.keys[1][:, None]


class NeuralCoverage(Coverage):
    """C_j = f(C_j, [alpha_j; h_j; t]), where f is a GRU if `gated` and otherwise a tanh layer."""

    def __init__(
        self, query_size: int, value_size: int, gated: bool = True, dimension: int = 10, size: int | None = None
    ) -> None:
        super().__init__(query_size, value_size, dimension, size)
        self.cell = (GRUCell if gated else TanhCell)(value_size, dimension)  # `cell.input` projects h_j once
        self.from_query = ops.Linear(query_size, self.cell.input.out_features)
        self.from_weight = ops.Linear(1, self.cell.input.out_features)

    def keys(self, values: Tensor) -> Any:
        return self.key(values), self.cell.input(values)

    def carry(self, weights: Tensor, query: Tensor, memory: Memory, attention_state: Tensor) -> Tensor:
        projected = memory.keys[1][:, None] + self.from_query(query)[:, :, None]
        projected = torch.addcmul(projected, weights[..., None], self.from_weight.weight[:, 0])
        return self.cell(projected, (attention_state,))[0]

    def initialize_parameters(self, initialization: str) -> None:
        super().initialize_parameters(initialization)
        if initialization == "bahdanau":  # as in Tu's code
            self.from_weight.weight.zero_()
