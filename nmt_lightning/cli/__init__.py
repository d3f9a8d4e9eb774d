"""The `nmt` command. Each subcommand is a module with a `main(arguments)`, imported only when it is asked for."""

import argparse
import logging
import os
import signal
import sys
from importlib import import_module
from typing import Any, NoReturn

from nmt_lightning.errors import UserError
from nmt_lightning.processes import install_signal_handlers, raise_signal_exit, watch_parent
lazy from nmt_lightning.status import describe_error, report_status

COMMANDS = {
    "reproduce": "train every row of a comparison and print its table beside the paper's",
    "run": "train and score one row of a comparison (what a W&B agent calls)",
    "fit": "train a model",
    "validate": "score a checkpoint on the validation set",
    "test": "score a checkpoint on the test set",
    "translate": "translate text with a trained model",
    "score": "give a model's log-probability of each of your translations",
    "average": "average the weights of several checkpoints",
    "backtranslate": "make training pairs from monolingual text with a reverse model",
    "evaluate": "score any system's output files: BLEU, chrF, BLEU by length",
    "align": "link the words of sentence pairs by a model's attention",
    "aer": "score word links against gold links",
    "report": "build the tables and the HTML report from finished runs",
    "sweep": "create a comparison's W&B sweep at a chosen scale, and print its id",
    "workspace": "create the BLEU-by-length workspace of a W&B project",
}
LIGHTNING_COMMANDS = ("fit", "validate", "test")


class Parser(argparse.ArgumentParser):
    """A subcommand's parser: an error is one line, and options cannot be abbreviated."""

    def __init__(self, command: str, **options: Any) -> None:
        options.setdefault("description", COMMANDS.get(command))
        super().__init__(prog=f"nmt {command}".strip(), allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")


def dispatch_command(arguments: list[str]) -> None:
    parser = Parser(
        "",
        usage="nmt COMMAND [options]",
        description="commands:\n" + "\n".join(f"  {name:<15}{summary}" for name, summary in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    command = parser.parse_args(arguments[:1] or ["--help"]).command
    if command in LIGHTNING_COMMANDS:
        import_module("nmt_lightning.cli.fit").main(arguments)
    else:
        import_module(f"nmt_lightning.cli.{command}").main(arguments[1:])


def main(arguments: list[str] | None = None) -> None:
    log = logging.getLogger("nmt_lightning")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    log.propagate = False
    watch_parent()
    try:
        with install_signal_handlers([signal.SIGTERM], raise_signal_exit):
            dispatch_command(sys.argv[1:] if arguments is None else arguments)
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except Exception as error:
        report_status(error=describe_error(error))
        if not isinstance(error, UserError | OSError):
            raise
        sys.exit(f"nmt: error: {describe_error(error)}")
    except KeyboardInterrupt:
        sys.exit(130)
