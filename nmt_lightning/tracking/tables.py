"""Whole tables and W&B: the summary run, and the results of a sweep whose runs lie on several machines."""

import logging
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import wandb

from nmt_lightning.errors import UserError
from nmt_lightning.metrics.length_buckets import WIDTH
from nmt_lightning.report.runs import Systems, get_first_directory
from nmt_lightning.report.tables import build_grids, build_sections, qualify_title
from nmt_lightning.run_directory import RunDirectory
from nmt_lightning.tracking.session import get_project, open_wandb_run, translate_wandb_errors

logger = logging.getLogger("nmt_lightning")

LENGTH_AXIS = "source_words"
RESULTS_ARCHIVE = "results.zip"


def get_bucket_midpoint(bucket: dict[str, Any]) -> float:
    return bucket["min_length"] + WIDTH / 2


def log_summary(table: dict[str, Any], systems: Systems, page: Path) -> None:
    """A run of its own, in the group of the table's runs."""
    group = get_first_directory(systems).resolve().parent.parent.name
    notes = "\n".join(item for items in build_sections(table).values() for item in items)
    config = {"title": table["title"], "scale": table["scale"], "data": table["corpus"]["name"]}
    config["data.concatenate"] = table["corpus"].get("concatenate", 1)
    naming = {"name": f"{group} summary", "group": group, "job_type": "summary", "notes": notes}
    with open_wandb_run(page.parent, table["synthetic"], config, **naming) as tracker:
        main = build_grids(table)[0]
        buckets_by_row = [[bucket for bucket in row["by_length"] if bucket["sentences"]] for row in table["rows"]]
        chart = wandb.plot.line_series(
            xs=[list(map(get_bucket_midpoint, buckets)) for buckets in buckets_by_row],
            ys=[[bucket["bleu"] for bucket in buckets] for buckets in buckets_by_row],
            keys=[row["label"] for row in table["rows"]],
            title=qualify_title("BLEU by source length", table),
            xname="source words",
        )
        tracker.log(
            {
                "summary/table": wandb.Table(list(main.header), main.rows),
                "summary/bleu_by_length": chart,
                "summary/report": wandb.Html(str(page), inject=False),
            }
        )
        tracker.summary.update({f"bleu/{row['name']}": row["bleu"] for row in table["rows"]})


def upload_results(tracker: Any, directories: Sequence[Path]) -> None:
    """All that a report reads of these runs, as `<table's directory>/<row>/seed<N>/`. It holds no model."""
    path = Path(tracker.dir, RESULTS_ARCHIVE)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for run in (RunDirectory(directory.resolve()) for directory in directories):
            for file in filter(Path.exists, [run.result, run.metrics, run.settings, run.config, *run.glob("test.*")]):
                archive.write(file, Path(*file.parts[-4:]))
    tracker.save(path, base_path=path.parent, policy="now")


def download_results(sweep: str, temporary_directory: Path) -> tuple[list[Path], list[str]]:
    """A directory for each run of the sweep that has results, and a line for each that has none."""
    directories, missing = [], []
    with translate_wandb_errors(f"read sweep {sweep}"):
        wandb_sweep = wandb.Api({"project": get_project()}).sweep(sweep)
        for index, run in enumerate(wandb_sweep.runs):
            files = [file for file in run.files([RESULTS_ARCHIVE]) if file.size]  # an absent file is listed as empty
            if not files:
                missing.append(f"{run.name}: no results; its state in W&B is {run.state}")
                continue
            directory = temporary_directory / f"run{index}"
            files[0].download(str(directory)).close()
            try:
                with zipfile.ZipFile(directory / RESULTS_ARCHIVE) as archive:
                    archive.extractall(directory)
            except zipfile.BadZipFile:
                missing.append(f"{run.name}: its {RESULTS_ARCHIVE} is damaged")
            else:
                directories.append(directory)
    scored = [
        directory for directory in directories if any(directory.rglob(RunDirectory().hypotheses.name))
    ]  # a stage alone has no output
    if not scored:
        raise UserError(f"sweep {sweep} has no finished run")
    if (unstarted := (wandb_sweep.expected_run_count or 0) - len(directories) - len(missing)) > 0:
        missing.append(f"{unstarted} run(s) of the sweep: not started")
    return scored, missing
