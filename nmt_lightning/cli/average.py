"""`nmt average`: several checkpoints of one run into one."""

from pathlib import Path

from nmt_lightning.cli import Parser
from nmt_lightning.cli.flags import add_trust_flag
from nmt_lightning.files import require_separate_output
lazy from nmt_lightning.inference.averaging import average_checkpoints
lazy from nmt_lightning.inference.checkpoint import get_checkpoint_path, write_checkpoint


def main(arguments: list[str]) -> None:
    parser = Parser("average", epilog="The search defaults and the dictionary are those of the first.")
    parser.add_argument("models", nargs="+", metavar="MODEL", help="checkpoints of one run, such as its snapshots")
    parser.add_argument("--output", "--out", type=Path, required=True, metavar="F", help="the checkpoint to write")
    add_trust_flag(parser)
    options = parser.parse_args(arguments)

    require_separate_output(options.output, map(get_checkpoint_path, options.models))
    write_checkpoint(average_checkpoints(options.models, options.trust_code), options.output)
