"""The recurrent encoder. In either direction, its states are returned in the original token order."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from nmt_lightning import ops
from nmt_lightning.networks.embedding import Embedding
from nmt_lightning.networks.options import Direction, RecurrentOptions
from nmt_lightning.ops.cells import CELLS, CellName, CellState, run_lstm_layer


class EncoderOutput(NamedTuple):
    states: Tensor  # [B, S, D] of the top layer; [forward; backward] if bidirectional
    padding: Tensor  # [B, S] true beyond the sentence's end
    final_states: tuple[CellState, ...]  # for each layer, (h,) or (h, c), each [B, D]


class UnidirectionalRNNLayer(nn.Module):
    """The padding comes first and leaves the state at zero, so it does not affect the result."""

    def __init__(self, cell: CellName, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.hidden_size = hidden_size
        # PyTorch's fused LSTM (oneDNN, cuDNN) has the papers' equations; its GRU does not.
        self.layer = (
            nn.LSTM(input_size, hidden_size, bias=False) if cell == "lstm" else CELLS[cell](input_size, hidden_size)
        )

    def forward(self, inputs: Tensor, mask: Tensor) -> tuple[Tensor, CellState]:
        """inputs [S, B, E], mask [S, B, 1] (0 on padding, then 1) -> states [S, B, H] and the final state."""
        if isinstance(self.layer, nn.LSTM):  # without biases, a zero input keeps a zero state
            return run_lstm_layer(self.layer, inputs * mask)
        hidden, states = inputs.new_zeros(inputs.shape[1], self.hidden_size), []
        for projected, step_mask in zip(self.layer.input.matmul(inputs).unbind(), mask.unbind(), strict=True):
            hidden = self.layer(projected, (hidden,))[0] * step_mask
            states.append(hidden)
        return torch.stack(states), (hidden,)


class RecurrentEncoder(nn.Module):
    """`hidden_size` is per direction."""

    def __init__(
        self,
        vocabulary_size: int,
        options: RecurrentOptions,
        direction: Direction,
        hidden_size: int,
        layer_count: int = 1,
    ) -> None:
        super().__init__()
        self.directions = ["forward", "reversed"] if direction == "bidirectional" else [direction]
        self.output_size = hidden_size * len(self.directions)
        self.embedding = Embedding(vocabulary_size, options)
        self.dropout = ops.Dropout(options.dropout)
        self.layers = nn.ModuleList(
            nn.ModuleList(UnidirectionalRNNLayer(options.cell, input_size, hidden_size) for _ in self.directions)
            for input_size in [options.embedding_size] + [self.output_size] * (layer_count - 1)
        )

    def forward(self, source: Tensor, lengths: Tensor) -> EncoderOutput:
        """source [B, S], padded on the right; lengths [B], each at least 1."""
        width = source.shape[1]
        positions = torch.arange(width, device=source.device)[:, None]  # [S, 1]
        states = self.embedding(source.T)  # [S, B, E]
        mask = (positions >= width - lengths)[..., None].to(states.dtype)
        # For each direction: the position that each step reads (padding first), and the inverse permutation.
        reversed_order = (width - 1 - positions).expand(-1, len(lengths))
        orders = {
            "forward": ((positions + lengths) % width, (positions - lengths) % width),
            "reversed": (reversed_order, reversed_order),
        }
        final_states = []
        for depth, layer in enumerate(self.layers):
            inputs = self.dropout(states) if depth else states
            outputs, last_states = [], []
            for direction, rnn in zip(self.directions, layer.children(), strict=True):
                order, inverse_order = orders[direction]
                output, last_state = rnn(_permute_time(inputs, order), mask)
                outputs.append(_permute_time(output, inverse_order))
                last_states.append(last_state)
            states = torch.cat(outputs, -1) if len(outputs) > 1 else outputs[0]
            final_states.append(tuple(torch.cat(parts, -1) for parts in zip(*last_states, strict=True)))
        return EncoderOutput(states.transpose(0, 1).contiguous(), (positions >= lengths).T, tuple(final_states))


def _permute_time(sequence: Tensor, order: Tensor) -> Tensor:
    """result[s, b] = sequence[order[s, b], b], for sequence [S, B, D]."""
    batch_size = order.shape[1]
    rows = order * batch_size + torch.arange(batch_size, device=order.device)
    return sequence.flatten(0, 1).index_select(0, rows.flatten()).view(sequence.shape)
