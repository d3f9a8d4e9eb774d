"""One sentence's attention as a Vega-Lite specification: the weights, and under them each source word's total."""

import altair as alt
import numpy as np
from numpy.typing import NDArray

from nmt_lightning.languages import get_length_unit, parse_optional_pair, split_words
from nmt_lightning.report.charts import COLORS, GRAY, POINTS, Spec, build_spec

CELL_SIZE = 13  # pixels
COLOR_RAMP = ["#ffffff", "#9ecae1", "#3787c0", "#08306b"]
ZERO_WEIGHT_COLOR = "#dedad2"


def build_heatmap(
    source: str, output: str, weights: NDArray, synthetic: bool, title: str = "Attention", pair: str | None = None
) -> Spec:
    """`weights` is [output words, source words]. The page substitutes the parameters and data of each sentence."""
    source_language, target_language = parse_optional_pair(pair)
    source_words, source_unit = split_axis_labels(source, source_language, weights.shape[1])
    output_words, output_unit = split_axis_labels(output, target_language, weights.shape[0])
    width, height = CELL_SIZE * weights.shape[1], CELL_SIZE * weights.shape[0]
    # Both axes are indices, because a word may occur twice.
    rotation: dict[str, object] = {"labelAngle": -90, "labelAlign": "left", "labelBaseline": "middle"}
    if source_unit == "characters":  # a single character fits its column upright
        upright = {"labelAngle": 0, "labelAlign": "center", "labelBaseline": "bottom"}
        condition = "length(sourceWords[datum.value]) == 1"
        rotation = {name: {"expr": f"{condition} ? {upright[name]!r} : {value!r}"} for name, value in rotation.items()}
    source_axis = _build_word_axis("sourceWords", f"Source {source_unit}", orient="top", **rotation)
    output_axis = _build_word_axis("outputWords", f"Output {output_unit}")
    source_word = alt.Tooltip("sourceWord:N", title="Source")
    cells = (
        alt.Chart(POINTS, width=width, height=height, view=alt.ViewBackground(fill=ZERO_WEIGHT_COLOR))
        .transform_filter("datum.weight > 0")  # the gray background shows what lies outside a local window
        .mark_rect(aria=False)
        .encode(
            x=alt.X("source:O", axis=source_axis, scale=_build_index_scale("sourceWords")),
            y=alt.Y("output:O", axis=output_axis, scale=_build_index_scale("outputWords")),
            color=alt.Color(
                "weight:Q",
                title="Weight",
                scale=alt.Scale(type="sqrt", domain=[0, 1 / 9, 4 / 9, 1], range=COLOR_RAMP, interpolate="rgb"),
                legend=alt.Legend(values=[0, 0.1, 0.5, 1], format="~f", gradientLength=100, titleFontWeight="normal"),
            ),
            tooltip=[
                source_word,
                alt.Tooltip("outputWord:N", title="Output"),
                alt.Tooltip("weight:Q", title="Weight", format=".2f"),
            ],
        )
    )
    totals = (
        alt.Chart(POINTS)
        .transform_aggregate(total="sum(weight)", groupby=["source", "sourceWord"])
        .mark_bar(color=COLORS[0], aria=False)
        .encode(
            x=alt.X(
                "source:O", axis=None, scale=_build_index_scale("sourceWords", paddingInner=0.15, paddingOuter=0.075)
            ),
            y=alt.Y("total:Q", scale=alt.Scale(domain=[0, 2], clamp=True)).axis(
                title="Total",
                values=[0, 1, 2],
                labelExpr="datum.value < 2 ? datum.value : '2+'",
                gridColor=GRAY,
                gridOpacity=0.3,
            ),
            tooltip=[source_word, alt.Tooltip("total:Q", title="Total weight", format=".2f")],
        )
        .properties(width=width, height=36)
    )
    chart = (
        alt.vconcat(cells, totals, spacing=8)
        .add_params(alt.param("sourceWords", value=source_words), alt.param("outputWords", value=output_words))
        .transform_calculate(source="sequence(length(datum.weight))")
        .transform_flatten(["source", "weight"])
        .transform_calculate(sourceWord="sourceWords[datum.source]", outputWord="outputWords[datum.output]")
    )
    rows = [{"output": index, "weight": row} for index, row in enumerate(np.asarray(weights, float).tolist())]
    return build_spec(chart, title, rows, synthetic)


def split_axis_labels(text: str, language: str | None, count: int) -> tuple[list[str], str]:
    """Return the labels of a map's axis of size `count`, and their unit: the language's, or else whitespace words."""
    labels = split_words(text, language)
    return (labels, get_length_unit(language)) if len(labels) == count else (text.split(), "words")


def _build_word_axis(words: str, title: str, **options: object) -> alt.Axis:
    plain = {"title": title, "ticks": False, "domain": False, "labelFontSize": 10, "labelLimit": 80, "labelPadding": 3}
    return alt.Axis.from_dict({"labelExpr": f"{words}[datum.value]", **plain, **options}, validate=False)


def _build_index_scale(words: str, **options: float) -> alt.Scale:
    return alt.Scale.from_dict({"domain": {"expr": f"sequence(length({words}))"}, **options}, validate=False)
