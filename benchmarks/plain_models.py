"""The papers' models on stock PyTorch layers and autograd: the baselines of `gpu.py`."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nmt_lightning.data.batching import Batch
from nmt_lightning.data.tokenizers import BOS, PAD
from nmt_lightning.networks import ParameterGroups
from nmt_lightning.networks.options import CoverageOptions, LuongOptions, RNNsearchOptions


class PlainModel(nn.Module):
    def __init__(self, options: LuongOptions | RNNsearchOptions, source_size: int, target_size: int) -> None:
        super().__init__()
        self.source_embedding = nn.Embedding(source_size, options.embedding_size)
        self.target_embedding = nn.Embedding(target_size, options.embedding_size)

    def get_parameter_groups(self) -> ParameterGroups:
        return ParameterGroups(embeddings=[], matrices=[], steering=[])

    def compute_loss(self, batch: Batch) -> Tensor:
        previous_tokens = functional.pad(batch.target[:, :-1], (1, 0), value=BOS).T
        logits = self(
            self.source_embedding(batch.source.T), batch.source == PAD, self.target_embedding(previous_tokens)
        )
        return functional.cross_entropy(logits, batch.target.T.flatten(), ignore_index=PAD, reduction="sum")


class PlainLuong(PlainModel):
    """Global general attention: `nn.LSTM` in the encoder, and a loop of `nn.LSTMCell` with input feeding."""

    def __init__(self, options: LuongOptions, source_size: int, target_size: int) -> None:
        super().__init__(options, source_size, target_size)
        embedding_size, hidden_size, layer_count = options.embedding_size, options.hidden_size, options.layers
        self.dropout = nn.Dropout(options.dropout)
        self.encoder = nn.LSTM(embedding_size, hidden_size, layer_count, bias=False, dropout=options.dropout)
        input_sizes = [embedding_size + hidden_size] + [hidden_size] * (layer_count - 1)
        self.cells = nn.ModuleList(nn.LSTMCell(size, hidden_size, bias=False) for size in input_sizes)
        self.key = nn.Linear(hidden_size, hidden_size, bias=False)
        self.combine = nn.Linear(2 * hidden_size, hidden_size, bias=False)
        self.output = nn.Linear(hidden_size, target_size, bias=False)

    def forward(self, source: Tensor, padding: Tensor, target: Tensor) -> Tensor:
        """source [S, B, E], padding [B, S], target [T, B, E] -> logits [T * B, V]"""
        values, final_states = self.encoder(self.dropout(source.flip(0)))
        values, padding = values.transpose(0, 1), padding.flip(1)[:, None]
        keys, states = self.key(values).mT, list(zip(*final_states, strict=True))
        outputs = [torch.zeros_like(values[:, 0])]
        for embedded in target:
            hidden = torch.cat([embedded, outputs[-1]], 1)
            for depth, cell in enumerate(self.cells):
                states[depth] = cell(self.dropout(hidden), states[depth])
                hidden = states[depth][0]
            weights = (hidden[:, None] @ keys).masked_fill(padding, -float("inf")).softmax(-1)
            outputs.append(self.combine(torch.cat([(weights @ values)[:, 0], hidden], 1)).tanh())
        return self.output(torch.cat(outputs[1:]))


class PlainRNNsearch(PlainModel):
    """With `CoverageOptions`, gated coverage of 10 units. The stock GRU has the paper's size, not its equations."""

    def __init__(self, options: RNNsearchOptions, source_size: int, target_size: int) -> None:
        super().__init__(options, source_size, target_size)
        embedding_size, hidden_size = options.embedding_size, options.hidden_size
        self.encoder = nn.GRU(embedding_size, hidden_size, bidirectional=True)
        self.initial, self.query = nn.Linear(hidden_size, hidden_size), nn.Linear(hidden_size, hidden_size)
        self.key, self.score = nn.Linear(2 * hidden_size, hidden_size), nn.Linear(hidden_size, 1)
        self.cell = nn.GRUCell(embedding_size + 2 * hidden_size, hidden_size)
        self.maxout = nn.Linear(3 * hidden_size + embedding_size, hidden_size)
        self.output = nn.Sequential(nn.Linear(hidden_size // 2, embedding_size), nn.Linear(embedding_size, target_size))
        self.coverage_cell = nn.GRUCell(3 * hidden_size + 1, 10) if isinstance(options, CoverageOptions) else None
        self.coverage_key = nn.Linear(10, hidden_size) if self.coverage_cell else None

    def forward(self, source: Tensor, padding: Tensor, target: Tensor) -> Tensor:
        """source [S, B, E], padding [B, S], target [T, B, E] -> logits [T * B, V]"""
        values, final_states = self.encoder(source)
        values, hidden = values.transpose(0, 1), self.initial(final_states[1]).tanh()
        keys, coverage, outputs = self.key(values), values.new_zeros(*padding.shape, 10), []
        for embedded in target:
            summed = self.query(hidden)[:, None] + keys
            summed = summed + self.coverage_key(coverage) if self.coverage_key else summed
            weights = self.score(summed.tanh()).masked_fill(padding[..., None], -float("inf")).softmax(1)
            inputs = torch.cat([embedded, (weights.mT @ values)[:, 0]], 1)
            if self.coverage_cell:
                features = torch.cat([weights, values, hidden[:, None].expand_as(keys)], -1)
                coverage = self.coverage_cell(features.flatten(0, 1), coverage.flatten(0, 1)).view(coverage.shape)
            outputs.append(torch.cat([hidden, inputs], 1))
            hidden = self.cell(inputs, hidden)
        return self.output(self.maxout(torch.cat(outputs)).unflatten(1, (-1, 2)).amax(2))
