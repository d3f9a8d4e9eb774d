"""The decoding options. This module imports neither torch nor pydantic, so that `--help` starts quickly."""

from dataclasses import dataclass
from typing import Literal

from nmt_lightning.errors import UserError
from nmt_lightning.validation import declare_option, validate_fields

MAX_BEAM = 1000
#: For reranking: the score is the mean log-probability per token, regardless of the checkpoint's penalties.
RERANKING_OPTIONS = {"length_penalty": 1.0, "length_form": "power", "coverage_penalty": 0.0}


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """Decoding options. A checkpoint stores the values from its training as its defaults.

    Args:
        beam: The beam size, in hypotheses per sentence; 1 is greedy search.
        beam_threshold: Prune hypotheses whose log-probability is more than this below the highest. Pruning is faster,
            but can change the translation and shorten n-best lists. By default nothing is pruned.
        length_penalty: Hypotheses are ranked by log-probability / length ^ length_penalty; the length includes EOS.
        length_form: `gnmt` replaces length by (5 + length) / 6, as in Wu et al., whose alpha is length_penalty.
        coverage_penalty: Wu et al.'s beta: the weight of the sum over source tokens of log(min(total attention, 1)).
        min_length_ratio: The minimum number of output tokens per source token. The output has at least one token.
        max_length_ratio: The maximum output length is max_length_ratio * source tokens + max_length_extra.
        max_length_extra: See max_length_ratio.
        unknown: The handling of the unknown token. `keep` prints UNK and `forbid` suppresses it in the search. `copy`
            replaces it by the most attended source word, and `dictionary` by that word's translation if there is one.
    """

    beam: int = declare_option(5, ge=1, le=MAX_BEAM)
    beam_threshold: float | None = declare_option(None, gt=0)
    length_penalty: float = declare_option(1.0, ge=0, le=5)
    length_form: Literal["power", "gnmt"] = "power"
    coverage_penalty: float = declare_option(0.0, ge=0, le=5)
    min_length_ratio: float = 0.0
    max_length_ratio: float = declare_option(2.0, ge=0, le=10)
    max_length_extra: int = declare_option(10, ge=0, le=1000)
    unknown: Literal["keep", "forbid", "copy", "dictionary"] = "keep"

    def __post_init__(self) -> None:
        validate_fields(self)
        if not 0 <= self.min_length_ratio <= self.max_length_ratio:
            raise UserError(
                f"min_length_ratio must be from 0 to max_length_ratio ({self.max_length_ratio}), "
                f"not {self.min_length_ratio}"
            )

    @property
    def replaces_unknown(self) -> bool:
        return self.unknown in ("copy", "dictionary")
