"""Opening a W&B run. Nothing here imports wandb until a flag or an agent has asked for it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy import wandb
lazy from lightning.pytorch.loggers import WandbLogger

from nmt_lightning.errors import UserError
from nmt_lightning.files import read_lines, write_lines
from nmt_lightning.run_directory import RunDirectory

PROJECT = "nmt-lightning"
STEP = "trainer/global_step"  # Lightning's name for the x axis


def is_under_agent() -> bool:
    return bool(os.environ.get("WANDB_SWEEP_ID"))


def get_project(default: str | None = None) -> str:
    return os.environ.get("WANDB_PROJECT") or default or PROJECT


def get_entity() -> str:
    api = wandb.Api()
    if name := api.settings["entity"] or api.default_entity:
        return name
    raise UserError("your W&B account has no default team; set WANDB_ENTITY")


@contextmanager
def translate_wandb_errors(action: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (wandb.Error, ValueError) as error:
        raise UserError(f"W&B: cannot {action}: {' '.join(str(error).split())}") from error


def require_login(allow_offline: bool = True) -> None:
    """Never prompts. To be called before any work, and before anything else that uses wandb."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # offline mode alone leaves its telemetry on
    with translate_wandb_errors("log in"):
        mode = wandb.setup().settings.mode
        if mode in ("offline", "dryrun", "disabled"):
            if not allow_offline:
                raise UserError(f"this needs the W&B server, and W&B's mode is {mode}")
        elif not wandb.login(prompt=False):
            offline = ", or set WANDB_MODE=offline to keep the logs on this machine" if allow_offline else ""
            raise UserError(f"not logged in to W&B: run `wandb login`{offline}")


@contextmanager
def open_wandb_run(directory: Path, is_demo: bool, config: dict[str, Any], **options: Any) -> Iterator[Any]:
    """Open the W&B run of `directory`, so that a resumed training continues it. An agent chooses the id itself."""
    path = RunDirectory(directory).wandb_id
    if not is_under_agent():
        stored_id = "".join(read_lines(path)) if path.exists() else ""
        options.update(id=stored_id or secrets.token_hex(6), project=get_project())
    with translate_wandb_errors(f"open the run of {path}"):
        if wandb.setup().settings.mode == "online":
            options["resume"] = "allow"
        options["settings"] = wandb.Settings(quiet=True)
        run = wandb.init(config={**config, "synthetic": is_demo}, tags=["synthetic"] * is_demo, **options)
    status = 1
    try:
        if not run.disabled:
            write_lines(path, [run.id])
        yield run
        status = 0
    finally:
        run.finish(status)


def build_lightning_logger(run: Any) -> Any:
    for metrics in ("train/*", "val/*", "epoch", "seconds"):
        run.define_metric(metrics, step_metric=STEP)
    return WandbLogger(experiment=run)
