"""Builds the Lightning Trainer of a command, and reports its configuration errors in one line."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from nmt_lightning.errors import UserError
from nmt_lightning.ops.hardware import has_fast_bf16, tune_process
from nmt_lightning.training.checkpointing import AtomicCheckpointIO
from nmt_lightning.training.config import format_error
from nmt_lightning.training.distributed import get_cluster_plugins


def uses_gpu(accelerator: Any) -> bool:
    return accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available()


def build_trainer(options: dict[str, Any], directory: Path, callbacks: list[Callback], loggers: list[Any]) -> Trainer:
    """`options` are the Trainer's keyword arguments. `callbacks` and `loggers` precede those in `options`."""
    tune_process()
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", message=".*(LeafSpec|Checkpoint directory|sync_dist|Total length of)")
    if any(word in str(options["strategy"]) for word in ("spawn", "fork", "notebook")):
        raise UserError(f"--trainer.strategy={options['strategy']} loses the run's state in this process; use ddp")
    if options["accumulate_grad_batches"] < 1 or (options["gradient_clip_val"] or 0) < 0:
        raise UserError("--trainer: accumulate_grad_batches must be at least 1, and gradient_clip_val at least 0")
    device = torch.device("cuda" if uses_gpu(options["accelerator"]) else "cpu")  # never MPS, which is untested
    plugins = _to_list(options["plugins"])
    overrides: dict[str, Any] = {
        "accelerator": device.type if options["accelerator"] == "auto" else options["accelerator"],
        "precision": options["precision"] or ("bf16-mixed" if has_fast_bf16(device) else "32-true"),
        "callbacks": [*callbacks, *_to_list(options["callbacks"])],
        "logger": [*loggers, *_to_list(options["logger"])] or False,
        "plugins": [AtomicCheckpointIO(), *plugins, *get_cluster_plugins(plugins)],
        "default_root_dir": Path(directory),
        "enable_progress_bar": False,  # Lightning's bars write to standard output
    }
    try:
        return Trainer(**options | overrides)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"--trainer: {format_error(error)}") from error


@contextmanager
def translate_trainer_errors() -> Iterator[None]:
    """Convert the errors in options that Lightning checks only once it has the data."""
    try:
        yield
    except (MisconfigurationException, ValueError) as error:
        if isinstance(error, MisconfigurationException) or "`val_check_interval`" in str(error):
            raise UserError(f"--trainer: {format_error(error)}") from error
        raise


def _to_list(value: Any) -> list[Any]:
    if value is None or isinstance(value, bool):
        return []
    return value if isinstance(value, list) else [value]
