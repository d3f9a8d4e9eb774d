"""The interface of a recurrent decoder. One `step` serves teacher forcing, scheduled sampling and search."""

from typing import Any, NamedTuple

from torch import Tensor, nn

from nmt_lightning.attention import Attention, Memory
from nmt_lightning.networks.embedding import Embedding
from nmt_lightning.networks.encoder import EncoderOutput
from nmt_lightning.networks.slots import ALL_SLOTS, ActiveSlots
from nmt_lightning.ops.cells import CellState


class DecoderState(NamedTuple):
    """Every tensor is [B, K, ...], so search can reorder a state of any structure."""

    layers: tuple[CellState, ...]
    attentional: Tensor | None = None  # the previous attentional vector, under input feeding
    attention_state: Any = None


class Decoder(nn.Module):
    """Only `step` runs in the loop. Under teacher forcing the other methods process all steps in one call."""

    embedding: Embedding
    attention: Attention | None
    feature_size: int  # F

    def initialize_state(self, encoded: EncoderOutput) -> tuple[Memory, DecoderState]:
        raise NotImplementedError

    def embed_tokens(self, tokens: Tensor) -> tuple[Tensor, ...]:
        """tokens [..., B, K] -> the step's inputs that depend only on its token, each [..., B, K, *]."""
        raise NotImplementedError

    def step(
        self, inputs: tuple[Tensor, ...], memory: Memory, state: DecoderState, slots: ActiveSlots = ALL_SLOTS
    ) -> tuple[Tensor, Tensor | None, DecoderState]:
        """-> the input of `compute_readout` [B, K, *], the attention weights [B, K, S] and the next state.

        `inputs`, the first result and the states' `layers` and `attentional` are packed by `slots`.
        """
        raise NotImplementedError

    def compute_readout(self, outputs: Tensor) -> Tensor:
        """outputs [..., *] -> the output layer's input [..., F]."""
        raise NotImplementedError

    def build_memory(self, values: Tensor, padding: Tensor) -> tuple[Memory, Any]:
        """values [B, S, D], padding [B, S] -> the memory, and the initial attention state."""
        if self.attention is None:
            return Memory(values, None, padding[:, None]), None
        memory = Memory(values, self.attention.keys(values), padding[:, None])
        return memory, self.attention.start(memory)
