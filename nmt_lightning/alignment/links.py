"""Link files: `source-target` links, one line per sentence pair. Predicted links are 0-based, gold 1-based."""

import re
from collections.abc import Iterable, Iterator, Sequence

from nmt_lightning.errors import UserError
from nmt_lightning.metrics.aer import GoldLinks, Links, check_range
from nmt_lightning.metrics.base import require_equal_counts

SURE_SEPARATOR = "-"
LINK_PATTERN = re.compile(r"([0-9]{1,9})(-)([0-9]{1,9})")
GOLD_LINK_PATTERN = re.compile(r"([0-9]{1,9})([-p?])([0-9]{1,9})")


def parse_links(lines: Iterable[str], name: str) -> list[set[tuple[int, int]]]:
    """Parse predicted 0-based `i-j` links. `name` is the file name for error messages."""
    return [
        {
            (source, target)
            for source, _, target in _parse_line(line, LINK_PATTERN, f"{name}:{line_number}", "0-based i-j")
        }
        for line_number, line in enumerate(lines, 1)
    ]


def parse_gold(lines: Iterable[str], name: str) -> list[GoldLinks]:
    """Parse 1-based gold links (`i-j` sure, `ipj` or `i?j` possible) and return them 0-based."""
    gold = []
    for line_number, line in enumerate(lines, 1):
        location = f"{name}:{line_number}"
        sure: set[tuple[int, int]] = set()
        possible: set[tuple[int, int]] = set()
        links = _parse_line(line, GOLD_LINK_PATTERN, location, "i-j if sure, ipj or i?j if possible")
        for source, separator, target in links:
            if 0 in (source, target):
                raise UserError(f"{location}: link {source}{separator}{target} has a 0, but gold links are 1-based")
            (sure if separator == SURE_SEPARATOR else possible).add((source - 1, target - 1))
        gold.append(GoldLinks(sure, possible))
    return gold


def _parse_line(
    line: str, pattern: re.Pattern[str], location: str, expected_format: str
) -> Iterator[tuple[int, str, int]]:
    for text in line.split():
        if not (match := pattern.fullmatch(text)):
            raise UserError(f"{location}: {text[:40]!r} is not a link ({expected_format})")
        yield int(match[1]), match[2], int(match[3])


def format_links(links: Iterable[tuple[int, int]]) -> str:
    return " ".join(f"{source}-{target}" for source, target in sorted(links))


def check_links(links: Sequence[Links | GoldLinks], sources: Sequence[str], targets: Sequence[str], name: str) -> None:
    """Raise `UserError` if a predicted or gold link of the file `name` is outside its sentence pair."""
    require_equal_counts(links=links, sources=sources, targets=targets)
    for index, line in enumerate(links):
        pairs, base = (line.possible, 1) if isinstance(line, GoldLinks) else (line, 0)
        check_range(pairs, len(sources[index].split()), len(targets[index].split()), f"{name}:{index + 1}", base)
