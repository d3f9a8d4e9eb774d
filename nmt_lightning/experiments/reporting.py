"""Turns finished runs into the table files and the page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nmt_lightning.report.aggregation import aggregate_runs, sort_by_row
from nmt_lightning.report.figures import write_length_figures
from nmt_lightning.report.page import PAGE_FILE, write_page
from nmt_lightning.report.runs import group_runs
from nmt_lightning.report.tables import write_tables
from nmt_lightning.run_directory import RunDirectory
from nmt_lightning.table import Table


class Report:
    """`failures` describe the missing runs. `run_arguments` are those of one `nmt run` of the table."""

    def __init__(
        self,
        definition: Table,
        runs: Sequence[RunDirectory],
        failures: Sequence[str],
        run_arguments: Sequence[str] | None = None,
    ) -> None:
        self.systems = group_runs(sort_by_row(definition, runs))
        self.table: dict[str, Any] = aggregate_runs(definition, self.systems, failures, run_arguments)

    def write_files(self, output_path: Path, command: list[str]) -> Path:
        """Write only the page if `output_path` names an HTML file, else all files into it. Return the page's path."""
        page_path = output_path if output_path.suffix.lower() in (".html", ".htm") else output_path / PAGE_FILE
        if page_path != output_path:
            write_tables(self.table, output_path)
        write_page(self.table, self.systems, page_path, command)
        if page_path != output_path:
            write_length_figures(self.table, self.systems, output_path)
        return page_path
