"""`report.html`: one file that opens offline. Jinja escapes every value, and the scripts set only text."""

import base64
import gzip
import json
import logging
import shlex
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from numpy.typing import NDArray

from nmt_lightning.files import write_text
from nmt_lightning.languages import UNSPACED_CHARACTER, get_length_unit, is_unspaced
from nmt_lightning.metrics.registry import get_measure
from nmt_lightning.metrics.scorer import Scorer
from nmt_lightning.report.aggregation import is_neural
from nmt_lightning.report.attention_sample import read_attention
from nmt_lightning.report.charts import assign_styles, build_line_charts
from nmt_lightning.report.figures import bundle_chart_library
from nmt_lightning.report.heatmap import build_heatmap, split_axis_labels
from nmt_lightning.report.runs import Systems, load_scorer, read_outputs, read_test_set
from nmt_lightning.report.tables import (
    SEEDS_COMMAND_HEADING,
    build_grids,
    describe_joining,
    format_difference,
    get_claims_heading,
    get_line_unit,
)
from nmt_lightning.run_directory import RunDirectory, RunResult

logger = logging.getLogger("nmt_lightning")

PAGE_FILE = "report.html"
SCRIPTS = ("charts.js", "sentences.js", "attention.js", "page.js")


def write_page(table: dict[str, Any], systems: Systems, path: Path, command: list[str]) -> None:
    """Write the page to `path`. Its provenance section cites `command`."""
    assets = files("nmt_lightning.report") / "assets"
    scorer = load_scorer(systems)
    data = _build_script_data(table, systems, scorer)
    runs = [
        (name, directory.read_result(), scorer.score_each("bleu", read_outputs([directory]))[0])
        for name, directories in systems.items()
        for directory in directories.values()
    ]
    internal_results = [result for _, result, _ in runs if result.file is None]
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters.update(format_command=shlex.join, format_difference=format_difference)
    page = environment.from_string((assets / "page.html").read_text("utf-8")).render(
        table=table,
        grids=build_grids(table),
        claims_heading=get_claims_heading(table),
        seeds_command_heading=SEEDS_COMMAND_HEADING,
        joining=describe_joining(table["corpus"]),
        line_unit=get_line_unit(table["corpus"]),
        output_unit=get_length_unit(scorer.target_language),
        styles=assign_styles(table),
        charts=list(data["charts"]),
        length_charts=[name for name in data["charts"] if name.endswith("-length")],
        beam_charts=[name for name in data["charts"] if name.endswith("-by-beam")],
        seeds=sorted({result.seed for result in internal_results}),
        has_attention=any(run["attention"] for system in data["systems"] for run in system["runs"]),
        runs=runs,
        provenance=_collect_provenance(table, internal_results, command),
        data=_pack_data(data),
        style_sheet=(assets / "page.css").read_text("utf-8"),
        library=bundle_chart_library(),
        script="\n".join((assets / name).read_text("utf-8") for name in SCRIPTS),
    )
    write_text(path, page)


def _build_script_data(table: dict[str, Any], systems: Systems, scorer: Scorer) -> dict[str, Any]:
    return {
        "charts": build_line_charts(table, systems),
        "heatmap": build_heatmap("", "", np.zeros((0, 0)), table["synthetic"], pair=scorer.pair),
        "sources": scorer.sources,
        "lengths": scorer.lengths.tolist(),
        "lengthUnit": scorer.length_unit,
        # The regular expression at which an output is split into the units of `split_words`.
        "separator": rf"(\s+|{UNSPACED_CHARACTER}\p{{M}}*)" if is_unspaced(scorer.target_language) else r"(\s+)",
        "references": scorer.references[0],
        "systems": [
            {"label": style.label, "runs": [_build_run_data(*run, scorer) for run in systems[name].items()]}
            for name, style in assign_styles(table).items()
        ],
    }


def _build_run_data(seed: int, directory: RunDirectory, scorer: Scorer) -> dict[str, Any]:
    (sources, _), (outputs,) = read_test_set(directory), read_outputs([directory])
    maps, attention = read_attention(directory), {}
    for line, weights in maps.items():
        if line < len(sources) and weights.ndim == 2:
            source_words, _ = split_axis_labels(sources[line], scorer.source_language, weights.shape[1])
            output_words, _ = split_axis_labels(outputs[line], scorer.target_language, weights.shape[0])
            if weights.shape == (len(output_words), len(source_words)):
                attention[line] = {"source": source_words, "output": output_words, "levels": _quantize_weights(weights)}
    if skipped_count := len(maps) - len(attention):
        logger.warning("Leaving out %d map(s) of %s that do not fit its output", skipped_count, directory.attention)
    sentence_bleu = scorer.get_metric("bleu").compute_scores(scorer.compute_statistics("bleu", [outputs])[0])
    return {"seed": seed, "outputs": outputs, "bleu": sentence_bleu.round(1).tolist(), "attention": attention}


def _quantize_weights(weights: NDArray) -> str:
    """Return each weight's square root as a byte, in Base64. Only zero becomes 0, which preserves a window's edge."""
    levels = np.maximum((255 * np.sqrt(np.nan_to_num(weights).clip(0, 1))).round(), weights > 0)
    return base64.b64encode(levels.astype(np.uint8).tobytes()).decode()


def _pack_data(data: dict[str, Any]) -> str:
    """Return `data` as gzipped JSON in Base64, in which no sentence can close the enclosing element."""
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()


def _collect_provenance(table: dict[str, Any], results: list[RunResult], command: list[str]) -> dict[str, list[str]]:
    """Return each heading's distinct values over `results`. A heading without values is omitted."""
    data_format = "{name} {pair}" + " (synthetic)" * table["synthetic"] + ", prepared as {key}"
    provenance: dict[str, list[Any]] = {
        "Data": [data_format.format(**result.corpus) for result in results],
        "Scale": [result.scale for result in results],
        "Seeds": [", ".join(map(str, sorted({result.seed for result in results})))],
        "Versions": [", ".join(map(" ".join, result.versions.items())) for result in results],
        "Hardware": [result.hardware for result in results],
        "Decoding precision": [result.precision or "not recorded" for result in results if is_neural(result)],
        **{get_measure(key).heading: [signature] for key, signature in table["signatures"].items()},
        "Command": [shlex.join(command)],
    }
    return {heading: list(dict.fromkeys(filter(None, values))) for heading, values in provenance.items() if any(values)}
