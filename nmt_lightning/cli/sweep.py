"""`nmt sweep`: `wandb sweep`, with the scale and other options written into the sweep so that all agents share them."""

import sys
from contextlib import redirect_stdout

import yaml
lazy import wandb

from nmt_lightning.cli import Parser
from nmt_lightning.cli.run import add_grid_options, add_table_options, format_table_options, parse_run
from nmt_lightning.experiments.sweep import build_sweep_config, get_first_arguments
from nmt_lightning.files import find_yaml
lazy from nmt_lightning.tracking.session import get_entity, get_project, require_login, translate_wandb_errors


def main(arguments: list[str]) -> None:
    parser = Parser("sweep", epilog="Any `nmt fit` option, such as --trainer.devices=2, applies to every run.")
    add_grid_options(parser)
    add_table_options(parser)
    parser.add_argument("--dry-run", action="store_true", help="print the sweep's YAML, and create nothing")
    options, fit_options = parser.parse_known_args(arguments)
    path = find_yaml(options.table, "sweeps")
    config = build_sweep_config(path, format_table_options(options), fit_options, options.seeds)

    if not options.dry_run:
        require_login(allow_offline=False)
    if options.only:
        graph = parse_run(get_first_arguments(config, path)).graph
        config["parameters"]["row"] = {"values": graph.get_sweep_rows(options.only.split(","))}
    _ = parse_run(get_first_arguments(config, path)).job  # checks the options here, and not on every machine
    if options.dry_run:
        print(yaml.safe_dump(config, sort_keys=False), end="")
        return

    with translate_wandb_errors("create the sweep"), redirect_stdout(sys.stderr):
        location = get_entity(), get_project(config.get("project"))
        sweep_id = wandb.sweep(config, *location)
    print(*location, sweep_id, sep="/")
