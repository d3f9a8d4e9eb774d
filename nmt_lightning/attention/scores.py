"""The four scores of Luong et al. (2015), section 3.1. h_t is the query and hs_s the source state at position s."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from nmt_lightning import ops
from nmt_lightning.attention.base import Attention, Memory
from nmt_lightning.errors import UserError
from nmt_lightning.validation import validate_value


class Dot(Attention):
    """score = h_t . hs_s, times `scale`, which is 1 in the paper."""

    def __init__(self, query_size: int, value_size: int, scale: float = 1.0) -> None:
        super().__init__(query_size, value_size)
        if query_size != value_size:
            raise UserError(f"query_size={query_size} must equal value_size={value_size}; use attention=general")
        if not math.isfinite(scale):
            raise UserError(f"scale must be finite, not {scale}")
        self.scale = scale

    def keys(self, values: Tensor) -> Tensor:
        return values if self.scale == 1 else self.scale * values

    def score(self, query: Tensor, memory: Memory, attention_state: Any) -> Tensor:
        return ops.dot_scores(query, memory.keys)


class General(Dot):
    """score = h_t . W_a hs_s"""

    def __init__(self, query_size: int, value_size: int, scale: float = 1.0) -> None:
        super().__init__(query_size, query_size, scale)
        self.key = ops.Linear(value_size, query_size)

    def keys(self, values: Tensor) -> Tensor:
        return super().keys(self.key(values))

    def get_steering_parameters(self) -> list[nn.Parameter]:
        return [*self.key.parameters()]


class Concat(Attention):
    """score = v_a . tanh(W_a [h_t; hs_s]), with W_a in two halves. This is also Bahdanau's alignment model.

    Luong's code fixed the source half to the identity; here it is learned, as in his equation.
    """

    def __init__(self, query_size: int, value_size: int, size: int | None = None) -> None:
        super().__init__(query_size, value_size)
        size = query_size if size is None else size
        validate_value("size", size, int, gt=0)
        self.query = ops.Linear(query_size, size)
        self.key = ops.Linear(value_size, size)
        self.vector = nn.Parameter(torch.empty(size).uniform_(-(size**-0.5), size**-0.5))

    def keys(self, values: Tensor) -> Any:
        return self.key(values)

    def score(self, query: Tensor, memory: Memory, attention_state: Any) -> Tensor:
        return ops.additive_scores(self.query(query), memory.keys, self.vector)

    def initialize_parameters(self, initialization: str) -> None:
        if initialization == "luong":  # Luong et al. (2015), section 4.1
            self.vector.uniform_(-0.1, 0.1)
        elif initialization == "bahdanau":  # Bahdanau et al. (2015), appendix B.1
            self.vector.zero_()
            self.query.weight.normal_(std=0.001)
            self.key.weight.normal_(std=0.001)


class Location(Attention):
    """a_t = softmax(W_a h_t): a row of W_a for each of the first `positions` tokens. Later tokens get weight 0."""

    content_based = False

    def __init__(self, query_size: int, value_size: int, positions: int = 50) -> None:
        super().__init__(query_size, value_size)
        validate_value("positions", positions, int, gt=0)
        self.rows = ops.Linear(query_size, positions)

    def score(self, query: Tensor, memory: Memory, attention_state: Any) -> Tensor:
        scores = self.rows(query)
        padding = memory.values.shape[1] - scores.shape[-1]  # negative if S < positions, and `pad` then crops
        return functional.pad(scores, (0, padding), value=torch.finfo(scores.dtype).min)
