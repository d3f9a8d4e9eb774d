"""The loss, the optimizer and its learning rate."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from nmt_lightning.errors import UserError
from nmt_lightning.networks.base import SequenceModel
from nmt_lightning.training.muon import Muon
from nmt_lightning.validation import declare_option, validate_fields


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to optimize. The length of training and gradient clipping are the trainer's options.

    Args:
        loss_per: What the summed loss is divided by. The papers' learning rates and clipping norms assume `sentence`.
        label_smoothing: The fraction of each target's probability that is distributed uniformly over the vocabulary.
        softmax_candidates: Train with a sampled softmax over this many tokens, which include the batch's targets. With
            0, and in validation and search, the softmax is over the whole vocabulary.
        optimizer: `adam` has decoupled weight decay. `muon` orthogonalizes the updates of the hidden layers' matrices,
            and is `adam` for the other parameters. `adadelta` has Bahdanau's rho of 0.95 and epsilon of 1e-6.
        learning_rate: The peak of the schedule.
        betas: AdamW's decay rates for the first and second moment estimates. The first is also Muon's momentum.
        steering_share: For `adam`, the fraction of the learning rate for general's W_a and local-p's W_p and v_p. At
            the full rate they soon saturate their softmax and sigmoid. The other optimizers do not need it.
        weight_decay: The coefficient of weight decay, for every parameter.
        schedule: After the warm-up: `constant`; `linear`, which is constant and then decays to zero; or `halving`.
        warmup_steps: Steps over which the learning rate rises from zero.
        decay_share: For `linear`, the final fraction of training over which the learning rate decays.
        halve_after: For `halving`, the number of epochs before the first halving.
        halve_every: For `halving`, the number of epochs between halvings.
        clip_embeddings: Whether the clipping norm includes the embeddings' gradients. In Luong's code it does not.
    """

    loss_per: Literal["token", "sentence"] = "token"
    label_smoothing: float = declare_option(0.1, ge=0, lt=1)
    softmax_candidates: int = declare_option(0, ge=0)
    optimizer: Literal["adam", "muon", "sgd", "adadelta"] = "adam"
    learning_rate: float = declare_option(0.005, gt=0)
    betas: tuple[float, float] = (0.9, 0.98)
    steering_share: float = declare_option(0.1, gt=0)
    weight_decay: float = declare_option(0.05, ge=0)
    schedule: Literal["constant", "linear", "halving"] = "linear"
    warmup_steps: int = declare_option(100, ge=0)
    decay_share: float = declare_option(0.6, gt=0)
    halve_after: float = declare_option(8, ge=0)
    halve_every: float = declare_option(1, gt=0)
    clip_embeddings: bool = True

    def __post_init__(self) -> None:
        validate_fields(self)
        if not all(0 <= beta < 1 for beta in self.betas):
            raise UserError(f"invalid betas={self.betas}: each should be at least 0 and less than 1")

    def make_optimizer(self, network: SequenceModel, fused: bool) -> Optimizer:
        """Group 0 has the defaults. Group 1 is Muon's matrices or Adam's steering parameters. Custom groups follow."""
        roles = network.get_parameter_groups()
        custom = [{**group, "params": list(group["params"])} for group in roles.custom]
        assigned = {parameter for group in custom for parameter in group["params"]}
        candidates = {"muon": roles.matrices, "adam": roles.steering}.get(self.optimizer, ())
        special = [parameter for parameter in candidates if parameter not in assigned]
        assigned.update(special)
        groups: list[dict[str, Any]] = [
            {"params": [parameter for parameter in network.parameters() if parameter not in assigned]},
            {"params": special, "lr_scale": self.steering_share if self.optimizer == "adam" else 1.0},
            *custom,
        ]
        groups = [{**group, "lr": self.learning_rate * group.get("lr_scale", 1.0)} for group in groups]
        options: dict[str, Any] = {"lr": self.learning_rate, "weight_decay": self.weight_decay}
        if self.optimizer == "sgd":
            return torch.optim.SGD(groups, **options)
        if self.optimizer == "adadelta":
            return torch.optim.Adadelta(groups, rho=0.95, eps=1e-6, **options)
        return (Muon if self.optimizer == "muon" else torch.optim.AdamW)(
            groups, betas=self.betas, fused=fused, **options
        )

    def compute_learning_rate(self, step: int, steps_per_epoch: int, total_steps: float) -> float:
        """Return the learning rate of the 0-based `step`."""
        factor = min(1.0, (step + 1) / max(1, self.warmup_steps))
        if self.schedule == "linear" and 0 < total_steps < math.inf:
            factor = min(factor, max(0, total_steps - step) / (self.decay_share * total_steps))
        if self.schedule == "halving" and (halving_epochs := step / max(1, steps_per_epoch) - self.halve_after) >= 0:
            factor *= 0.5 ** (1 + halving_epochs // self.halve_every)
        return self.learning_rate * factor


class RecipeScheduler(LRScheduler):
    """After `set_step`, each group's learning rate is `compute_learning_rate(step)` times its `lr_scale`."""

    def __init__(self, optimizer: Optimizer, compute_learning_rate: Callable[[int], float]) -> None:
        self.compute_learning_rate = compute_learning_rate
        self.lr_scales = [group.get("lr_scale", 1.0) for group in optimizer.param_groups]
        peak_rates = [group["lr"] for group in optimizer.param_groups]
        super().__init__(optimizer)
        self._set_rates(peak_rates)  # for a subclass that keeps the optimizer and replaces this scheduler

    def get_lr(self) -> list[Any]:
        learning_rate = self.compute_learning_rate(self.last_epoch)
        return [learning_rate * scale for scale in self.lr_scales]

    def set_step(self, step: int) -> None:
        """Call before training. A restored optimizer has the rates of the checkpoint's schedule, which may differ."""
        self.last_epoch = step
        self._set_rates(self.get_lr())

    def get_last_lr(self) -> list[Any]:
        return self.get_lr()

    def state_dict(self) -> dict[str, Any]:
        return {"last_epoch": self.last_epoch}

    def _set_rates(self, learning_rates: list[float]) -> None:
        for group, learning_rate in zip(self.optimizer.param_groups, learning_rates, strict=True):
            group["lr"] = learning_rate
