"""`nmt run`: one row and seed of a table."""

import argparse
import logging
from contextlib import nullcontext
from pathlib import Path

from nmt_lightning.cli import Parser
from nmt_lightning.cli.flags import add_run_flags, split_run_flags, start_tracking
from nmt_lightning.errors import UserError
from nmt_lightning.experiments.sweep import split_arguments
lazy from nmt_lightning.data import laws
lazy from nmt_lightning.experiments.graph import load_graph
lazy from nmt_lightning.experiments.run import Run, lock_run
lazy from nmt_lightning.experiments.scheduler import execute_dependencies
lazy from nmt_lightning.tracking.runs import execute_tracked
lazy from nmt_lightning.tracking.session import is_under_agent
lazy from nmt_lightning.training.config_layers import ConfigLayer
lazy from nmt_lightning.training.distributed import is_first_process

MAX_COUNT = 1000


def add_grid_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that select the runs of a sweep."""
    add = parser.add_argument
    add("table", metavar="TABLE", help="the name of a file in sweeps/, or the path of your own")
    add("--seeds", type=parse_count, metavar="N", help="runs of each row (default: the sweep's, which is 1)")
    add("--only", metavar="ROW,ROW", help="these rows; also the way to select a table's optional ones")


def parse_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_COUNT:
        raise argparse.ArgumentTypeError(f"must be from 1 to {MAX_COUNT}")
    return int(text)


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `nmt reproduce` and `nmt sweep` pass on to each run."""
    parser.add_argument(
        "--scale",
        choices=["demo", "small", "paper"],
        help="demo (the default): the built-in synthetic corpus; small: Multi30k on a CPU; paper: WMT14, for GPUs",
    )
    parser.add_argument(
        "--data",
        metavar="SOURCE",
        help="a file of pairs, a directory, a Hugging Face dataset or canada-laws, instead of the scale's corpus",
    )
    parser.add_argument("--pair", help="source and target language, such as en-de")
    parser.add_argument(
        "--monolingual",
        metavar="FILE",
        help="target-language text to back-translate (default: the target side of held-out training pairs)",
    )
    parser.add_argument("--out", metavar="DIR", help="default: runs/<table>-<scale>")
    parser.add_argument(
        "--paper-test",
        metavar="SET",
        help="a sacreBLEU test set or directory to score by tokenized BLEU too (default: the paper's, on its data)",
    )
    add_run_flags(parser)


def format_table_options(options: argparse.Namespace) -> list[str]:
    """The inverse of parsing `add_table_options`."""
    names = ("scale", "data", "pair", "monolingual", "out", "paper_test", "wandb", "wandb_model", "trust_code")
    values = {f"--{name.replace('_', '-')}": value for name in names if (value := getattr(options, name))}
    return [flag if value is True else f"{flag}={value}" for flag, value in values.items()]


def parse_run(arguments: list[str]) -> Run:
    parser = Parser("run", usage="nmt run [options] [fit options that name the row] [-- fit options that do not]")
    parser.add_argument("--table", help="a file in sweeps/tables/, or the path of your own")
    parser.add_argument("--row", help="one of the table's rows")
    parser.add_argument("--seed", type=int, default=1)
    add_table_options(parser)
    run_arguments, fit_arguments = split_arguments(arguments)
    options, swept = parser.parse_known_args(run_arguments)
    if invalid := [argument for argument in swept if "=" not in argument]:
        raise UserError(f"write fit options as --section.key=value, not {invalid[0]}")

    graph, scale = load_graph(options.table), options.scale or "demo"
    is_laws = options.data and (options.data == laws.NAME or laws.is_checkout(Path(options.data).expanduser()))
    data = {"source": options.data, "pair": options.pair or ("-".join(laws.LANGUAGES) if is_laws else None)}
    if options.monolingual:
        if not any(row.backtranslate_with for row in graph.table.rows.values()):
            raise UserError("--monolingual is for a table that back-translates, such as edinburgh")
        data["hold_out"] = "0"
    user_layer = ConfigLayer.from_arguments([*(f"--data.{k}={v}" for k, v in data.items() if v), *fit_arguments])
    if "seed_everything" in dict([*user_layer.options, *ConfigLayer.from_arguments(swept).options]):
        raise UserError("a table's runs take --seed or --seeds, not --seed_everything")
    has_user_data = any(key in ("data.source", "data.pair") for key, _ in user_layer.options)
    return Run(
        graph=graph,
        row=options.row,
        seed=options.seed,
        scale=scale,  # type: ignore[arg-type]
        output_directory=Path(options.out or f"runs/{Path(options.table or 'table').stem}-{scale}"),
        swept=swept,
        user_layer=user_layer,
        paper_test=options.paper_test or (graph.table.paper_test if scale == "paper" and not has_user_data else None),
        monolingual=Path(options.monolingual) if options.monolingual else None,
        trust_code=options.trust_code,
        command=arguments,
    )


def execute_run(run: Run) -> None:
    """Execute `run`, with W&B if its command requests that or an agent started it."""
    flags, _ = split_run_flags(run.command)
    if start_tracking(flags):
        execute_tracked(run, flags.wandb_model)
    else:
        run.execute()


def main(arguments: list[str]) -> None:
    run = parse_run(arguments)
    start_tracking(split_run_flags(arguments)[0])  # a missing login is an error before any work
    for message in run.describe_overridden_flags():
        logging.getLogger("nmt_lightning").warning(message)
    execute_dependencies(run)
    with lock_run(run) if is_under_agent() and is_first_process() else nullcontext():
        execute_run(run)
