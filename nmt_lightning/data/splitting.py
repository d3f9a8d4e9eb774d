"""Splits validation and test pairs off the training files, by a hash of the pair."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from nmt_lightning.data.readers.base import EVALUATION_SPLITS, Pair
from nmt_lightning.data.splits import SIDES
from nmt_lightning.data.text import normalize_text
from nmt_lightning.data.tokenizers import MAX_SENTENCE_TOKENS
from nmt_lightning.errors import UserError

MAX_DEFAULT_SIZE, DEFAULT_PERCENT = 1000, 5
CANDIDATES_PER_PAIR = 10


def write_pairs(directory: Path, split: str, pairs: Iterable[Pair]) -> None:
    """Write `<split>.source` and `<split>.target`. A lone surrogate, which JSON can encode, becomes `?`."""
    with ExitStack() as stack:
        sources, targets = (
            stack.enter_context((directory / f"{split}.{side}").open("w", -1, "utf-8", "replace", "\n"))
            for side in SIDES
        )
        for source, target in pairs:
            sources.write(f"{source}\n")
            targets.write(f"{target}\n")


def split_off_pairs(directory: Path, requested_sizes: dict[str, int | None]) -> dict[str, int]:
    """Move pairs from `train` to each split in `requested_sizes`, and return their counts. None is the default size.

    Pairs are taken in the order of their hashes. Those whose source and target occur only once come first, so both
    directions of a corpus get the same splits. Any other pair is moved together with all pairs that have its source.
    """
    pair_count = 0

    def hash_pairs() -> Iterator[tuple[bytes, Pair]]:
        nonlocal pair_count
        for _, keys in _read_keys(directory, "train"):
            pair_count += 1
            yield hashlib.blake2b("\n".join(sorted(keys)).encode(), digest_size=8).digest(), keys

    candidate_count = CANDIDATES_PER_PAIR * sum(size or MAX_DEFAULT_SIZE for size in requested_sizes.values())
    candidates = [keys for _, keys in heapq.nsmallest(candidate_count, hash_pairs())]
    default_size = min(MAX_DEFAULT_SIZE, pair_count * DEFAULT_PERCENT // 100)
    sizes = {split: size or default_size for split, size in requested_sizes.items()}
    options = ", ".join(f"--data.{split}_size={size}" for split, size in requested_sizes.items() if size)
    if options and sum(sizes.values()) >= pair_count:
        raise UserError(f"{options} would leave none of the {pair_count:,} usable pairs for training")

    groups = _group_rows(directory, candidates)
    split_by_row: dict[int, str] = {}
    counts = dict.fromkeys(sizes, 0)
    for rows in groups:
        if split := next((split for split, size in sizes.items() if counts[split] + len(rows) <= size), None):
            split_by_row |= dict.fromkeys(rows, split)
            counts[split] += len(rows)
    for split, size in requested_sizes.items():
        if size and not counts[split]:
            raise UserError(f"--data.{split}_size={size}: each available source sentence has more than {size} pairs")
    _move_rows(directory, split_by_row, list(sizes))
    return counts


def _group_rows(directory: Path, candidates: list[Pair]) -> list[list[int]]:
    """Return the training rows of each candidate's source, in order of preference. Evaluation sources are excluded."""
    rows_by_source: dict[str, list[int]] = {source: [] for source, _ in candidates}
    target_counts = Counter({target: 0 for _, target in candidates})
    for split in ("train", *EVALUATION_SPLITS):
        for row, (source, target) in _read_keys(directory, split):
            if target in target_counts:
                target_counts[target] += 1
            if split != "train":
                rows_by_source.pop(source, None)
            elif source in rows_by_source:
                rows_by_source[source].append(row)
    available = [(source, target) for source, target in candidates if source in rows_by_source]
    available.sort(key=lambda keys: len(rows_by_source[keys[0]]) > 1 or target_counts[keys[1]] > 1)
    return [rows_by_source[source] for source in dict.fromkeys(source for source, _ in available)]


def _move_rows(directory: Path, split_by_row: dict[int, str], splits: list[str]) -> None:
    moved_pairs: dict[str, list[Pair]] = {split: [] for split in splits}

    def filter_pairs() -> Iterator[Pair]:
        for row, pair in enumerate(_read_pairs(directory, "train")):
            if row in split_by_row:
                moved_pairs[split_by_row[row]].append(pair)
            else:
                yield pair

    write_pairs(directory, "remaining", filter_pairs())
    for side in SIDES:
        (directory / f"remaining.{side}").replace(directory / f"train.{side}")
    for split, pairs in moved_pairs.items():
        write_pairs(directory, split, pairs)
        (directory / f"{split}.gold").unlink(missing_ok=True)


def _read_keys(directory: Path, split: str) -> Iterator[tuple[int, Pair]]:
    """Yield the row and the normalized, case-folded text of each pair that is usable for evaluation."""
    for row, (source, target) in enumerate(_read_pairs(directory, split)):
        source, target = normalize_text(source).casefold(), normalize_text(target).casefold()
        if 0 < len(source) < MAX_SENTENCE_TOKENS and 0 < len(target) < MAX_SENTENCE_TOKENS:
            yield row, (source, target)


def _read_pairs(directory: Path, split: str) -> Iterator[Pair]:
    paths = [directory / f"{split}.{side}" for side in SIDES]
    if paths[0].exists():
        with ExitStack() as stack:
            sources, targets = (stack.enter_context(path.open(encoding="utf-8", newline="\n")) for path in paths)
            yield from ((source[:-1], target[:-1]) for source, target in zip(sources, targets, strict=True))
