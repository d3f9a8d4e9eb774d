"""The base class of all attentions. B sentences, K hypotheses of each (1 in training), S source positions."""

from typing import Any, NamedTuple

from torch import Tensor, nn

from nmt_lightning import ops


class Memory(NamedTuple):
    """The encoded source, in the original token order. All hypotheses of a sentence share it."""

    values: Tensor  # [B, S, D] encoder states
    keys: Any  # the result of `Attention.keys`: a tensor or a tuple of tensors, each [B, ...]
    padding: Tensor  # [B, 1, S] true beyond the sentence's end


class Attention(nn.Module):
    """Holds parameters only. The per-step `attention_state` is None or tensors [B, K, ...], which search reorders.

    A subclass defines `score`. It may also project the source once (`keys`), replace the softmax (`weigh`), keep state
    between steps (`start`, `carry`), and declare its training (`initialize_parameters`, `get_steering_parameters`).
    """

    #: Whether the score compares the query with the source states. Luong's decoder may then learn to attend to the
    #: source of its input token instead of its output token, which shifts alignments by one step.
    content_based = True

    def __init__(self, query_size: int, value_size: int) -> None:
        super().__init__()

    def keys(self, values: Tensor) -> Any:
        """values [B, S, D] -> `Memory.keys`, once per sentence."""
        return values

    def start(self, memory: Memory) -> Any:
        """Return the `attention_state` of the first step, with K = 1."""
        return None

    def score(self, query: Tensor, memory: Memory, attention_state: Any) -> Tensor:
        """query [B, K, H] -> a score for each source position [B, K, S]. Scores on padding are ignored."""
        raise NotImplementedError

    def weigh(self, scores: Tensor, query: Tensor, memory: Memory, attention_state: Any) -> Tensor:
        """scores [B, K, S] -> weights [B, K, S], zero on padding. Luong et al. (2015), equation 7."""
        return scores.masked_fill(memory.padding, -float("inf")).softmax(-1)

    def carry(self, weights: Tensor, query: Tensor, memory: Memory, attention_state: Any) -> Any:
        """Return the `attention_state` of the next step."""
        return attention_state

    def forward(self, query: Tensor, memory: Memory, attention_state: Any) -> tuple[Tensor, Tensor, Any]:
        """query [B, K, H] -> the context [B, K, D], the weights [B, K, S] and the next `attention_state`."""
        weights = self.weigh(self.score(query, memory, attention_state), query, memory, attention_state)
        return ops.weighted_sum(weights, memory.values), weights, self.carry(weights, query, memory, attention_state)

    def initialize_parameters(self, initialization: str) -> None:
        """Adjust the initial parameters for `initialization`: "modern", "chrono", "luong" or "bahdanau".

        Called under `no_grad`, after the network has initialized all linear layers. A nested attention gets its own
        call, so do not recurse.
        """

    def get_steering_parameters(self) -> list[nn.Parameter]:
        """Return the parameters that Adam trains at `steering_share` of the learning rate, without nested attentions'.

        These feed a softmax or sigmoid that the full rate would saturate.
        """
        return []
