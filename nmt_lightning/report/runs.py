"""Groups finished runs into the systems of one comparison, and reads their test set, outputs and learning curves."""

import csv
import logging
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from nmt_lightning.errors import UserError
from nmt_lightning.files import read_lines, read_parallel
from nmt_lightning.metrics.clusters import assign_clusters, parse_ranges
from nmt_lightning.metrics.scorer import Scorer
from nmt_lightning.migrations import UNRECORDED
from nmt_lightning.run_directory import RunDirectory

logger = logging.getLogger("nmt_lightning")

Systems = dict[str, dict[int, RunDirectory]]  # each system's runs, by seed
#: Settings that differ between the seeds of one system.
PER_SEED_SETTINGS = ("seed_everything", "dependencies")


def group_runs(directories: Sequence[Path]) -> Systems:
    """Group runs by name. A run whose settings differ from those of its name's runs is grouped as `name (2)`."""
    systems: Systems = {}
    system_settings: dict[str, list[dict[str, Any]]] = {}
    test_set = read_test_set(directories[0])
    for directory in map(RunDirectory, directories):
        if read_test_set(directory) != test_set:
            raise UserError(f"{directories[0]} and {directory} have different test sets; make a report of each")
        result = directory.read_result()
        settings = {**directory.read_settings(), "file": result.file}
        if (group_size := settings.get("data.concatenate") or 1) > 1 and not directory.ranges.exists():
            raise UserError(f"{directory.ranges} is missing; the intervals of data.concatenate={group_size} require it")
        if settings.get("monolingual"):  # each seed back-translates that text with its own model
            settings["data.synthetic"] = settings["monolingual"]
        name, number = result.name, 1
        while not all(_is_same_system(settings, other) for other in system_settings.setdefault(name, [])):
            number += 1
            name = f"{result.name} ({number})"
        system_settings[name].append(settings)
        if (original := systems.setdefault(name, {}).setdefault(result.seed, directory)) != directory:
            logger.warning("Leaving out %s: it repeats %s", directory, original)
    return {name: dict(sorted(runs.items())) for name, runs in systems.items()}


def _is_same_system(settings: dict[str, Any], other_settings: dict[str, Any]) -> bool:
    for key in settings.keys() | other_settings.keys():
        section, values = key.partition(".")[0], (settings.get(key), other_settings.get(key))
        # Lightning's releases add and remove Trainer options.
        is_version_specific = section == "trainer" and (key in settings) != (key in other_settings)
        if not (section in PER_SEED_SETTINGS or is_version_specific or UNRECORDED in values or values[0] == values[1]):
            return False
    return True


def list_directories(systems: Systems) -> list[RunDirectory]:
    return [directory for runs in systems.values() for directory in runs.values()]


def get_first_directory(systems: Systems) -> RunDirectory:
    """Return the first run that is not an external system, which records no corpus."""
    directories = list_directories(systems)
    return next((directory for directory in directories if directory.read_result().file is None), directories[0])


def read_test_set(directory: Path) -> list[list[str]]:
    """Return the sources and the references."""
    run = RunDirectory(directory)
    return read_parallel(run.sources, run.references)


def read_outputs(directories: Iterable[RunDirectory], before_unk: bool = False) -> list[list[str]]:
    """Return each run's hypotheses, which must be as many as its references."""
    return [read_parallel(run.references, run.before_unk if before_unk else run.hypotheses)[1] for run in directories]


def load_scorer(systems: Systems) -> Scorer:
    """Return the scorer of the systems' test set. The table, its claims and the page share its cached statistics."""
    run = get_first_directory(systems)
    sources, references = read_test_set(run)
    ranges = parse_ranges(read_parallel(run.ranges, run.sources)[0], str(run.ranges)) if run.ranges.exists() else []
    return _build_scorer(tuple(sources), tuple(references), run.read_result().corpus.get("pair"), tuple(ranges))


@lru_cache(maxsize=1)
def _build_scorer(
    sources: tuple[str, ...], references: tuple[str, ...], pair: str | None, ranges: tuple[tuple[int, int], ...]
) -> Scorer:
    return Scorer([references], sources, pair=pair, clusters=assign_clusters(ranges or None))


def read_metrics(directory: Path) -> list[dict[str, float]]:
    """Return the rows of `metrics.csv` without their empty and non-finite cells, or [] if there is no such file."""
    path = RunDirectory(directory).metrics
    try:
        rows = csv.DictReader(read_lines(path)) if path.exists() else []
        return [{key: float(text) for key, text in row.items() if text and math.isfinite(float(text))} for row in rows]
    except ValueError, TypeError:
        raise UserError(f"{path} is damaged; delete it to report that run without learning curves") from None
