"""Selects the runs of a sweep, executes them, and returns those that its table shows."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from nmt_lightning.data.aligned import get_replacement_dictionary
from nmt_lightning.errors import UserError
from nmt_lightning.experiments.devices import DeviceAllocation
from nmt_lightning.experiments.run import Run
from nmt_lightning.experiments.scheduler import Scheduler
from nmt_lightning.experiments.sweep import Sweep

logger = logging.getLogger("nmt_lightning")


@dataclass
class Plan:
    runs: list[Run]  # to execute
    other_runs: list[Run]  # of other rows and seeds, which the table shows if other commands have finished them

    def execute(self, job_count: int | None, execute: Callable[[Run], None]) -> tuple[list[Run], list[str]]:
        """Return the finished runs that have scores, and a message for each run that failed."""
        pending = [run for run in self.runs if not run.is_finished]
        for message in dict.fromkeys(message for run in self.runs for message in run.describe_overridden_flags()):
            logger.warning(message)
        if pending:
            pending[0].job.warn_of_cost()
        for run in [*self.runs, *(run for run in self.other_runs if run.is_finished)]:
            run.check()
        for run in pending:
            if run.trains_network and run.is_ready:
                get_replacement_dictionary(run.job.datamodule.corpus)  # once, while no child process waits for it
        job_count = job_count or DeviceAllocation.for_run(self.runs[0]).get_default_job_count(self.runs[0].scale)
        failures = Scheduler(self.runs, job_count, execute).execute_runs()
        for run in self.other_runs:
            if run.directory.result.exists() and not run.is_finished:
                logger.warning("Leaving out %s: a run that it derives from has changed or is missing", run.directory)
        finished = [run for run in [*self.runs, *self.other_runs] if run.is_finished and not run.definition.stage]
        for run in finished:
            run.check()  # again: its dependencies may be new, or a concurrent command may have made it
        if not finished:
            raise UserError(f"every run failed; {failures[0]}" if failures else "the sweep has stages, but no row")
        return finished, failures


def plan_runs(
    sweep: Sweep, build_run: Callable[[dict[str, Any]], Run], only: Sequence[str] | None, seed_count: int | None
) -> Plan:
    """`build_run` takes a cell of the sweep's grid. `only` names rows or runs."""
    grid: dict[str, list[Any]] = {"seed": list(range(1, seed_count + 1))} if seed_count else {}
    selected = list(map(build_run, sweep.get_cells(**grid)))
    graph, seeds = selected[0].graph, [run.seed for run in selected]
    if "row" in sweep.parameters:
        grid["row"] = list(dict.fromkeys([*graph.table.rows, *sweep.parameters["row"]]))
    stored_names = (path.name for path in selected[0].output_directory.glob("*/seed*"))
    stored_seeds = {int(match[1]) for name in stored_names if (match := re.fullmatch(r"seed(\d+)", name))}
    grid["seed"] = list(dict.fromkeys([*seeds, *sorted(stored_seeds)]))
    all_runs = list(map(build_run, sweep.get_cells(**grid)))
    if len({run.directory for run in all_runs}) < len(all_runs):
        raise UserError(f"{sweep.path}: two of its runs have the same name")
    if only is None:
        selected += [run.replace_row(row) for run in selected for row in graph.get_decoding_rows(run.row)]
    else:
        names = list(dict.fromkeys(run.name for run in all_runs if not run.definition.stage))
        if unknown := [name for name in only if not any(name in (run.name, run.row) for run in all_runs)]:
            raise UserError(f"unknown row {unknown[0]!r}; this table has {', '.join(names)}")
        selected = [run for run in all_runs if run.seed in seeds and (run.name in only or run.row in only)]
        graph.require_scored(run.row for run in selected if run.row)
    directories = {other.directory for run in selected for other in [run, *run.ancestors]}
    return Plan(
        [run for run in all_runs if run.directory in directories],
        [run for run in all_runs if run.directory not in directories],
    )
