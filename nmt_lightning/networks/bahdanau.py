"""The decoder of Bahdanau et al. (2015), appendix A.2: attend from the previous state, then recur.

Without attention the context is the encoder's last state at every step, which is Cho et al.'s (2014) RNNencdec.
"""

import torch
from torch import Tensor

from nmt_lightning import ops
from nmt_lightning.attention import Attention, Memory
from nmt_lightning.data.tokenizers import BOS
from nmt_lightning.networks.decoder import Decoder, DecoderState
from nmt_lightning.networks.embedding import Embedding
from nmt_lightning.networks.encoder import EncoderOutput
from nmt_lightning.networks.options import RNNencdecOptions
from nmt_lightning.networks.slots import ALL_SLOTS, ActiveSlots
from nmt_lightning.ops.cells import CELLS


class BahdanauDecoder(Decoder):
    def __init__(
        self, vocabulary_size: int, options: RNNencdecOptions, attention: Attention | None, context_size: int
    ) -> None:
        super().__init__()
        hidden_size, embedding_size = options.hidden_size, options.embedding_size
        maxout_size = options.maxout_size or max(1, hidden_size // 2)
        self.feature_size = embedding_size
        self.embedding = Embedding(vocabulary_size, options)
        self.attention = attention
        self.initial = ops.Linear(hidden_size, hidden_size, bias=True)  # W_s
        self.cell = CELLS[options.cell](embedding_size, hidden_size, context_size)
        readout_size = hidden_size + embedding_size + context_size
        self.maxout = ops.Linear(readout_size, 2 * maxout_size, bias=True)  # [U_o, V_o, C_o]
        self.projection = ops.Linear(maxout_size, embedding_size)  # the authors' code factorizes W_o this way

    def initialize_state(self, encoded: EncoderOutput) -> tuple[Memory, DecoderState]:
        """s_0 = tanh(W_s h), from the backward state at the first token; RNNencdec has only the last forward state."""
        final = encoded.final_states[-1][0][:, None]
        memory, attention_state = self.build_memory(
            final if self.attention is None else encoded.states, encoded.padding
        )
        hidden = ops.tanh(self.initial(final[..., -self.initial.in_features :]))
        state = (hidden, *[torch.zeros_like(hidden)] * (self.cell.state_tensor_count - 1))
        return memory, DecoderState((state,), attention_state=attention_state)

    def embed_tokens(self, tokens: Tensor) -> tuple[Tensor, ...]:
        embedded = self.embedding(tokens) * (tokens != BOS)[..., None]  # the first step has no previous token
        return self.cell.input.matmul(embedded), embedded

    def step(
        self, inputs: tuple[Tensor, ...], memory: Memory, state: DecoderState, slots: ActiveSlots = ALL_SLOTS
    ) -> tuple[Tensor, Tensor | None, DecoderState]:
        projected, embedded = inputs
        previous = state.layers[0][0]  # s_{i-1}
        query = slots.unpack(previous)
        if self.attention is None:
            context, weights, attention_state = memory.values.expand(-1, query.shape[1], -1), None, None
        else:
            context, weights, attention_state = self.attention(query, memory, state.attention_state)
        context = slots.pack(context)
        next_state = DecoderState((self.cell(projected, state.layers[0], context),), attention_state=attention_state)
        # The readout takes s_{i-1}, as in the appendix and the authors' code; the main text has s_i.
        return torch.cat([previous, embedded, context], -1), weights, next_state

    def compute_readout(self, outputs: Tensor) -> Tensor:
        """t_k = max(u_{2k-1}, u_{2k}) over adjacent pairs of u = U_o s_{i-1} + V_o E y_{i-1} + C_o c_i"""
        units = self.maxout(outputs)
        pooled = torch.nn.functional.max_pool1d(units.reshape(-1, 1, units.shape[-1]), 2)
        return self.projection(pooled.view(*units.shape[:-1], -1))
