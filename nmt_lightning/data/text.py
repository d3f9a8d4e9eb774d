"""Unicode normalization and grapheme clusters (UAX #29)."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from itertools import islice

lazy import regex  # type: ignore[import-untyped]

# SentencePiece's symbol for a space, which the other tokenizers use too.
SPACE_SYMBOL = "\u2581"

_CONTROLS = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff]")
# Joiners and direction marks are significant only inside a word.
_JOINERS = "\u200c\u200d\u200e\u200f"
# Every cluster of several code points has one in these ranges, which exclude Latin letters and common punctuation.
_CLUSTER_CANDIDATE = re.compile("[\u0300-\u200f\u20d0-\U0010ffff]")


def clean_text(line: str) -> str:
    """Return the words of `line` separated by single spaces, without control and zero-width characters."""
    if line.isprintable():
        return " ".join(line.split())
    return " ".join(word for word in _CONTROLS.sub("", line).split() if word.strip(_JOINERS))


def normalize_text(line: str) -> str:
    return unicodedata.normalize("NFC", clean_text(line))


def remove_line_feeds(text: str) -> str:
    """Replace each line feed and NUL by a space, so that `text` is one line of a text file."""
    return re.sub("\r?\n|\0", " ", text) if "\n" in text or "\0" in text else text


def split_graphemes(word: str) -> list[str]:
    return regex.findall(r"\X", word) if _CLUSTER_CANDIDATE.search(word) else list(word)


def has_clusters(text: str) -> bool:
    """Return whether `text` has a grapheme cluster of several code points."""
    return not text.isascii() and bool(_CLUSTER_CANDIDATE.search(text)) and len(split_graphemes(text)) < len(text)


def mask_clusters(line: str, get_mask: Callable[[str], str]) -> tuple[str, list[str]]:
    """Replace each cluster of several code points by `get_mask(cluster)`: one character, or the cluster itself.

    Return the masked line, and the original text of each of its characters other than spaces.
    """
    masked_words: list[str] = []
    originals: list[str] = []
    for word in line.split():
        masks = []
        for grapheme in split_graphemes(word):
            masks.append(get_mask(grapheme) if len(grapheme) > 1 else grapheme)
            originals += grapheme if masks[-1] == grapheme else [grapheme]
        masked_words.append("".join(masks))
    return " ".join(masked_words), originals


def unmask_clusters(token_lengths: Iterable[int], originals: list[str]) -> list[str]:
    """Return the original text of consecutive tokens of a masked line, given their character counts."""
    remaining = iter(originals)
    return ["".join(islice(remaining, length)) for length in token_lengths]
