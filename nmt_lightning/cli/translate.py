"""`nmt translate`: a line out for each line in, or an n-best list."""

import argparse
import logging
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from nmt_lightning.chunks import enumerate_chunks, locate_line_errors
from nmt_lightning.cli import Parser
from nmt_lightning.cli.model_options import (
    add_model_options,
    add_search_options,
    check_output_path,
    get_search_options,
    load_translator,
)
from nmt_lightning.cli.nbest import format_json_line, format_moses_line
from nmt_lightning.cli.output import open_output
from nmt_lightning.errors import UserError
from nmt_lightning.files import STANDARD_STREAM, get_display_name, read_lines
from nmt_lightning.metrics.aer import Links
from nmt_lightning.run_directory import RunDirectory
from nmt_lightning.systems.registry import load_stored_predictor
lazy from nmt_lightning.inference.translator import Translation, Translator
lazy from nmt_lightning.report.figures import require_figure_format, write_figure
lazy from nmt_lightning.report.heatmap import build_heatmap

logger = logging.getLogger("nmt_lightning")

CHUNK_LINES = 4096  # sorted by length together; bounds the memory
MAX_PLOTS = 20
MAX_CELLS = 200 * 200  # source words by output words

type ChunkTranslator = Callable[[int, list[str]], Iterator[str]]  # from the first line's index and the lines


def main(arguments: list[str]) -> None:
    parser = Parser("translate")
    add_model_options(parser)
    parser.add_argument("--input", default=STANDARD_STREAM, metavar="F", help="default: standard input")
    parser.add_argument("--output", default=STANDARD_STREAM, metavar="F", help="default: standard output")
    parser.add_argument("--line-buffered", action="store_true", help="answer each line before reading the next")
    parser.add_argument(
        "--nbest", type=int, metavar="N", help="write `index ||| text ||| logprob= L ||| score` for the N best"
    )
    parser.add_argument("--json", action="store_true", help="write the best, or the N best, as JSON Lines")
    parser.add_argument("--alignments", action="store_true", help="add word links to the lines of --nbest or --json")
    parser.add_argument(
        "--plot", type=Path, metavar="F", help="draw the attention as F (.png, .pdf or .svg), and line N's as F-N"
    )
    add_search_options(parser)
    options = parser.parse_args(arguments)
    if options.alignments and not options.json and options.nbest is None:
        parser.error("--alignments needs --nbest or --json")
    check_output_path(options.output, [*options.models, *(options.rerank or [])], options.input)

    translate_chunk = _load_system(options) or _load_networks(options)
    is_interactive = options.line_buffered or (options.input == STANDARD_STREAM and sys.stdin.isatty())
    line_count, start_time = 0, time.perf_counter()
    with open_output(options.output) as stream:
        for start, chunk in enumerate_chunks(read_lines(options.input), 1 if is_interactive else CHUNK_LINES):
            with locate_line_errors(get_display_name(options.input), start):
                stream.writelines(f"{line}\n" for line in translate_chunk(start, chunk))
            stream.flush()
            line_count += len(chunk)
    if not is_interactive:
        logger.info("Translated %d line(s) in %.2f s", line_count, time.perf_counter() - start_time)


def _load_system(options: argparse.Namespace) -> ChunkTranslator | None:
    """Return None unless the model is the run of a row with `system`."""
    predictor = load_stored_predictor(RunDirectory(options.models[0]), options.trust_code)
    if predictor is None:
        return None
    extras = options.models[1:], options.rerank, options.nbest, options.json, options.plot, get_search_options(options)
    if any(extras):
        raise UserError(f"{options.models[0]} is not a network; it takes no other model, search option or listing")
    return lambda _, chunk: (line.replace("\n", " ") for line in predictor.translate(chunk))


def _load_networks(options: argparse.Namespace) -> ChunkTranslator:
    translator, search = load_translator(options), get_search_options(options)
    translator.resolve_search_options(**search)  # validates them before any input is read
    if options.alignments and not translator.has_attention:
        raise UserError("--alignments requires attention, and this model has none")
    plot = _build_plotter(translator, options.plot) if options.plot else None
    format_line = format_json_line if options.json else None if options.nbest is None else format_moses_line

    def translate_chunk(start: int, chunk: list[str]) -> Iterator[str]:
        results = translator.search(chunk, 1 if options.nbest is None else options.nbest, **search)
        links = _align_hypotheses(translator, chunk, results) if options.alignments else {}
        for row, beam in enumerate(results):
            index = start + row
            if beam[0].capped:
                name = get_display_name(options.input)
                logger.warning("%s:%d: the translation was cut off at the length limit", name, index + 1)
            if plot:
                plot(index + 1, chunk[row], beam[0].text)
            for rank, translation in enumerate(beam):
                yield format_line(index, translation, links.get((row, rank))) if format_line else translation.text

    return translate_chunk


def _align_hypotheses(
    translator: Translator, sources: list[str], results: list[list[Translation]]
) -> dict[tuple[int, int], Links]:
    """Return the links of each hypothesis, by row and rank. One rank at a time bounds the memory."""
    links: dict[tuple[int, int], Links] = {}
    for rank in range(max(map(len, results))):
        targets = [beam[rank].text if rank < len(beam) else "" for beam in results]
        links.update({(row, rank): pairs for row, pairs in enumerate(translator.align(sources, targets))})
    return links


def _build_plotter(translator: Translator, path: Path) -> Callable[[int, str, str], None]:
    """Return a function of a line's number, source and translation."""
    require_figure_format(path)
    if not translator.has_attention:
        raise UserError("--plot requires attention, and this model has none")

    def plot_attention(number: int, source: str, output: str) -> None:
        if number == MAX_PLOTS + 1:
            logger.warning("--plot draws only the first %d lines", MAX_PLOTS)
        if number > MAX_PLOTS:
            return
        weights = translator.attention([source], [output])[0]
        if not 0 < weights.size <= MAX_CELLS:
            logger.warning("Line %d is not drawn: it or its translation is blank or too long", number)
            return
        spec = build_heatmap(source, output, weights, translator.model.is_demo, pair=translator.model.pair)
        write_figure(spec, path if number == 1 else path.with_stem(f"{path.stem}-{number}"))

    return plot_attention
