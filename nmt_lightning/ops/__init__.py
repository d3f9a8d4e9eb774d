"""The operators under every model: the only custom autograd in the package.

Each computes what its plain PyTorch equivalent does, in any dtype and on any device. Inside `matmul_context()` the
matmuls run in autocast's dtype and share their operands across time steps.
"""

from nmt_lightning.ops.additive import additive_scores
from nmt_lightning.ops.backend import map_tensors
from nmt_lightning.ops.context import matmul_context
from nmt_lightning.ops.elementwise import Dropout, tanh
from nmt_lightning.ops.linear import Linear
from nmt_lightning.ops.loss import output_loss
from nmt_lightning.ops.memory_matmuls import dot_scores, weighted_sum
from nmt_lightning.ops.top_k import top_k

__all__ = [
    "Dropout",
    "Linear",
    "additive_scores",
    "dot_scores",
    "map_tensors",
    "matmul_context",
    "output_loss",
    "tanh",
    "top_k",
    "weighted_sum",
]
