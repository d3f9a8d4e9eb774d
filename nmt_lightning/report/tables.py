"""`table.json` as text for the terminal, Markdown and LaTeX. All three show the same grids and notes."""

import json
import re
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from tabulate import tabulate

from nmt_lightning.files import write_text
from nmt_lightning.metrics.registry import KEPT_ON_LONG, MEASURES, MISSING, Measure, get_measure

#: The image files of a table with `chart_first`, named after their charts, and their alternative text.
LENGTH_FIGURES = {"bleu-by-length.png": "BLEU by source length", "output-length.png": "Output length by source length"}
SEEDS_COMMAND_HEADING = "To decide the claims that have one seed, run:"


class Grid(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def build_grids(table: dict[str, Any]) -> list[Grid]:
    """Return the main grid, followed by one for each measure by source length."""
    rows, columns = table["rows"], table["columns"]
    paper_keys = dict.fromkeys([*MEASURES, *(key for row in rows for key in row["paper"])])
    paper_columns = [key for key in paper_keys if any(key in row["paper"] for row in rows)]
    headings = {key: get_measure(key).heading for key in columns + paper_columns}
    if "bleu_before_unk" in columns:
        headings["bleu"] = "BLEU after unk"
    main = Grid(
        qualify_title(table["title"], table),
        ["System", *(headings[key] for key in columns), *(f"Paper: {headings[key]}" for key in paper_columns)],
        [
            [
                row["label"],
                *(_format_cell(row, key) for key in columns),
                *(str(row["paper"].get(key, MISSING)) for key in paper_columns),
            ]
            for row in rows
        ],
    )
    return [main, *(_build_length_grid(table, key) for key in table["by_length"])]


def _build_length_grid(table: dict[str, Any], key: str) -> Grid:
    measure, rows, buckets = get_measure(key), table["rows"], table["rows"][0]["by_length"]
    return Grid(
        qualify_title(f"{measure.heading} by source length in {table['length_unit']}", table),
        ["System", *(bucket["label"] for bucket in buckets)],
        [[row["label"], *(measure.format_score(bucket.get(key)) for bucket in row["by_length"])] for row in rows]
        + [[f"({get_line_unit(table['corpus'])})", *(str(bucket["sentences"]) for bucket in buckets)]],
    )


def describe_joining(corpus: dict[str, Any]) -> str | None:
    """Return how `--data.concatenate` joined the inputs of a result's `corpus`, or None if it did not."""
    group_size = corpus.get("concatenate", 1)
    return f"Inputs were joined: 1 to {group_size} sentences a line" if group_size > 1 else None


def get_line_unit(corpus: dict[str, Any]) -> str:
    """Return the plural noun for the items of the test set."""
    return "lines" if describe_joining(corpus) else "sentences"


def qualify_title(title: str, table: dict[str, Any]) -> str:
    """Return `title` with a suffix for the demo corpus and for joined inputs."""
    qualifiers = ["synthetic data"] * table["synthetic"] + ["joined inputs"] * bool(describe_joining(table["corpus"]))
    return f"{title} ({', '.join(qualifiers)})" if qualifiers else title


def build_sections(table: dict[str, Any]) -> dict[str, list[str]]:
    """Return the items that follow the grids, by heading."""
    claims = list(map(_format_claim, table["claims"]))
    sections = {"Failed runs": table["failed"], "Notes": table["notes"], get_claims_heading(table): claims}
    return {heading: items for heading, items in sections.items() if items}


def get_claims_heading(table: dict[str, Any]) -> str:
    return "The paper's claims" + (": measured differences, and no verdict on synthetic data" * table["synthetic"])


def describe_intervals(rows: list[dict[str, Any]]) -> str:
    """Return a noun phrase that names the sources of variance in the intervals of `rows`."""
    single_seed_labels = [row["label"] for row in rows if len(row["seeds"]) == 1]
    if len(single_seed_labels) == len(rows):
        return "95% intervals over the test set only: with one seed, they leave out the variance of training"
    exception = f"; those of {', '.join(single_seed_labels)} have one seed and leave out the variance of training"
    return "95% intervals over the test set and the seeds" + exception * bool(single_seed_labels)


def format_difference(claim: dict[str, Any]) -> str:
    key = claim["measure"]
    is_percentage = key == "length_ratio" or key.endswith(KEPT_ON_LONG)
    measure = (Measure("", ".2f", ".1f") if is_percentage else get_measure(key)).to_signed()
    difference = f"{measure.format_score(claim['difference'])} {claim['unit']}"
    if claim["p_value"] is None:  # the interval would read as a test, and it lacks the seed variance
        return difference
    p_value = "< 0.001" if claim["adjusted_p_value"] < 0.001 else f"= {claim['adjusted_p_value']:.3f}"
    return f"{difference}{measure.format_interval(claim['low'], claim['high'])}, Holm p {p_value}"


def format_text(table: dict[str, Any]) -> str:
    blocks = [f"{grid.title}\n\n{_tabulate(_wrap_header(grid), 'simple')}" for grid in build_grids(table)]
    for heading, items in build_sections(table).items():
        blocks.append(
            "\n".join(
                [heading, *(textwrap.fill(item, 110, initial_indent="- ", subsequent_indent="  ") for item in items)]
            )
        )
    if command := table["seeds_command"]:
        blocks.append(f"{SEEDS_COMMAND_HEADING}\n  {command}")
    return "\n\n".join(blocks) + "\n"


def format_markdown(table: dict[str, Any]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_|<>&]|\](?=\())", r"\\\1", " ".join(text.split()))

    blocks = [
        f"**{escape(grid.title)}**\n\n{_tabulate(_map_cells(grid, escape), 'pipe')}" for grid in build_grids(table)
    ]
    if table["chart_first"]:
        blocks.insert(0, "\n".join(f"![{text}]({filename})" for filename, text in LENGTH_FIGURES.items()))
    for heading, items in build_sections(table).items():
        blocks.append(f"**{heading}**\n\n" + "\n".join(f"- {escape(item)}" for item in items))
    if command := table["seeds_command"]:
        blocks.append(f"{SEEDS_COMMAND_HEADING}\n\n{textwrap.indent(command, '    ')}")
    return "\n\n".join(blocks) + "\n"


def format_latex(table: dict[str, Any]) -> str:
    """Return LaTeX that requires the booktabs package."""
    blocks = []
    for index, grid in enumerate(build_grids(table)):
        remarks = [] if index else [item for items in build_sections(table).values() for item in items]
        caption = _escape_latex(" ".join([f"{grid.title}.", *remarks]))
        header, *rows = (
            " & ".join(f"{{{_escape_latex(cell)}}}" for cell in row) + r" \\" for row in [grid.header, *grid.rows]
        )
        lines = [r"\begin{table*}", r"\centering\small", rf"\begin{{tabular}}{{l{'r' * (len(grid.header) - 1)}}}"]
        lines += [r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
        blocks.append("\n".join([*lines, rf"\caption{{{caption}}}", r"\end{table*}"]))
    if command := table["seeds_command"]:
        blocks.append(textwrap.indent(f"{SEEDS_COMMAND_HEADING}\n{command}", "% "))
    return "\n\n".join(blocks) + "\n"


def write_tables(table: dict[str, Any], output_directory: Path) -> None:
    write_text(output_directory / "table.json", json.dumps(table, indent=1) + "\n")
    write_text(output_directory / "table.md", format_markdown(table))
    write_text(output_directory / "table.tex", format_latex(table))


def _format_cell(row: dict[str, Any], key: str) -> str:
    measure = get_measure(key)
    text = measure.format_score(row.get(key))
    if row.get(f"{key}_sd") is not None and key != "parameters":
        text += f" ± {measure.format_score(row[f'{key}_sd'])}"
    return text + measure.format_interval(row.get(f"{key}_low"), row.get(f"{key}_high"))


def _format_claim(claim: dict[str, Any]) -> str:
    verdict = f" {claim['verdict'].capitalize()}: {claim['reason']}." if claim["verdict"] else ""
    if claim.get("needs_seeds"):
        verdict = f" No verdict: {claim['reason']}."
    if "difference" not in claim:
        return f"{claim['text']}." + (verdict or f" Not measured: {claim['reason']}.")
    return f"{claim['text']}.{verdict} {claim['row']} against {claim['than']}: {format_difference(claim)}."


def _tabulate(grid: Grid, style: str) -> str:
    alignment = ["left"] + ["right"] * (len(grid.header) - 1)
    return tabulate(grid.rows, grid.header, style, disable_numparse=True, colalign=alignment)


def _wrap_header(grid: Grid) -> Grid:
    """Wrap the headings, so that the grid fits a terminal."""
    return grid._replace(header=[textwrap.fill(heading, 10) for heading in grid.header])


def _map_cells(grid: Grid, function: Callable[[str], str]) -> Grid:
    return Grid(grid.title, list(map(function, grid.header)), [list(map(function, row)) for row in grid.rows])


_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$"}
)


def _escape_latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX_ESCAPES)
