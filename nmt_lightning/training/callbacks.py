"""The metrics that a run reports while it trains: to the loggers, `metrics.csv`, and standard error."""

import csv
import logging
import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from nmt_lightning.data.batching import Batch
from nmt_lightning.training.checkpointing import build_divergence_error

logger = logging.getLogger("nmt_lightning")

TRAINING_METRICS = ("loss", "ppl", "tokens_per_second", "learning_rate", "truth_probability")
COLUMNS = ("step", "epoch", "seconds", *(f"train/{name}" for name in TRAINING_METRICS), "val/ppl", "val/bleu")


class MetricsFileLogger(Logger):
    """A row for each logging step and each validation. `seconds` is the training time, summed over restarts."""

    name = version = ""

    def __init__(self, path: Path) -> None:
        self.path = path

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """They are in config.yaml."""

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if "seconds" not in metrics:  # not from `TrainingMetricsCallback`, so without a column
            return
        with self.path.open("a", newline="") as stream:
            writer = csv.DictWriter(stream, COLUMNS, extrasaction="ignore", lineterminator="\n")
            if not stream.tell():
                writer.writeheader()
            writer.writerow({**{name: f"{value:.6g}" for name, value in metrics.items()}, "step": step})


class TrainingMetricsCallback(Callback):
    """Sums the loss on the device and reads it every `log_every_n_steps`, so other steps do not synchronize.

    Monitors such as `EarlyStopping` also get the current means at each validation and at the end of each epoch.
    """

    summed_loss: Any  # like `summed_nll`, a tensor on the device after the first batch
    summed_nll: Any
    token_count: int
    interval_start_time: float

    def __init__(self, show: bool = True) -> None:
        self.show = show
        self.start_time = time.perf_counter()
        self.earlier_seconds = 0.0  # of training, before the checkpoint that this run resumed from
        self._reset_interval()

    def state_dict(self) -> dict[str, float]:
        return {"seconds": self.earlier_seconds + time.perf_counter() - self.start_time}

    def load_state_dict(self, state_dict: dict[str, float]) -> None:
        self.earlier_seconds = state_dict["seconds"]

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self.start_time = time.perf_counter()
        self._reset_interval()
        parameter_count, corpus = sum(parameter.numel() for parameter in pl_module.parameters()), pl_module.data.corpus
        corpus_name = corpus.name + (" (synthetic)" if corpus.is_demo else "")
        self._print_progress(
            trainer, f"Training {parameter_count:,} parameters on {corpus_name} in {trainer.precision}"
        )

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Batch, batch_idx: int) -> None:
        self.learning_rate = trainer.optimizers[0].param_groups[0]["lr"]  # the scheduler steps before the batch ends

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Batch, batch_idx: int) -> None:
        self.summed_loss = self.summed_loss + outputs["summed_loss"]
        self.summed_nll = self.summed_nll + outputs["summed_nll"]
        self.token_count += len(batch.non_padding_indices)
        step, interval = trainer.global_step, getattr(trainer, "log_every_n_steps", 0) or math.inf
        if (batch_idx + 1) % trainer.accumulate_grad_batches or (step % interval and step != pl_module.total_steps):
            return
        metrics = self._publish_training_metrics(trainer, pl_module)
        loss, speed = metrics["train/loss"], metrics["train/tokens_per_second"]
        if not math.isfinite(loss):
            raise build_divergence_error(f"the loss is {loss}", trainer)
        self._log_metrics(trainer, metrics, trainer.loggers)
        progress = f"step {step}/{pl_module.total_steps}  loss {loss:.3f}  {speed:,.0f} target tokens/s"
        self._print_progress(trainer, progress)
        self._reset_interval()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        if self.token_count:
            self._publish_training_metrics(trainer, pl_module)

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        if self.token_count and trainer.state.fn == "fit":
            self._publish_training_metrics(trainer, pl_module)
        self.validation_start_time = time.perf_counter()

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        seconds = time.perf_counter() - self.validation_start_time
        self.interval_start_time += seconds
        if trainer.sanity_checking:
            return
        ppl, bleu = (float(trainer.callback_metrics[name]) for name in ("val/ppl", "val/bleu"))
        if not math.isfinite(ppl):
            raise build_divergence_error(f"the validation perplexity is {ppl}", trainer)
        # Outside `fit`, Lightning has already logged the scores, which only `MetricsFileLogger` ignores.
        loggers = [item for item in trainer.loggers if trainer.state.fn == "fit" or isinstance(item, MetricsFileLogger)]
        self._log_metrics(trainer, {"val/ppl": ppl, "val/bleu": bleu}, loggers)
        self._print_progress(trainer, f"validation  perplexity {ppl:.2f}  greedy BLEU {bleu:.2f}  ({seconds:.1f} s)")

    def _reset_interval(self) -> None:
        self.summed_loss, self.summed_nll, self.token_count = 0.0, 0.0, 0
        self.interval_start_time = time.perf_counter()

    def _publish_training_metrics(self, trainer: Trainer, pl_module: Any) -> dict[str, float]:
        """Return the metrics since the last logging step, over all ranks, and store them in `callback_metrics`."""
        parts = self.summed_loss, self.summed_nll, self.token_count
        sums = torch.stack([torch.as_tensor(part, device=pl_module.device) for part in parts])
        summed_loss, summed_nll, token_count = trainer.strategy.reduce(sums, reduce_op="sum").tolist()
        loss, ppl = summed_loss / token_count, math.exp(min(summed_nll / token_count, 700))
        speed = token_count / (time.perf_counter() - self.interval_start_time)
        values = loss, ppl, speed, self.learning_rate, pl_module.truth_probability
        metrics = {f"train/{name}": value for name, value in zip(TRAINING_METRICS, values, strict=True)}
        trainer.callback_metrics.update({name: torch.as_tensor(value) for name, value in metrics.items()})
        trainer.progress_bar_metrics["train/loss"] = loss
        return metrics

    def _log_metrics(self, trainer: Trainer, metrics: dict[str, float], loggers: list[Logger]) -> None:
        row = {**metrics, "epoch": trainer.current_epoch, **self.state_dict()}
        for destination in loggers:
            destination.log_metrics(row, trainer.global_step)
            destination.save()

    def _print_progress(self, trainer: Trainer, message: str) -> None:
        if self.show and trainer.is_global_zero:
            logger.info(message)
