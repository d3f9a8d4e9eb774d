"""Several models as one `Stepper`: the next token's probability is the mean of the members' probabilities."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from nmt_lightning.search.beam import Stepper


def average_probabilities(log_probs: Sequence[Tensor]) -> Tensor:
    """Return log((p_1 + ... + p_n) / n) from the members' log p, which have equal shapes."""
    return reduce(torch.logaddexp, log_probs) - math.log(len(log_probs))


class Ensemble:
    """Its source, memory and state have an entry per member, so members need to share only the target vocabulary.

    Its attention is the mean over `attention_model_indices`: members with the same source positions and target steps.
    """

    def __init__(self, members: Sequence[Stepper], attention_model_indices: Sequence[int]) -> None:
        self.members = members
        self.attention_model_indices = attention_model_indices

    def encode_source(self, source: Sequence[tuple[Tensor, Tensor]], lengths: Tensor) -> tuple[Any, Any]:
        """Each member's source [B, S] and lengths [B] -> the memories and the states."""
        outputs = (member.encode_source(*inputs) for member, inputs in zip(self.members, source, strict=True))
        memory, state = zip(*outputs, strict=True)
        return memory, state

    def step(self, token_ids: Tensor, memory: Any, state: Any) -> tuple[Tensor, Tensor | None, Any]:
        outputs = (member.step(token_ids, *inputs) for member, *inputs in zip(self.members, memory, state, strict=True))
        log_probs, member_weights, state = zip(*outputs, strict=True)
        weights = [member_weights[index] for index in self.attention_model_indices]
        return average_probabilities(log_probs), torch.stack(weights).mean(0) if weights else None, state
