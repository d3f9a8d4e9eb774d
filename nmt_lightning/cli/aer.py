"""`nmt aer`: scores word links against gold links."""

import json
import logging
from collections.abc import Sequence

from nmt_lightning.alignment.links import check_links, parse_gold, parse_links
from nmt_lightning.cli import Parser
from nmt_lightning.errors import UserError
from nmt_lightning.files import STANDARD_STREAM, get_display_name, read_parallel
from nmt_lightning.languages import parse_optional_pair, split_words
from nmt_lightning.metrics.aer import GoldLinks, Links, aer, aer_counts, precision, recall

logger = logging.getLogger(__name__)

MIN_AER_REDUCTION = 10  # by which another reading of the links must lower AER to be reported


def main(arguments: list[str]) -> None:
    parser = Parser("aer")
    add = parser.add_argument
    add(
        "links", nargs="?", default=STANDARD_STREAM, metavar="LINKS", help="0-based i-j links (default: standard input)"
    )
    add("--gold", required=True, metavar="F", help="1-based links: i-j sure, ipj or i?j possible")
    add("--src", metavar="F", help="source sentences; with --tgt, a link out of range is an error")
    add("--tgt", metavar="F", help="target sentences")
    add("--pair", metavar="SRC-TGT", help="their languages, if links index the characters of a script without spaces")
    add("--json", action="store_true", help="print JSON")
    options = parser.parse_args(arguments)
    languages = parse_optional_pair(options.pair)
    sentence_files = [path for path in (options.src, options.tgt) if path is not None]
    if len(sentence_files) == 1:
        parser.error("--src and --tgt must be given together")

    link_lines, gold_lines, *texts = read_parallel(options.links, options.gold, *sentence_files)
    links_name, gold_name = get_display_name(options.links), get_display_name(options.gold)
    links, gold = parse_links(link_lines, links_name), parse_gold(gold_lines, gold_name)
    if not any(line.sure for line in gold):
        raise UserError(f"{gold_name} has no sure links (i-j) to score against")
    if texts:
        sources, targets = (
            [" ".join(split_words(line, language)) for line in lines]
            for lines, language in zip(texts, languages, strict=True)
        )
        check_links(gold, sources, targets, gold_name)
        check_links(links, sources, targets, links_name)
    check_link_convention(links, gold, links_name)

    counts = aer_counts(links, gold)
    scores = {"aer": aer(counts), "precision": precision(counts), "recall": recall(counts), "sentences": len(gold)}
    text = "AER {aer:.2f}  precision {precision:.2f}  recall {recall:.2f}  sentences {sentences}"
    print(json.dumps(scores, indent=2) if options.json else text.format(**scores))


def check_link_convention(links: Sequence[Links], gold: Sequence[GoldLinks], filename: str) -> None:
    """Raise `UserError` if `links` are evidently 1-based, and warn if they seem to be target-source."""
    score = aer(aer_counts(links, gold))
    source_base, target_base = (int(all(link[side] for line in links for link in line)) for side in (0, 1))
    shifted = [{(source - source_base, target - target_base) for source, target in line} for line in links]
    if (shifted_score := aer(aer_counts(shifted, gold))) < score - MIN_AER_REDUCTION:
        sides = " or ".join(["source"] * source_base + ["target"] * target_base)
        raise UserError(
            f"{filename} is 1-based: no {sides} index is 0, and subtracting 1 lowers AER from {score:.2f} to "
            f"{shifted_score:.2f}; links must be 0-based, and only --gold is 1-based"
        )
    swapped = [{(target, source) for source, target in line} for line in shifted]
    if (swapped_score := aer(aer_counts(swapped, gold))) < score - MIN_AER_REDUCTION:
        logger.warning(
            "%s seems to be target-source: as 0-based source-target links it has AER %.2f", filename, swapped_score
        )
