"""The decoder of Luong et al. (2015): recur, then attend. Without attention it is Sutskever et al.'s (2014)."""

import torch
from torch import Tensor, nn

from nmt_lightning import ops
from nmt_lightning.attention import Attention, Memory
from nmt_lightning.networks.decoder import Decoder, DecoderState
from nmt_lightning.networks.embedding import Embedding
from nmt_lightning.networks.encoder import EncoderOutput
from nmt_lightning.networks.options import SutskeverOptions
from nmt_lightning.networks.slots import ALL_SLOTS, ActiveSlots
from nmt_lightning.ops.cells import CELLS


class LuongDecoder(Decoder):
    def __init__(
        self, vocabulary_size: int, options: SutskeverOptions, attention: Attention | None, input_feeding: bool
    ) -> None:
        super().__init__()
        hidden_size, cell = options.hidden_size, CELLS[options.cell]
        self.feature_size = hidden_size if options.tie_embeddings == "none" else options.embedding_size
        self.embedding = Embedding(vocabulary_size, options)
        self.attention = attention
        self.input_feeding = input_feeding and attention is not None
        self.dropout = ops.Dropout(options.dropout)
        self.first = cell(options.embedding_size, hidden_size, self.feature_size if self.input_feeding else 0)
        self.upper = nn.ModuleList(cell(hidden_size, hidden_size) for _ in range(options.layers - 1))
        self.projection: nn.Module = nn.Identity()
        if attention is not None:
            self.combine = ops.Linear(2 * hidden_size, self.feature_size)  # W_c
        elif self.feature_size != hidden_size:
            self.projection = ops.Linear(hidden_size, self.feature_size)  # down to the tied embedding's width

    def initialize_state(self, encoded: EncoderOutput) -> tuple[Memory, DecoderState]:
        """Each layer's state is the final state of the encoder's layer of the same depth."""
        memory, attention_state = self.build_memory(encoded.states, encoded.padding)
        layers = tuple(tuple(part[:, None] for part in final) for final in encoded.final_states)
        zeros = encoded.states.new_zeros(len(encoded.states), 1, self.feature_size) if self.input_feeding else None
        return memory, DecoderState(layers, zeros, attention_state)

    def embed_tokens(self, tokens: Tensor) -> tuple[Tensor, ...]:
        return (self.first.input.matmul(self.embedding(tokens)),)

    def step(
        self, inputs: tuple[Tensor, ...], memory: Memory, state: DecoderState, slots: ActiveSlots = ALL_SLOTS
    ) -> tuple[Tensor, Tensor | None, DecoderState]:
        previous_attentional = None if state.attentional is None else self.dropout(state.attentional)  # section 3.3
        layers = [self.first(inputs[0], state.layers[0], previous_attentional)]
        for cell, previous in zip(self.upper, state.layers[1:], strict=True):
            layers.append(cell(cell.input.matmul(self.dropout(layers[-1][0])), previous))  # type: ignore[operator]
        hidden = layers[-1][0]  # h_t
        if self.attention is None:
            return hidden, None, DecoderState(tuple(layers))
        context, weights, attention_state = self.attention(slots.unpack(hidden), memory, state.attention_state)
        attentional = ops.tanh(self.combine(torch.cat([slots.pack(context), hidden], -1)))  # equation 5
        next_state = DecoderState(tuple(layers), attentional if self.input_feeding else None, attention_state)
        return attentional, weights, next_state

    def compute_readout(self, outputs: Tensor) -> Tensor:
        return self.projection(outputs)
