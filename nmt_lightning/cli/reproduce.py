"""`nmt reproduce`: every run of a sweep, on this machine, and its table."""

import shlex
from pathlib import Path
from typing import Any

from nmt_lightning.cli import Parser
from nmt_lightning.cli.flags import start_tracking
from nmt_lightning.cli.run import (
    add_grid_options,
    add_table_options,
    execute_run,
    format_table_options,
    parse_count,
    parse_run,
)
from nmt_lightning.errors import UserError
from nmt_lightning.experiments.sweep import load_sweep
lazy from nmt_lightning.experiments.planning import plan_runs
lazy from nmt_lightning.experiments.reporting import Report
lazy from nmt_lightning.experiments.run import Run
lazy from nmt_lightning.report.tables import LENGTH_FIGURES, format_text
lazy from nmt_lightning.tracking.tables import log_summary


def main(arguments: list[str]) -> None:
    epilog = "Any `nmt fit` option, such as --trainer.max_steps=200, applies to every row that does not define it."
    parser = Parser("reproduce", epilog=epilog)
    add_grid_options(parser)
    add_table_options(parser)
    parser.add_argument("--jobs", type=parse_count, metavar="N", help="runs at a time (default: one a core, on a CPU)")
    parser.add_argument("--dry-run", action="store_true", help="list the runs and their commands")
    options, fit_options = parser.parse_known_args(arguments)

    sweep = load_sweep(options.table)
    options.out = options.out or f"runs/{sweep.path.stem}-{options.scale or 'demo'}"
    is_tracked = not options.dry_run and start_tracking(options)

    def build_run(cell: dict[str, Any]) -> Run:
        return parse_run(sweep.get_arguments(cell, format_table_options(options), fit_options))

    plan = plan_runs(sweep, build_run, options.only.split(",") if options.only else None, options.seeds)
    if options.dry_run:
        for run in plan.runs:
            _ = run.job  # validates the options
            print(f"# {run.directory}{' (finished)' if run.is_finished else ''}\nnmt run {shlex.join(run.command)}")
        return
    finished, failures = plan.execute(options.jobs, execute_run)
    first_run = plan.runs[0]
    report = Report(first_run.table, [run.directory for run in finished], failures, first_run.command)
    page_path = report.write_files(first_run.output_directory, ["nmt", "reproduce", *arguments])
    if is_tracked:
        log_summary(report.table, report.systems, page_path)
    if first_run.table.chart_first:
        print(*(f"{title}: {Path(options.out, name)}\n" for name, title in LENGTH_FIGURES.items()), sep="")
    print(format_text(report.table))
    print(f"The table and the runs are in {options.out}; open report.html there for the charts.")
    if first_run.scale == "demo":
        command = f"nmt reproduce {shlex.quote(options.table)}"
        print(f"On real text, on a CPU:      {command} --scale small   (with make: SCALE=small)")
        print(f"The paper's recipe, on GPUs: {command} --scale paper   (with make: SCALE=paper)")
    if failures:
        raise UserError(f"{len(failures)} run(s) failed; the same command runs them again")
