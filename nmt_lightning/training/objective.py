"""The training loss of a batch: label smoothing, scheduled sampling and the sampled softmax."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from nmt_lightning.data.batching import Batch
from nmt_lightning.data.splits import Side
from nmt_lightning.networks.base import SequenceModel
from nmt_lightning.ops.candidates import sample_candidates
from nmt_lightning.training.recipe import Recipe
from nmt_lightning.training.sampling import Sampling

MAX_PROPOSAL_SENTENCES = 50_000
MIN_CANDIDATES_PER_TARGET = 1.25  # for each distinct target of a batch, so that some candidates are always sampled


class Objective:
    """`network` must stay on its device. The sampled softmax uses the token counts of `targets`."""

    def __init__(self, network: SequenceModel, recipe: Recipe, sampling: Sampling, targets: Side) -> None:
        self.network, self.recipe, self.sampling = network, recipe, sampling
        if recipe.softmax_candidates:
            self._proposal = _compute_proposal(targets, network.target_vocabulary_size).to(network.device)

    def compute_loss(self, batch: Batch, truth_probability: float = 1.0) -> tuple[Tensor, Tensor]:
        """Return the loss and the negative log-likelihood, each summed over the batch's target tokens."""
        sampler = partial(self.sampling.sample_tokens, truth_probability=truth_probability)
        sample_tokens = sampler if truth_probability < 1 else None
        candidate_count = self._count_candidates(batch)
        candidates = sample_candidates(self._proposal, batch.target, candidate_count) if candidate_count else None
        return self.network.compute_loss(batch, self.recipe.label_smoothing, sample_tokens, candidates)

    def _count_candidates(self, batch: Batch) -> int:
        """Return 0 for the full softmax."""
        if not self.recipe.softmax_candidates:
            return 0
        count = max(self.recipe.softmax_candidates, int(MIN_CANDIDATES_PER_TARGET * len(batch.target.unique())) + 2)
        return count if count < self.network.target_vocabulary_size else 0


def _compute_proposal(targets: Side, vocabulary_size: int) -> Tensor:
    """Return each token's smoothed count to the power of 3/4 [V], so that frequent tokens are always sampled."""
    rows = range(0, len(targets), 1 + len(targets) // MAX_PROPOSAL_SENTENCES)
    token_ids = np.fromiter((token_id for row in rows for token_id in targets[row]), np.int64)
    return torch.from_numpy(np.bincount(token_ids, minlength=vocabulary_size) + 1) ** 0.75
