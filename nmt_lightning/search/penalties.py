"""The score of a finished hypothesis. Wu et al. (2016), equation 14: s(Y, X) = log P(Y | X) / lp(Y) + cp(X; Y)."""

import torch
from torch import Tensor

from nmt_lightning.search.options import SearchOptions

MIN_COVERAGE = 1e-6  # a local window gives some positions a coverage of exactly 0


def compute_length_penalty[Length: (float, Tensor)](token_count: Length, options: SearchOptions) -> Length:
    """Return lp(Y) for |Y| = `token_count`, EOS included. Early stopping relies on it being nondecreasing."""
    return ((5 + token_count) / 6 if options.length_form == "gnmt" else token_count) ** options.length_penalty


def compute_coverage_penalty(coverage: Tensor, lengths: Tensor, options: SearchOptions) -> Tensor:
    """Attention summed over the steps [B, K, S], source lengths [B] -> cp(X; Y) [B, K], which is at most 0."""
    padding = torch.arange(coverage.shape[-1], device=coverage.device) >= lengths[:, None, None]
    return options.coverage_penalty * coverage.clamp(MIN_COVERAGE, 1).log().masked_fill(padding, 0).sum(-1)
