"""The flags that turn on W&B and stored code. They are never saved in `config.yaml`, so no file can set them."""

import argparse

from nmt_lightning.cli import Parser
lazy from nmt_lightning.tracking.session import is_under_agent, require_login
lazy from nmt_lightning.training.distributed import is_first_process


def add_trust_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trust-code", action="store_true", help="let a checkpoint or stored config import the classes that it names"
    )


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--wandb", action="store_true", help="log to W&B (with WANDB_MODE=offline: to ./wandb)")
    parser.add_argument("--wandb-model", action="store_true", help="that, and upload each model as an artifact")
    add_trust_flag(parser)


def split_run_flags(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = Parser("", add_help=False)
    add_run_flags(parser)
    return parser.parse_known_args(arguments)


def start_tracking(flags: argparse.Namespace) -> bool:
    """Return whether this process logs to W&B, and if so check that it is logged in."""
    is_tracked = (flags.wandb or flags.wandb_model or is_under_agent()) and is_first_process()
    if is_tracked:
        require_login()
    return is_tracked
