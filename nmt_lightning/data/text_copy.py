"""A reader's pairs as plain text in the cache, so that equal pairs have equal keys and splits in every format."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from nmt_lightning.data.cache import build_directory_once, compute_cache_key
from nmt_lightning.data.readers.base import EVALUATION_SPLITS, SPLIT_NAMES, CorpusReader, Pair
from nmt_lightning.data.readers.directory import DirectoryReader
from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.data.splits import SIDES
from nmt_lightning.data.splitting import split_off_pairs, write_pairs
from nmt_lightning.data.streaming import track_pairs
from nmt_lightning.data.text import remove_line_feeds
from nmt_lightning.errors import UserError
from nmt_lightning.files import write_lines

logger = logging.getLogger("nmt_lightning")

# Part of the cache key: increment it when a built-in reader or the splitting would give other text for the same input.
COPY_VERSION = 1


class TextCopyReader(DirectoryReader):
    def __init__(self, directory: Path, original: CorpusReader, settings: CorpusSettings) -> None:
        super().__init__(replace(settings, source=str(directory), pair="-".join(SIDES)))
        self.name, self.is_demo, self._original = original.name, original.is_demo, original

    def get_location(self, split: str, side: int, number: int) -> str:
        get_location = self._original.get_location if split in self._original.splits else super().get_location
        return get_location(split, side, number)


def prepare_text(reader: CorpusReader, settings: CorpusSettings) -> CorpusReader:
    """Return a reader of the final splits: `reader` if it is read in place and needs no splitting, or else its copy."""
    if "train" not in reader.splits or not set(reader.splits) <= set(SPLIT_NAMES):
        raise UserError(
            f"{type(reader).__name__}.splits={reader.splits!r}: expected train, and optionally val and test"
        )
    # An external reader's pairs depend on code that no fingerprint covers, so they are hashed on every start.
    is_builtin = type(reader).__module__.startswith("nmt_lightning.")
    is_read_in_place = is_builtin and reader.is_read_in_place
    sizes = {"test": settings.test_size, "val": settings.val_size}
    if is_read_in_place and not (sizes := _select_missing_splits(reader, sizes)):
        return reader

    def write_files(directory: Path) -> None:
        for split in reader.splits:
            write_pairs(directory, split, track_pairs(_read_clean_pairs(reader, split), "Reading"))
            if split != "train" and (gold_lines := reader.get_gold_links(split)) is not None:
                write_lines(directory / f"{split}.gold", gold_lines)
        if missing_sizes := _select_missing_splits(TextCopyReader(directory, reader, settings), sizes):
            counts = split_off_pairs(directory, missing_sizes)
            logger.info(
                f"{reader.name} has no {' or '.join(counts)} split: split off "
                f"{' and '.join(f'{count:,} {split}' for split, count in counts.items())} pairs by a hash of the pair "
                f"({', '.join(f'--data.{split}_size' for split in counts)})"
            )

    fingerprint = reader.compute_fingerprint() if is_builtin else CorpusReader.compute_fingerprint(reader)
    options = [settings.pair, settings.columns, settings.swap_columns, sizes]
    directory = settings.cache / f"text-{compute_cache_key(COPY_VERSION, type(reader).__name__, fingerprint, options)}"
    build_directory_once(directory, write_files)
    text_copy = TextCopyReader(directory, reader, settings)
    return reader if is_read_in_place and _select_missing_splits(text_copy, sizes) == sizes else text_copy


def _select_missing_splits(reader: CorpusReader, sizes: dict[str, int | None]) -> dict[str, int | None]:
    """Return the nonzero `sizes` of the splits in which `reader` has no pair."""
    present = [split for split in EVALUATION_SPLITS if split in reader.splits and any(reader.read_pairs(split))]
    return {split: size for split, size in sizes.items() if size != 0 and split not in present}


def _read_clean_pairs(reader: CorpusReader, split: str) -> Iterator[Pair]:
    """Yield each pair as two stripped lines, without the blank pairs of `train`."""
    for number, pair in enumerate(reader.read_pairs(split), 1):
        match pair:
            case (str(source), str(target)):
                source, target = remove_line_feeds(source).strip(), remove_line_feeds(target).strip()
            case _:
                raise UserError(f"{reader.get_location(split, 0, number)}: expected two strings, not {pair!r:.60}")
        if source or target or split != "train":
            yield source, target
