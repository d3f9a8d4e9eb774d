"""`last.ckpt`: written periodically and on a stop signal, so that the same command continues the run."""

import logging
import math
import signal
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from nmt_lightning.errors import UserError
from nmt_lightning.files import read_lines, write_lines
from nmt_lightning.processes import STOP_SIGNALS, SignalExit, install_signal_handlers
from nmt_lightning.training.checkpointing import save_if_finite
from nmt_lightning.training.distributed import Ranks

logger = logging.getLogger("nmt_lightning")

# By default saving takes at most 1% of the time, within these bounds on the seconds between saves.
SAVE_TIME_FRACTION, MIN_SAVE_INTERVAL, MAX_SAVE_INTERVAL = 0.01, 10, 1800


class ResumeCheckpoint(Callback):
    """Saves only before the first batch of an optimizer step, and at the end.

    At those points no gradient is partly accumulated, no validation is pending, and all ranks are at the same step. A
    signal only sets a flag, which the ranks all-reduce at the next such point.
    """

    def __init__(self, path: Path, metrics: Path, seconds: float | None = None) -> None:
        self.path, self.metrics_path, self.interval_seconds = path, metrics, seconds
        self.resumed_from_step: int | None = None
        self._metrics_lines: list[str] = []
        self._signal_number, self._signal_time = 0, math.inf
        self._handlers = ExitStack()

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        if "optimizer_states" in checkpoint and trainer.is_global_zero:
            lines = list(read_lines(self.metrics_path)) if self.metrics_path.exists() else []
            checkpoint["resume"] = {"ranks": trainer.world_size, "should_stop": trainer.should_stop, "metrics": lines}

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        self.resumed_from_step = checkpoint["global_step"]
        if saved := checkpoint.get("resume"):
            if saved["ranks"] != trainer.world_size:  # the sharding of batches depends on it
                raise UserError(
                    f"cannot resume: the checkpoint has world_size={saved['ranks']}, "
                    f"the trainer has world_size={trainer.world_size}"
                )
            trainer.should_stop, self._metrics_lines = saved["should_stop"], saved["metrics"]

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._ranks = Ranks(trainer)
        step = -1 if self.resumed_from_step is None else self.resumed_from_step
        if sum(self._ranks.reduce_max(step, -step)):
            raise UserError(f"{self.path} differs between the ranks; put --out on a shared file system")
        if trainer.is_global_zero:
            write_lines(self.metrics_path, self._metrics_lines)  # without the rows of steps that will be repeated
            if self.resumed_from_step is not None:
                logger.info("Resuming from step %d", self.resumed_from_step)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        batches = trainer.fit_loop.epoch_loop.batch_progress.total
        batches.ready = batches.completed  # Lightning would count the batch after the checkpoint twice
        self._schedule_save(MIN_SAVE_INTERVAL)
        self._handlers.enter_context(install_signal_handlers(STOP_SIGNALS, self._record_signal))

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._next_save_time = -math.inf  # keeps the saved best score consistent with model.ckpt

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int) -> None:
        if batch_idx % trainer.accumulate_grad_batches:
            return
        signal_number, is_due = self._ranks.reduce_max(
            self._signal_number, int(time.monotonic() >= self._next_save_time)
        )
        if signal_number or is_due:
            self._save_checkpoint(trainer)
            self._stop_if_signaled(signal_number, trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save_checkpoint(trainer)
        self._handlers.close()
        self._stop_if_signaled(self._ranks.reduce_max(self._signal_number)[0], trainer)

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self._handlers.close()

    def _record_signal(self, signal_number: int) -> None:
        # A second Ctrl-C exits without saving. Wrappers such as `timeout` deliver one twice, so it must come later.
        if signal_number == signal.SIGINT and time.monotonic() > self._signal_time + 1:
            raise SignalExit(signal_number)
        self._signal_number = self._signal_number or signal_number
        self._signal_time = min(self._signal_time, time.monotonic())

    def _save_checkpoint(self, trainer: Trainer) -> None:
        start_time = time.monotonic()
        save_if_finite(trainer, self.path, weights_only=False)
        interval = (time.monotonic() - start_time) / SAVE_TIME_FRACTION
        self._schedule_save(min(max(interval, MIN_SAVE_INTERVAL), MAX_SAVE_INTERVAL))

    def _schedule_save(self, default_interval: float) -> None:
        interval = default_interval if self.interval_seconds is None else self.interval_seconds
        self._next_save_time = time.monotonic() + interval

    def _stop_if_signaled(self, signal_number: int, trainer: Trainer) -> None:
        if not signal_number:
            return
        if trainer.is_global_zero:
            name = signal.Signals(signal_number).name
            logger.warning("Stopped by %s and saved at step %d; the same command continues", name, trainer.global_step)
        raise SignalExit(signal_number)
