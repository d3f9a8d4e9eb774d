"""Scheduled sampling, Bengio et al. (2015), section 2.4."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from nmt_lightning.errors import UserError
from nmt_lightning.validation import declare_option, validate_fields


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How often the decoder's training input is the true previous token, and not its prediction.

    The paper gives no constants, and they depend on the length of a run. So `final` determines each schedule's.

    Args:
        schedule: `never` is teacher forcing, and `always` feeds only predictions. With i the step, the others are
            1 - c i, k ^ i and k / (k + exp(i / k)).
        final: The probability of the true token at the last step, from which c or k follows.
        pick: The prediction is a `sample` from the model's distribution, or the `argmax`.
    """

    schedule: Literal["never", "linear", "exponential", "inverse-sigmoid", "always"] = "never"
    final: float = declare_option(0.5, ge=0, lt=1)
    pick: Literal["sample", "argmax"] = "sample"

    def __post_init__(self) -> None:
        validate_fields(self)
        if self.final == 0 and self.schedule != "linear":
            raise UserError(f"final=0 requires schedule='linear', not {self.schedule!r}")

    def compute_truth_probability(self, step: int, total_steps: float) -> float:
        """Return epsilon_i."""
        if self.schedule in ("never", "always"):
            return float(self.schedule == "never")
        if not math.isfinite(total_steps):
            raise UserError(f"sampling.schedule={self.schedule} requires --trainer.max_epochs or --trainer.max_steps")
        if self.schedule == "linear":
            return 1 - (1 - self.final) * step / total_steps
        if self.schedule == "exponential":
            return self.final ** (step / total_steps)
        low, high = 1.0, 1e15  # epsilon rises with k, so bisection finds the k that ends at `final`
        for _ in range(60):
            k = math.sqrt(low * high)
            low, high = (k, high) if _compute_inverse_sigmoid(total_steps, k) < self.final else (low, k)
        return _compute_inverse_sigmoid(step, k)

    def sample_tokens(self, true_tokens: Tensor, logits: Tensor, truth_probability: float) -> Tensor:
        """true_tokens [B, 1], the previous step's logits [B, 1, V] -> the input tokens, by one Bernoulli draw each."""
        if self.pick == "argmax":
            predictions = logits.argmax(-1)
        else:  # by the inverse of the cumulative distribution: one random number per token, not V
            cumulative = logits.softmax(-1).cumsum(-1)
            draws = torch.rand_like(cumulative[..., -1:]) * cumulative[..., -1:]
            predictions = torch.searchsorted(cumulative, draws)[..., 0].clamp(max=logits.shape[-1] - 1)
        use_truth = torch.rand(true_tokens.shape, device=true_tokens.device) < truth_probability
        return torch.where(use_truth, true_tokens, predictions)


def _compute_inverse_sigmoid(step: float, k: float) -> float:
    return k / (k + math.exp(min(step / k, 700)))
