from torch import Tensor, nn

from nmt_lightning import ops
from nmt_lightning.networks.options import RecurrentOptions


class Embedding(nn.Embedding):
    """Token embeddings, with scaling and dropout."""

    weight: nn.Parameter

    def __init__(self, vocabulary_size: int, options: RecurrentOptions) -> None:
        super().__init__(vocabulary_size, options.embedding_size)
        self.scale = 1.0 if options.initialization == "paper" else options.embedding_size**0.5
        self.dropout = ops.Dropout(options.dropout)

    def forward(self, input: Tensor) -> Tensor:
        return self.dropout(super().forward(input) * self.scale)
