"""An exact top-k over a vocabulary that sorts only a few blocks of it."""

import torch
from torch import Tensor

BLOCK_SIZE = 64


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return the `k` largest of scores [..., V] and their indices, in descending order.

    They lie in the k blocks with the highest maxima, or in the remainder that fills no block. On a CPU `amax` is
    vectorized and `torch.topk` is not.
    """
    vocabulary_size = scores.shape[-1]
    block_count = vocabulary_size // BLOCK_SIZE
    if block_count < 4 * k:
        return scores.topk(k)
    maxima = scores[..., : block_count * BLOCK_SIZE].unflatten(-1, (block_count, BLOCK_SIZE)).amax(-1)
    starts = maxima.topk(k).indices * BLOCK_SIZE
    candidates = (starts[..., None] + torch.arange(BLOCK_SIZE, device=scores.device)).flatten(-2)
    remainder = torch.arange(block_count * BLOCK_SIZE, vocabulary_size, device=scores.device)
    candidates = torch.cat([candidates, remainder.expand(*scores.shape[:-1], -1)], -1)
    values, candidate_indices = scores.gather(-1, candidates).topk(k)
    return values, candidates.gather(-1, candidate_indices)
