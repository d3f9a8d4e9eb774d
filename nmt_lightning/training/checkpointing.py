"""Atomic checkpoint writes, and the callback that keeps the best weights."""

import math
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO

from nmt_lightning.errors import UserError
from nmt_lightning.inference.checkpoint import write_checkpoint


class AtomicCheckpointIO(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        write_checkpoint(checkpoint, Path(path))


def save_if_finite(trainer: Trainer, path: Path, weights_only: bool) -> None:
    """The loss is checked only at logging steps, and non-finite weights must not overwrite a checkpoint."""
    if not all(parameter.sum().isfinite() for parameter in trainer.lightning_module.parameters()):
        raise build_divergence_error("the weights are not finite", trainer)
    trainer.save_checkpoint(path, weights_only=weights_only)


def build_divergence_error(cause: str, trainer: Trainer) -> UserError:
    advice = "training has diverged, so lower the learning rate or clip the gradient"
    return UserError(f"{cause} by step {trainer.global_step}; {advice}")


class BestModelCheckpoint(Callback):
    """Writes the weights after each validation, or only after the best so far: by BLEU, then by perplexity."""

    def __init__(self, path: Path, best: bool) -> None:
        self.path = path
        self.only_best = best
        self.best_score = (-math.inf, -math.inf)
        self.validated_step: int | None = None

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        self.validated_step = trainer.global_step
        score = float(trainer.callback_metrics["val/bleu"]), -float(trainer.callback_metrics["val/ppl"])
        if score > self.best_score or not self.only_best:
            self.best_score = score
            save_if_finite(trainer, self.path, weights_only=True)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.validated_step is None:
            save_if_finite(trainer, self.path, weights_only=True)

    def state_dict(self) -> dict[str, Any]:
        return {"best_score": self.best_score, "validated_step": self.validated_step}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if self.path.exists():  # a run that continues in another directory has no best model there yet
            self.best_score, self.validated_step = state_dict["best_score"], state_dict["validated_step"]
