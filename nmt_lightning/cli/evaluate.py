"""`nmt evaluate`: scores any system's output files against references."""

import argparse
import json
import logging
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nmt_lightning.cli import Parser
from nmt_lightning.errors import UserError
from nmt_lightning.files import STANDARD_STREAM, get_display_name, read_lines
from nmt_lightning.languages import get_language_code, is_unsegmented, parse_optional_pair
from nmt_lightning.metrics.bleu import Bleu
from nmt_lightning.metrics.clusters import assign_clusters, parse_ranges
from nmt_lightning.metrics.length_buckets import LAST, WIDTH
from nmt_lightning.metrics.registry import BUILTIN_METRICS, Measure, get_measure, get_measure_key, resolve_metric
from nmt_lightning.metrics.scorer import Scorer
from nmt_lightning.metrics.segments import Stream, check_parallel, read_streams
from nmt_lightning.metrics.summary import DEFAULT_METRICS, summarize_systems
from nmt_lightning.metrics.ter import Ter
from nmt_lightning.metrics.text_checks import warn_of_artifacts
lazy from nmt_lightning.data.tokenizers import moses_tokenize

logger = logging.getLogger(__name__)

TOKENIZERS = ("13a", "intl", "zh", "ja-mecab", "ko-mecab", "char", "none")  # sacreBLEU's others download a model
#: The columns without --metrics.
SYSTEM_COLUMNS = ("bleu", "chrf", "length_ratio", "repetition")
BUCKET_COLUMNS = ("bleu", "output_length", "length_ratio", "repetition")
NUMBER_FORMATS = {"chrf": ".2f", "repetition": ".2f"}  # one digit more than a comparison's table has


def parse_options(arguments: list[str]) -> argparse.Namespace:
    parser = Parser("evaluate")
    add = parser.add_argument
    add("hypotheses", nargs="*", metavar="HYP", help="a system's output, a sentence a line (default: standard input)")
    add("--ref", action="append", required=True, metavar="F", help="a reference; repeat the option for more")
    add("--src", metavar="F", help="the source, to bucket by its length (default: by the first reference's)")
    add("--pair", metavar="SRC-TGT", help="the languages, which select BLEU's tokenizer and the unit of length")
    names = ", ".join(BUILTIN_METRICS).replace("_", "-")
    add("--metrics", metavar="A,B", help=f"of {names}, or class paths (default: bleu, chrf, lengths and repetition)")
    add("--ranges", metavar="F", help="a run's test.ranges, for intervals on a test set of joined sentences")
    add("--bucket-width", type=int, metavar="LENGTH", help=f"width of the length buckets (default: {WIDTH})")
    add("--last-bucket", type=int, metavar="LENGTH", help=f"minimum length of the last bucket (default: {LAST})")
    add("--bucket-size", type=int, metavar="SENTENCES", help="buckets of equal count instead of equal width")
    add_exclusive = parser.add_mutually_exclusive_group().add_argument
    add_exclusive("--tokenize", choices=TOKENIZERS, help="BLEU's tokenizer (default: the target language's, or 13a)")
    add_exclusive(
        "--moses", metavar="LANGUAGE", help="tokenize by Moses's rules for that language, as older papers did"
    )
    add("--lowercase", action="store_true", help="ignore case")
    add("--json", action="store_true", help="print JSON")
    options = parser.parse_intermixed_args(arguments)

    buckets = {"width": options.bucket_width, "last": options.last_bucket, "size": options.bucket_size}
    options.buckets = {name: value for name, value in buckets.items() if value is not None}
    if "size" in options.buckets and len(options.buckets) > 1:
        parser.error("--bucket-size replaces --bucket-width and --last-bucket")
    options.hypotheses = options.hypotheses or [STANDARD_STREAM]
    if [*options.hypotheses, *options.ref, options.src, options.ranges].count(STANDARD_STREAM) > 1:
        parser.error("only one of the files can be standard input")
    if options.moses is not None:
        if not (language_code := get_language_code(options.moses)):
            parser.error(f"--moses {options.moses!r} is not a language tag such as de, deu or pt-BR")
        options.moses, options.tokenize = language_code, "none"
    requested_names = [] if options.metrics is None else options.metrics.split(",")
    options.metrics = list(dict.fromkeys(get_measure_key(name.strip()) for name in requested_names))
    parse_optional_pair(options.pair)  # invalid options fail before standard input is read
    metric_classes = [resolve_metric(key) for key in options.metrics or DEFAULT_METRICS]
    options.uses_words = any(issubclass(metric_class, Bleu | Ter) for metric_class in metric_classes)
    return options


def main(arguments: list[str]) -> None:
    options = parse_options(arguments)
    references = [stream for path in options.ref for stream in read_streams(path, "reference")]
    outputs = [stream for path in options.hypotheses for stream in read_streams(path, "hypothesis")]
    sources = [] if options.src is None else read_streams(options.src, "source")
    ranges = [Stream(get_display_name(path), list(read_lines(path))) for path in [options.ranges] if path is not None]
    check_parallel([*references, *outputs, *sources, *ranges])
    check_texts(references, outputs, sources, options)

    scorer = Scorer(
        [preprocess_lines(stream.lines, options.lowercase, options.moses) for stream in references],
        sources[0].lines if sources else None,
        pair=options.pair,
        tokenize=options.tokenize,
        clusters=assign_clusters(parse_ranges(ranges[0].lines, ranges[0].name)) if ranges else None,
        **options.buckets,
    )
    hypotheses = [preprocess_lines(stream.lines, options.lowercase, options.moses) for stream in outputs]
    summaries = summarize_systems(scorer, hypotheses, options.metrics, () if options.metrics else DEFAULT_METRICS)
    names = get_system_names([stream.name for stream in outputs])
    systems = [{"name": name, **summary} for name, summary in zip(names, summaries, strict=True)]
    for system in systems:
        for key in (key for key in system if key.endswith("signature")):
            system[key] = system[key].replace("case:mixed", "case:lc") if options.lowercase else system[key]
            system[key] += f"|moses:{options.moses}" if options.moses else ""
    if options.json:
        print(json.dumps({"systems": systems}, indent=2))
    else:
        print_scores(systems, options.metrics or SYSTEM_COLUMNS, options.metrics or BUCKET_COLUMNS)


def check_texts(
    references: list[Stream], outputs: list[Stream], sources: list[Stream], options: argparse.Namespace
) -> None:
    """Raise `UserError` for text on which the scores would be meaningless, and warn of text that distorts them."""
    for stream in references:
        if not any(line.strip() for line in stream.lines):
            raise UserError(f"{stream.name} has no sentences to score against")
        if options.uses_words and not options.pair and not options.tokenize and is_unsegmented(stream.lines):
            raise UserError(
                f"{stream.name} has no spaces between words, so BLEU and TER need its language; "
                "pass --pair, as in --pair en-zh or --pair en-ja, or for BLEU --tokenize char"
            )
    bucketed = (sources or references)[0]
    if not options.pair and is_unsegmented(bucketed.lines):
        logger.warning("%s has no spaces between words; pass --pair to bucket by characters", bucketed.name)
    for stream in {stream.name: stream for stream in [*outputs, *references]}.values():
        warn_of_artifacts(stream.name, stream.lines, expect_tokenized=options.tokenize == "none")


def preprocess_lines(lines: list[str], lowercase: bool, moses_language: str | None) -> list[str]:
    """Lowercasing precedes tokenization, as in Multi30k's preparation."""
    lines = [unicodedata.normalize("NFC", line.lower() if lowercase else line) for line in lines]
    return [" ".join(tokens) for tokens in moses_tokenize(lines, moses_language)] if moses_language else lines


def get_system_names(paths: list[str]) -> list[str]:
    """Return the shortest suffix of each path that distinguishes it. A repeated path gets a number."""
    split_paths = [Path(get_display_name(path)).parts for path in paths]
    names = []
    for index, parts in enumerate(split_paths):
        depth = 1
        while any(other != parts and other[-depth:] == parts[-depth:] for other in split_paths):
            depth += 1
        repeat_count = split_paths[:index].count(parts)
        names.append(f"{Path(*parts[-depth:])}{f' ({repeat_count + 1})' if repeat_count else ''}")
    return names


def print_scores(systems: list[dict[str, Any]], system_columns: Sequence[str], bucket_columns: Sequence[str]) -> None:
    first, *others = systems
    print_table(
        f"Sentences: {first['sentences']}. In brackets: 95% bootstrap intervals.",
        ["System", *(get_measure(key).heading for key in system_columns)],
        [[system["name"], *(format_cell(system, key) for key in system_columns)] for system in systems],
    )
    if others:
        print_table(
            f"Paired bootstrap against {first['name']}. It compares these outputs and leaves out training variance.",
            ["System", "Metric", "Difference", "p"],
            [
                [system["name"], *format_comparison(comparison, key)]
                for system in others
                for key, comparison in system["against_first"].items()
            ],
        )
    for system in systems:
        print_table(
            f"{system['name']} by {system['bucketed_by']} length",
            [system["length_unit"].capitalize(), "Sentences", *(get_measure(key).heading for key in bucket_columns)],
            [
                [bucket["label"], str(bucket["sentences"]), *(format_cell(bucket, key) for key in bucket_columns)]
                for bucket in system["by_length"]
            ],
        )
    for key in system_columns:
        if signature := first.get("signature" if key == "bleu" else f"{key}_signature"):
            print(f"{get_measure(key).heading}: {signature}")


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    """Print aligned plain text, which is never truncated to the width of the terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    print(title)
    for name, *cells in [header, ["-" * width for width in widths], *rows]:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True), sep="  ")
    print()


def get_printed_measure(key: str) -> Measure:
    measure = get_measure(key)
    return measure._replace(number_format=NUMBER_FORMATS.get(key, measure.number_format))


def format_cell(scores: dict[str, Any], key: str) -> str:
    measure, bounds = get_printed_measure(key), (scores.get(f"{key}_low"), scores.get(f"{key}_high"))
    return measure.format_score(scores[key]) + measure.format_interval(*bounds)


def format_comparison(comparison: dict[str, Any], key: str) -> list[str]:
    measure = get_printed_measure(key).to_signed()._replace(interval_format=None)
    interval = measure.format_interval(comparison["low"], comparison["high"])
    return [measure.heading, measure.format_score(comparison["difference"]) + interval, f"{comparison['p_value']:.3f}"]
