"""`nmt report`: the tables and the page, from finished runs."""

import logging
import tempfile
from pathlib import Path

from nmt_lightning.cli import Parser
from nmt_lightning.cli.flags import add_trust_flag
from nmt_lightning.run_directory import RunDirectory
lazy from nmt_lightning.experiments.discovery import find_runs, load_recorded_table, score_external_output
lazy from nmt_lightning.experiments.reporting import Report
lazy from nmt_lightning.report.charts import build_line_charts
lazy from nmt_lightning.report.figures import export_figures
lazy from nmt_lightning.report.tables import format_text
lazy from nmt_lightning.table import load_table
lazy from nmt_lightning.tracking.session import require_login
lazy from nmt_lightning.tracking.tables import download_results, log_summary


def main(arguments: list[str]) -> None:
    parser = Parser("report")
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="DIR", help="a run's directory, or any directory above some")
    add("--sweep", metavar="ID", help="also the runs of a W&B sweep, [ENTITY/PROJECT/]ID, wherever they ran")
    add("--system", action="append", default=[], metavar="[NAME=]F", help="another system's output, as a further row")
    add("--table", help="the table whose paper's figures and claims to show (default: the runs' own)")
    add(
        "--out",
        type=Path,
        metavar="F",
        help="the page (*.html), or a directory for it and the tables (default: DIR, or else runs/report)",
    )
    add("--figures", type=Path, metavar="DIR", help="write the charts there too, as PDF and PNG")
    add("--wandb", action="store_true", help="log the table and the page to W&B as a summary run")
    add_trust_flag(parser)
    options = parser.parse_intermixed_args(arguments)
    if not options.paths and not options.sweep:
        parser.error("give at least one DIR, or --sweep")
    default_path = options.paths[0] if len(options.paths) == 1 and not options.sweep else Path("runs/report")
    if options.sweep or options.wandb:
        require_login(allow_offline=not options.sweep)

    with tempfile.TemporaryDirectory() as temporary:
        downloaded, missing = download_results(options.sweep, Path(temporary)) if options.sweep else ([], [])
        runs = find_runs([*options.paths, *downloaded], Path(temporary), options.trust_code)
        definition = load_table(options.table) if options.table else load_recorded_table(runs, options.trust_code)
        for index, argument in enumerate(options.system):
            runs.append(score_external_output(argument, runs[0], RunDirectory(temporary, f"system{index}")))
        report = Report(definition, runs, missing)
        page_path = report.write_files(options.out or default_path, ["nmt", "report", *arguments])
        if options.figures:
            export_figures(build_line_charts(report.table, report.systems), options.figures)
        if options.wandb:
            log_summary(report.table, report.systems, page_path)
    print(format_text(report.table))
    logging.getLogger("nmt_lightning").info("The report is %s", page_path)
