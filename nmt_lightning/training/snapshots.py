"""The weights of the last few validations, for averaging and for checkpoint ensembles."""

import re
from pathlib import Path

from lightning.pytorch import Callback, LightningModule, Trainer

from nmt_lightning.run_directory import RunDirectory
from nmt_lightning.training.checkpointing import save_if_finite


def get_snapshot_paths(run_directory: Path) -> dict[int, Path]:
    """Return the snapshots by step, earliest first."""
    paths = RunDirectory(run_directory).snapshots.glob("*")
    matches = ((re.fullmatch(r"step-(\d+)\.ckpt", path.name), path) for path in paths)
    return dict(sorted((int(match[1]), path) for match, path in matches if match))


class SnapshotCheckpoint(Callback):
    """Keeps the last `count` snapshots in the run directory `run`. The files are its only state."""

    def __init__(self, run: Path, count: int) -> None:
        self.run_directory, self.count = RunDirectory(run), count

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:  # a killed run leaves files of steps that will be repeated
            paths = get_snapshot_paths(self.run_directory)
            stale = [path for step, path in paths.items() if step > trainer.global_step]
            for path in [*stale, *self.run_directory.snapshots.glob(".*.partial")]:
                path.unlink()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        save_if_finite(trainer, self.run_directory.snapshots / f"step-{trainer.global_step}.ckpt", weights_only=True)
        if trainer.is_global_zero:
            for path in list(get_snapshot_paths(self.run_directory).values())[: -self.count]:
                path.unlink()
