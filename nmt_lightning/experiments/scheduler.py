"""Executes a table's runs on this machine, each after its dependencies.

Runs that train or back-translate are concurrent child processes, each the `nmt run` that an agent would start. Runs
that only decode execute in this process while nothing else runs, which saves their start-up and keeps timings valid.
"""

import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from nmt_lightning.errors import UserError
from nmt_lightning.experiments.devices import DeviceAllocation
from nmt_lightning.experiments.run import Run, lock_run
from nmt_lightning.processes import get_child_environment
from nmt_lightning.status import STATUS_VARIABLE, StatusReader, describe_error

logger = logging.getLogger("nmt_lightning")

#: These mark a process as an agent's run, which its child processes are not.
AGENT_VARIABLES = ("WANDB_SWEEP_ID", "WANDB_RUN_ID", "WANDB_SWEEP_PARAM_PATH")
POLL_SECONDS = 0.1


@dataclass
class ChildRun:
    run: Run
    process: subprocess.Popen[bytes]
    reader: StatusReader
    task: TaskID
    start_time: float = field(default_factory=time.monotonic)


class Scheduler:
    """`job_count` bounds the child processes. `execute` runs a row that only decodes."""

    def __init__(self, runs: Sequence[Run], job_count: int, execute: Callable[[Run], None] = Run.execute) -> None:
        self.job_count, self.execute = job_count, execute
        self.pending = sorted((run for run in runs if not run.is_finished), key=_is_in_process)
        if skipped_count := len(runs) - len(self.pending):
            logger.info("Skipping %d finished run(s)", skipped_count)
        # From the whole table, not from its pending runs: the thread count changes rounding, and so the result.
        self.slot_count = max(1, min(job_count, sum(run.trains_network for run in runs)))
        self.children: dict[int, ChildRun] = {}  # by slot
        self.failures: list[str] = []
        console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        self.progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)

    def execute_runs(self) -> list[str]:
        """Return a message for each run that failed. A failure stops only the runs that depend on it."""
        with self.progress, tempfile.TemporaryDirectory() as status_directory:
            try:
                while self.pending or self.children:
                    while run := next(filter(self._can_start, self.pending), None):
                        self.pending.remove(run)
                        self._start_run(run, Path(status_directory))
                    time.sleep(POLL_SECONDS)
                    for slot in list(self.children):
                        self._poll_child(slot)
            finally:
                self._stop_children()
        return self.failures

    def _can_start(self, run: Run) -> bool:
        if len(self.children) >= (1 if _is_in_process(run) else self.job_count):
            return False
        active = {other.directory for other in [*self.pending, *(child.run for child in self.children.values())]}
        return not any(dependency.directory in active for dependency in run.dependencies)

    def _start_run(self, run: Run, status_directory: Path) -> None:
        start_time = time.monotonic()
        if failed := [dependency.name for dependency in run.dependencies if not dependency.is_finished]:
            self._report_outcome(run, start_time, f"its dependency {failed[0]} failed")
            return
        task, cause = self.progress.add_task(_get_title(run), total=None), ""
        try:
            if not _is_in_process(run):
                slot = min(set(range(self.job_count)) - self.children.keys())
                reader = StatusReader(status_directory / f"slot{slot}")
                self.children[slot] = ChildRun(run, self._start_process(run, slot, reader.path), reader, task)
                return
            self.execute(run)
        except Exception as error:  # such as a GPU without the memory for a wide beam
            cause = describe_error(error)
            if not isinstance(error, UserError | OSError):
                logger.exception("%s failed", _get_title(run))
        self.progress.remove_task(task)
        self._report_outcome(run, start_time, cause)

    def _start_process(self, run: Run, slot: int, status_path: Path) -> subprocess.Popen[bytes]:
        run.archive_if_stale()  # before the log is opened in the directory
        run.directory.mkdir(parents=True, exist_ok=True)
        environment = {name: value for name, value in os.environ.items() if name not in AGENT_VARIABLES}
        environment |= DeviceAllocation.for_run(run).get_environment(slot, self.slot_count)
        environment |= {STATUS_VARIABLE: str(status_path), **get_child_environment("SIGTERM")}
        command = [sys.executable, "-m", "nmt_lightning", "run", *run.command]
        with run.directory.log.open("ab") as log:
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment)

    def _poll_child(self, slot: int) -> None:
        child = self.children[slot]
        exit_status, updates = child.process.poll(), child.reader.read_updates()
        if (step := updates.get("resumed_from_step")) is not None:
            self.progress.console.print(f"{_get_title(child.run)}: Resuming from step {step}")
        if "step" in updates:
            self.progress.update(child.task, completed=updates["step"], total=updates["total_steps"] + 1)
        if exit_status is None:
            return
        del self.children[slot]
        self.progress.remove_task(child.task)
        cause = child.reader.status.get("error", f"exit status {exit_status}")
        if exit_status < 0 or exit_status > 128:
            cause = f"stopped by signal {abs(exit_status) % 128}"
        self._report_outcome(child.run, child.start_time, cause, f" (see {child.run.directory.log})")

    def _report_outcome(self, run: Run, start_time: float, cause: str, advice: str = "") -> None:
        if run.is_finished:
            seconds, remaining_count = time.monotonic() - start_time, len(self.pending) + len(self.children)
            self.progress.console.print(f"{_get_title(run)}: done in {seconds:.0f} s, {remaining_count} to go")
        else:
            self.failures.append(f"{_get_title(run)}: {cause}")
            self.progress.console.print(self.failures[-1] + advice)

    def _stop_children(self) -> None:
        for child in self.children.values():
            child.process.terminate()
        if self.children:
            self.progress.console.print(f"Stopping {len(self.children)} run(s); the same command continues them")
        for child in self.children.values():
            child.process.wait()


def execute_dependencies(run: Run) -> None:
    """For a single `nmt run`. Each training gets its own process, since DDP repeats the command for each rank."""
    if run.is_ready:
        return
    for other in [run, *run.ancestors]:
        other.check()
    for ancestor in run.ancestors:
        with lock_run(ancestor):
            if not ancestor.is_finished and (failures := Scheduler([ancestor], job_count=1).execute_runs()):
                raise UserError(failures[0])


def _is_in_process(run: Run) -> bool:
    return bool(run.definition.model_of)


def _get_title(run: Run) -> str:
    return f"{run.name} seed {run.seed}"
