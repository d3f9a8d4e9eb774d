"""Reranking by Edinburgh's rule (Sennrich et al. 2016): the unweighted sum of all models' length-normalized scores."""

from collections.abc import Iterable

from numpy.typing import NDArray

from nmt_lightning.search.options import SearchOptions
from nmt_lightning.search.penalties import compute_length_penalty


def compute_joint_score(
    search_score: float, ensemble_size: int, reranker_log_probs: Iterable[NDArray], options: SearchOptions
) -> float:
    """Count `search_score` once per ensemble member, and add the score of each reranker's log-probabilities [T + 1]."""
    return ensemble_size * search_score + sum(
        float(log_probs.sum()) / compute_length_penalty(len(log_probs), options) for log_probs in reranker_log_probs
    )
