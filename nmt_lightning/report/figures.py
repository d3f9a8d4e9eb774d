"""Charts as files, drawn without a browser."""

import json
from pathlib import Path
from typing import Any

import altair as alt
import vl_convert

from nmt_lightning.errors import UserError
from nmt_lightning.files import write_atomically
from nmt_lightning.report.charts import FONT_FAMILY, Spec, build_line_charts
from nmt_lightning.report.fonts import warn_of_missing_fonts
from nmt_lightning.report.runs import Systems
from nmt_lightning.report.tables import LENGTH_FIGURES

FORMATS = (".pdf", ".png", ".svg")
VEGA_LITE = ".".join(alt.VEGALITE_VERSION.split(".")[:2])
PNG_SCALE = 3  # about 300 dpi at the width of a page


def require_figure_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise UserError(f"{path}: a figure's name must end in {', '.join(FORMATS)}")


def write_figure(spec: Spec, path: Path, scale: float = PNG_SCALE) -> None:
    require_figure_format(path)
    if path.suffix.lower() != ".svg":  # an SVG uses the fonts of its viewer
        warn_of_missing_fonts(json.dumps(spec, ensure_ascii=False), path, FONT_FAMILY)
    match path.suffix.lower():
        case ".pdf":
            contents = vl_convert.vegalite_to_pdf(spec, VEGA_LITE)
        case ".png":
            contents = vl_convert.vegalite_to_png(spec, VEGA_LITE, scale=scale)
        case _:
            contents = vl_convert.vegalite_to_svg(spec, VEGA_LITE).encode()
    with write_atomically(path) as temporary:
        temporary.write_bytes(contents)


def export_figures(charts: dict[str, Spec], directory: Path) -> None:
    for name, spec in charts.items():
        for suffix in (".pdf", ".png"):
            write_figure(spec, directory / f"{name}{suffix}")


def write_length_figures(table: dict[str, Any], systems: Systems, output_directory: Path) -> None:
    """Write the images that `table.md` of a `chart_first` table starts with."""
    if table["chart_first"]:
        charts = build_line_charts(table, systems)
        for filename in LENGTH_FIGURES:
            write_figure(charts[Path(filename).stem], output_directory / filename)


def bundle_chart_library() -> str:
    """Return Vega, Vega-Lite and vega-embed as one script, from vl-convert's own copies, without network access."""
    return vl_convert.javascript_bundle(None, VEGA_LITE)  # type: ignore[arg-type]
