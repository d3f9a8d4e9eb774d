"""Models that use the parts of `SequenceModel` that the built-in ones do not."""

import torch
from torch import nn
from torch.nn import functional

from nmt_lightning import ops
from nmt_lightning.data.tokenizers import PAD
from nmt_lightning.networks import ModelOptions, SequenceModel


class CachedDecoder(SequenceModel):
    """Causal self-attention, parallel in training and with a key-value cache in search."""

    class Options(ModelOptions):
        """
        Args:
            hidden_size: Width of
                every layer.
        """

        hidden_size: int = 8
        is_causal: bool = True
        right_to_left: bool = False

    def __init__(self, options, source_vocabulary_size, target_vocabulary_size):
        super().__init__(options, source_vocabulary_size, target_vocabulary_size)
        self.source_embedding = nn.EmbeddingBag(source_vocabulary_size, options.hidden_size, padding_idx=PAD)
        self.target_embedding = nn.Embedding(target_vocabulary_size, options.hidden_size)
        self.projection = ops.Linear(options.hidden_size, 3 * options.hidden_size)
        self.norm = nn.LayerNorm(options.hidden_size)
        self.output = ops.Linear(options.hidden_size, target_vocabulary_size)

    def reset_parameters(self):
        self.norm.weight.fill_(0.5)

    def get_parameter_groups(self):
        norm_group = {"params": self.norm.parameters(), "weight_decay": 0.0, "lr_scale": 0.25}
        return super().get_parameter_groups()._replace(custom=[norm_group])

    def encode_source(self, source, lengths):
        memory = self.source_embedding(source)[:, None]
        return memory, (memory.new_zeros(len(source), 1, 0, self.options.hidden_size),) * 2

    def decode_step(self, tokens, memory, cache):
        query, *key_and_value = self.projection(self.target_embedding(tokens) + memory)[:, :, None].chunk(3, -1)
        cache = tuple(torch.cat(pair, 2) for pair in zip(cache, key_and_value, strict=True))
        return self.norm(functional.scaled_dot_product_attention(query, *cache)[:, :, 0]), None, cache

    def decode_targets(self, tokens, memory, cache):
        projected = self.projection(self.target_embedding(tokens) + memory).chunk(3, -1)
        return self.norm(functional.scaled_dot_product_attention(*projected, is_causal=self.options.is_causal)), None


class Pointer(SequenceModel):
    """Its logits are the source's token counts, so it has no output layer."""

    def __init__(self, options, source_vocabulary_size, target_vocabulary_size):
        super().__init__(options, source_vocabulary_size, target_vocabulary_size)
        self.weights = nn.Parameter(torch.ones(target_vocabulary_size))
        self.output = nn.Identity()

    def encode_source(self, source, lengths):
        counts = (functional.one_hot(source, self.target_vocabulary_size) * (source != PAD)[..., None]).sum(1)
        return None, (self.weights * (counts + 0.1))[:, None]

    def decode_step(self, tokens, memory, logits):
        return logits, None, logits
