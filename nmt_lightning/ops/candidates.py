"""The sampled softmax of Jean et al. (2015): its denominator is estimated from a subset of the vocabulary.

Z ~ sum over candidates c of exp(logit_c - log q_c), where q_c is the probability that c is a candidate.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Candidates(NamedTuple):
    token_ids: Tensor  # [C] distinct; includes every target
    log_inclusion_probability: Tensor  # [C] log q

    def select_rows(self, weight: Tensor, bias: Tensor | None, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """weight [V, H], bias [V], targets [N] -> weight [C, H], bias - log q [C], targets as indices into C."""
        indices = torch.arange(len(self.token_ids), device=targets.device)
        index_of_token = targets.new_zeros(len(weight)).scatter_(0, self.token_ids, indices)
        corrected_bias = (0 if bias is None else bias[self.token_ids]) - self.log_inclusion_probability
        return weight.index_select(0, self.token_ids), corrected_bias, index_of_token[targets]


def sample_candidates(proposal: Tensor, targets: Tensor, count: int) -> Candidates:
    """Positive weights proposal [V], targets [...] -> `count` candidates. Requires distinct targets < count < V.

    This is priority sampling: token i has priority proposal_i / uniform_i, and the `count` highest are kept. With the
    next priority as the threshold, q_i = min(1, proposal_i / threshold) makes the estimate of Z unbiased.
    """
    weights = proposal.index_fill(0, targets.flatten(), torch.inf)
    priorities, token_ids = (weights / (1 - torch.rand_like(weights))).topk(count + 1)
    return Candidates(token_ids[:-1], (weights[token_ids[:-1]] / priorities[-1]).clamp(max=1).log())
