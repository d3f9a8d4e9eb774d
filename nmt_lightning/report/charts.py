"""The line charts, as Vega-Lite specifications. The page and the exported figures both draw these."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import altair as alt
import numpy as np

from nmt_lightning.metrics.registry import Measure, get_measure
from nmt_lightning.report.runs import Systems, read_metrics
from nmt_lightning.report.tables import describe_intervals, describe_joining, get_line_unit

Spec = dict[str, Any]
Layers = alt.LayerChart | alt.FacetChart  # what `alt.layer` returns

#: Okabe and Ito's colors for color-blind readers, without the pale yellow. Shapes and dashes repeat the distinction.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#222222")
SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross")
DASHES = ([1, 0], [6, 3], [2, 2])
GRAY = "#5c6670"
DEMO_SUBTITLE = "Synthetic data: no evidence about the papers"
CURVES = {"val/bleu": "Validation BLEU (greedy)", "val/ppl": "Validation perplexity", "train/loss": "Training loss"}
MAX_POINTS = 150  # of one learning curve
SUBTITLE_WIDTH = 60  # characters a line; Vega does not wrap text
POINTS = alt.NamedData("points")  # a placeholder for the data until `build_spec`
FONT_FAMILY = "Helvetica, Arial, Liberation Sans, sans-serif"
THEME = {
    "font": FONT_FAMILY,
    "view": {"stroke": None},
    "title": {"anchor": "start", "fontSize": 14, "subtitleColor": GRAY, "offset": 12},
    "axis": {
        **dict.fromkeys(("labelColor", "titleColor"), GRAY),
        **dict.fromkeys(("domainColor", "tickColor"), "#c5cbd1"),
        **{"gridColor": "#eceff1", "labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal"},
    },
    "legend": {"labelFontSize": 12, "labelLimit": 320, "symbolLimit": 0, "symbolOpacity": 1, "symbolStrokeWidth": 0},
}


class Style(NamedTuple):
    label: str
    color: str
    shape: str
    dash: list[int]


def assign_styles(table: dict[str, Any]) -> dict[str, Style]:
    """Return each row's style by its name. The labels are distinct."""
    label_counts = Counter(row["label"] for row in table["rows"])
    return {
        row["name"]: Style(
            row["label"] if label_counts[row["label"]] == 1 else row["name"],
            COLORS[index % len(COLORS)],
            SHAPES[index % len(SHAPES)],
            DASHES[index // len(SHAPES) % len(DASHES)],
        )
        for index, row in enumerate(table["rows"])
    }


def build_line_charts(table: dict[str, Any], systems: Systems) -> dict[str, Spec]:
    """Return the charts by file name. Each has the parameters `hidden`, a list of labels, and `bands`, a boolean."""
    style = assign_styles(table)
    charts, subtitles = {}, {}
    for key in dict.fromkeys(["bleu", "output_length", *table["by_length"]]):
        measure, points = get_measure(key), _get_bucket_points(table, style, key)
        if key == "output_length":
            name, chart = "output-length", _build_output_length_chart(table, style)
        else:
            name, chart = f"{_to_filename(key)}-by-length", _build_length_chart(table, style, measure)
        charts[name] = chart, f"{measure.heading} by source length", points
        subtitles[name] = [f"Bands are {describe_intervals(table['rows'])}"] * measure.shows_interval
    for key in table["by_beam"]:
        if points := _get_beam_points(table, style, key):
            title = f"{get_measure(key).heading} by beam size"
            charts[f"{_to_filename(key)}-by-beam"] = _build_beam_chart(key, points, style), title, points
    metrics = {
        (name, seed): read_metrics(directory) for name, seeds in systems.items() for seed, directory in seeds.items()
    }
    for column, title in CURVES.items():
        points = [
            {"system": style[name].label, "seed": seed, "step": row["step"], "value": row[column]}
            for (name, seed), rows in metrics.items()
            for row in _subsample_rows([row for row in rows if column in row])
        ]
        if points:
            charts[_to_filename(column)] = _build_learning_curve(column, points, style), title, points
    joining = describe_joining(table["corpus"])
    parameters = alt.param("hidden", value=[]), alt.param("bands", value=True)
    return {
        name: build_spec(
            chart.add_params(*parameters)
            .transform_filter("indexof(hidden, datum.system) < 0")
            .properties(width=520, height=300),
            title,
            points,
            table["synthetic"],
            [*([joining] if joining else []), *subtitles.get(name, [])],
        )
        for name, (chart, title, points) in charts.items()
    }


def build_spec(
    chart: Any, title: str, points: list[dict[str, Any]], is_demo: bool, subtitles: Sequence[str] = ()
) -> Spec:
    """Add the data after serialization, because Altair would validate it point by point."""
    spec = chart.to_dict(validate=False)
    lines = [line for text in [*[DEMO_SUBTITLE] * is_demo, *subtitles] for line in textwrap.wrap(text, SUBTITLE_WIDTH)]
    heading = {"text": title, **({"subtitle": lines} if lines else {})}
    return {**spec, "title": heading, "config": THEME, "data": {"values": points}}


def _get_bucket_points(table: dict[str, Any], style: dict[str, Style], key: str) -> list[dict[str, Any]]:
    """Return a point per row and bucket, with the measure `key` as `value`. Null interrupts the line."""
    points = []
    for row in table["rows"]:
        has_sentences = [False, *(bucket["sentences"] > 0 for bucket in row["by_length"]), False]
        for index, bucket in enumerate(row["by_length"]):
            point = {"value": bucket.get(key), "low": bucket.get(f"{key}_low"), "high": bucket.get(f"{key}_high")}
            point |= {"system": style[row["name"]].label, "tick": _format_tick(bucket)}
            points.append({**bucket, **point, "is_isolated": not has_sentences[index] and not has_sentences[index + 2]})
    return points


def _build_length_chart(table: dict[str, Any], style: dict[str, Style], measure: Measure) -> Layers:
    base = _encode_length_axes(table, measure.heading)
    bounds = {"low": "95% interval from", "high": "to"} if measure.shows_interval else {}
    tooltip = _build_bucket_tooltip(table, measure.number_format, value=measure.heading, **bounds)
    interval = base.transform_filter("bands").encode(
        y=alt.Y("low:Q", title=measure.heading), y2="high:Q", color=_build_channels(style)["color"]
    )
    bands = [
        interval.mark_area(opacity=0.12, aria=False),
        interval.transform_filter("datum.is_isolated").mark_rule(opacity=0.25, strokeWidth=8, aria=False),
    ]
    return alt.layer(*bands * measure.shows_interval, *_build_line_layers(base, style, tooltip))


def _build_output_length_chart(table: dict[str, Any], style: dict[str, Style]) -> Layers:
    title = "Tokens a line (dotted: the reference)"
    base = _encode_length_axes(table, title)
    reference = base.transform_aggregate(reference="max(reference_length)", groupby=["tick"])
    tooltip = _build_bucket_tooltip(table, ".2f", value="Output", reference_length="Reference", length_ratio="Ratio")
    return alt.layer(
        *_build_line_layers(base, style, tooltip),
        reference.mark_line(color=GRAY, strokeDash=[2, 3]).encode(y=alt.Y("reference:Q", title=title)),
    )


def _describe_ranking(search: dict[str, Any]) -> str:
    threshold = search.get("beam_threshold")
    return f"length penalty {search['length_penalty']:g}" + (f", threshold {threshold:g}" if threshold else "")


def _get_beam_points(table: dict[str, Any], style: dict[str, Style], measure: str) -> list[dict[str, Any]]:
    return [
        {
            "system": style[row["name"]].label,
            "beam": row["search"]["beam"],
            "ranking": _describe_ranking(row["search"]),
            "value": row[measure],
        }
        for row in table["rows"]
        if row["search"] and measure in row
    ]


def _build_beam_chart(measure: str, points: list[dict[str, Any]], style: dict[str, Style]) -> Layers:
    """Draw a point for each system, and a line through those of one length penalty."""
    heading, number_format, *_ = get_measure(measure)
    sizes = sorted({point["beam"] for point in points})
    base = alt.Chart(POINTS).encode(
        x=alt.X("beam:Q", title="Beam", scale=alt.Scale(type="log", nice=False, padding=12), axis={"values": sizes}),
        y=alt.Y("value:Q", title=None, scale=alt.Scale(zero=False), axis=alt.Axis(tickCount=6)),
    )
    tooltip = [alt.Tooltip("system:N", title="System"), alt.Tooltip("value:Q", title=heading, format=number_format)]
    legend = alt.Legend(orient="bottom", symbolStrokeWidth=1.5)
    dashes = alt.StrokeDash("ranking:N", title=None, sort=None, legend=legend)
    return alt.layer(
        base.mark_line(color=GRAY, aria=False).encode(strokeDash=dashes), _build_line_layers(base, style, tooltip)[1]
    )


def _build_learning_curve(column: str, points: list[dict[str, Any]], style: dict[str, Style]) -> Layers:
    values = [point["value"] for point in points]
    is_logarithmic = column != "val/bleu" and 0 < 5 * min(values) < max(values)  # or the first values would dominate
    base = alt.Chart(POINTS).encode(
        x=alt.X("step:Q", title="Update", axis=alt.Axis(tickCount=5, grid=False, format=",d")),
        y=alt.Y(
            "value:Q",
            title=None,
            scale=alt.Scale(type="log", nice=False, padding=8) if is_logarithmic else alt.Scale(zero=False),
            axis=alt.Axis(tickCount=6),
        ),
        detail="seed:N",
    )
    tooltip = [
        alt.Tooltip("system:N", title="System"),
        alt.Tooltip("seed:N", title="Seed"),
        alt.Tooltip("step:Q", title="Update", format=","),
        alt.Tooltip("value:Q", title=CURVES[column], format=".2f"),
    ]
    is_dense = len({point["step"] for point in points}) > 15
    return alt.layer(*_build_line_layers(base, style, tooltip, size=6 if is_dense else 40))


def _encode_length_axes(table: dict[str, Any], title: str) -> alt.Chart:
    ticks = [_format_tick(bucket) for bucket in table["rows"][0]["by_length"]]
    return alt.Chart(POINTS).encode(
        x=alt.X(
            "tick:O",
            title=f"Source length in {table['length_unit']} ({get_line_unit(table['corpus'])})",
            scale=alt.Scale(type="point", domain=ticks, padding=0.3),
            axis=alt.Axis(labelAngle=0, labelExpr="split(datum.label, ' ')"),
        ),
        y=alt.Y("value:Q", title=title, scale=alt.Scale(zero=False), axis=alt.Axis(tickCount=6)),
    )


def _build_line_layers(
    base: alt.Chart, style: dict[str, Style], tooltip: list[alt.Tooltip], size: int = 60
) -> list[alt.Chart]:
    channels = _build_channels(style)
    return [
        base.mark_line(strokeWidth=1.8, aria=False).encode(color=channels["color"], strokeDash=channels["strokeDash"]),
        # The transparent stroke enlarges the hover target.
        base.mark_point(filled=True, opacity=1, size=size, stroke="transparent", strokeWidth=8).encode(
            color=channels["color"], shape=channels["shape"], tooltip=tooltip
        ),
    ]


def _build_channels(style: dict[str, Style]) -> dict[str, Any]:
    labels, colors, shapes, dashes = map(list, zip(*style.values(), strict=True))
    return {
        "color": alt.Color("system:N", title=None, scale=alt.Scale(domain=labels, range=colors)),
        "shape": alt.Shape("system:N", title=None, scale=alt.Scale(domain=labels, range=shapes)),
        "strokeDash": alt.StrokeDash("system:N", title=None, scale=alt.Scale(domain=labels, range=dashes)),
    }


def _build_bucket_tooltip(table: dict[str, Any], number_format: str, **titles: str) -> list[alt.Tooltip]:
    return [
        alt.Tooltip("system:N", title="System"),
        alt.Tooltip("label:N", title=f"Source {table['length_unit']}"),
        alt.Tooltip("sentences:Q", title="Sentences", format=","),
        *(alt.Tooltip(f"{field}:Q", title=title, format=number_format) for field, title in titles.items()),
    ]


def _to_filename(key: str) -> str:
    return re.sub(r"[\W_]", "-", key)


def _format_tick(bucket: dict[str, Any]) -> str:
    return f"{bucket['label']} ({bucket['sentences']:,})"


def _subsample_rows(rows: list[dict[str, float]]) -> list[dict[str, float]]:
    return [rows[index] for index in np.linspace(0, len(rows) - 1, min(len(rows), MAX_POINTS)).round().astype(int)]
