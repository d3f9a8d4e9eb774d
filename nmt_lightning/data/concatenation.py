"""Validation and test splits with the same sentences at every group size from 1 to `--data.concatenate`."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from nmt_lightning.alignment.links import check_links, parse_gold
from nmt_lightning.data.preparation import encode_evaluation_split
from nmt_lightning.data.readers.base import CorpusReader
from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.data.splits import write_split
from nmt_lightning.data.tokenizers import Tokenizer
from nmt_lightning.files import write_text
from nmt_lightning.languages import split_words
from nmt_lightning.metrics.aer import GoldLinks

SentenceRange = tuple[int, int]  # [start, stop) in the original split


def get_sentence_ranges(sentence_count: int, max_size: int) -> list[SentenceRange]:
    """Return the consecutive groups of each size from 1 to `max_size`. The last group of a size may be shorter."""
    return [
        (start, min(start + size, sentence_count))
        for size in range(1, max_size + 1)
        for start in range(0, sentence_count, size)
    ]


def write_concatenated_split(
    directory: Path,
    reader: CorpusReader,
    split: str,
    text: tuple[list[str], list[str]],
    gold_lines: list[str] | None,
    tokenizers: Sequence[Tokenizer],
    settings: CorpusSettings,
) -> None:
    """Write the joined `text` and `gold_lines` of `split` to `directory`, in the format of a prepared corpus."""
    max_size = settings.concatenate
    ranges = get_sentence_ranges(len(text[0]), max_size)
    joined_text = [[" ".join(lines[start:stop]) for start, stop in ranges] for lines in text]

    def get_location(side: int, line_number: int) -> str:
        start, stop = ranges[line_number - 1]
        location = reader.get_location(split, side, start + 1)
        return f"{location} (sentences {start + 1} to {stop}, joined by --data.concatenate={max_size})"

    write_split(directory, split, [encode_evaluation_split(joined_text, tokenizers, get_location)])
    joined_gold_lines = None
    if gold_lines is not None:
        sources, targets = (
            [" ".join(split_words(line, language)) for line in lines]
            for lines, language in zip(text, settings.languages, strict=True)
        )
        gold = parse_gold(gold_lines, f"{split}.gold")
        check_links(gold, sources, targets, f"{split}.gold")  # an index out of range would point into the next sentence
        joined_gold_lines = [
            " ".join(_offset_links(gold[start:stop], sources[start:stop], targets[start:stop]))
            for start, stop in ranges
        ]
    contents = {"text": joined_text, "links": joined_gold_lines, "sentence_ranges": ranges}
    write_text(directory / f"{split}.json", json.dumps(contents, ensure_ascii=False))


def _offset_links(gold: list[GoldLinks], sources: list[str], targets: list[str]) -> Iterator[str]:
    """Yield the 1-based links of consecutive sentence pairs, with word indices in the joined lines."""
    source_offset = target_offset = 1
    for links, source, target in zip(gold, sources, targets, strict=True):
        for source_index, target_index in sorted({*links.sure, *links.possible}):
            separator = "-" if (source_index, target_index) in links.sure else "p"
            yield f"{source_offset + source_index}{separator}{target_offset + target_index}"
        source_offset += len(source.split())
        target_offset += len(target.split())
