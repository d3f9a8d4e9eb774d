"""Filters and encodes training pairs in chunks."""

import logging
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain

lazy from joblib import Parallel, cpu_count, delayed
lazy from rich.console import Console
lazy from rich.progress import track

from nmt_lightning.data.hold_out import is_held_out
from nmt_lightning.data.readers.base import CorpusReader, Pair
from nmt_lightning.data.splits import Sentences
from nmt_lightning.data.text import clean_text
from nmt_lightning.data.tokenizers import MAX_SENTENCE_TOKENS, Tokenizer, WordTokenizer
from nmt_lightning.errors import UserError

CHUNK_PAIRS = 5_000
MIN_PARALLEL_PAIRS = 50_000
MAX_PROCESSES = 16
_LOG_INTERVAL_SECONDS = 15
_TOO_LONG = f"over {MAX_SENTENCE_TOKENS:,} tokens"

logger = logging.getLogger("nmt_lightning")
TextChunk = list[list[str]]  # sources, targets
EncodedChunks = Iterator[tuple[Sentences, Sentences]]


def read_usable_pairs(reader: CorpusReader, drop_counts: Counter[str]) -> Iterator[Pair]:
    """Yield the training pairs that are neither empty nor too long, and count the others by reason."""
    for pair in reader.read_pairs("train"):
        source, target = map(clean_text, pair)
        if not (source and target):
            drop_counts["with an empty or null side"] += 1
        elif max(source.count(" "), target.count(" ")) >= MAX_SENTENCE_TOKENS:
            drop_counts[_TOO_LONG] += 1
        else:
            yield pair


def read_training_pairs(reader: CorpusReader, hold_out: float = 0.0) -> Iterator[Pair]:
    return (pair for pair in read_usable_pairs(reader, Counter()) if not is_held_out(pair, hold_out))


def make_empty_corpus_error(name: str) -> UserError:
    return UserError(f"{name} has no usable training pair: each side needs 1 to {MAX_SENTENCE_TOKENS:,} tokens")


def format_drop_counts(drop_counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in drop_counts.items() if count) or "none"


def encode_pairs(pairs: Iterable[Pair], tokenizers: Sequence[Tokenizer], pair_count: int) -> EncodedChunks:
    source, target = tokenizers
    if isinstance(source, WordTokenizer):
        return convert_tokens_to_ids(tokenize_pairs(pairs, tokenizers, pair_count), tokenizers)
    return ((source.encode(sources), target.encode(targets)) for sources, targets in _make_chunks(pairs))


def tokenize_pairs(pairs: Iterable[Pair], tokenizers: Sequence[Tokenizer], pair_count: int) -> Iterator[TextChunk]:
    """Yield chunks of space-separated tokens. Moses runs in several processes if `pair_count` is large."""
    is_parallel = isinstance(tokenizers[0], WordTokenizer) and pair_count >= MIN_PARALLEL_PAIRS
    empty_tokenizers = [tokenizer.copy_with_counts({}, 0) for tokenizer in tokenizers]  # each job pickles them
    jobs = (delayed(_tokenize_chunk)(chunk, empty_tokenizers) for chunk in _make_chunks(pairs))
    return Parallel(min(cpu_count(), MAX_PROCESSES) if is_parallel else 1, return_as="generator", batch_size=1)(jobs)


def _tokenize_chunk(chunk: TextChunk, tokenizers: Sequence[Tokenizer]) -> TextChunk:
    return [list(map(" ".join, tokenizer.split(lines))) for lines, tokenizer in zip(chunk, tokenizers, strict=True)]


def convert_tokens_to_ids(chunks: Iterable[TextChunk], tokenizers: Sequence[Tokenizer]) -> EncodedChunks:
    source, target = tokenizers
    for sources, targets in chunks:
        yield [source.get_ids(line.split()) for line in sources], [target.get_ids(line.split()) for line in targets]


def drop_long_pairs(chunks: EncodedChunks, drop_counts: Counter[str]) -> EncodedChunks:
    for sources, targets in chunks:
        pairs = [pair for pair in zip(sources, targets, strict=True) if max(map(len, pair)) <= MAX_SENTENCE_TOKENS]
        drop_counts[_TOO_LONG] += len(sources) - len(pairs)
        yield [source for source, _ in pairs], [target for _, target in pairs]


def unzip_pairs(pairs: Sequence[Pair]) -> TextChunk:
    return [[source for source, _ in pairs], [target for _, target in pairs]]


def _make_chunks(pairs: Iterable[Pair]) -> Iterator[TextChunk]:
    return map(unzip_pairs, batched(pairs, CHUNK_PAIRS, strict=False))


def track_pairs(pairs: Iterable[Pair], activity: str) -> Iterator[Pair]:
    return chain.from_iterable(track_chunks(batched(pairs, CHUNK_PAIRS, strict=False), activity))


def track_chunks[T](chunks: Iterable[T], activity: str, pair_count: int | None = None) -> Iterator[T]:
    """Yield `chunks`, with a progress bar on a terminal or else a periodic log line."""
    if sys.stderr.isatty():
        total = pair_count and -(-pair_count // CHUNK_PAIRS)
        yield from track(chunks, activity, total=total, console=Console(stderr=True), transient=True)
        return
    last_log_time = time.monotonic()
    for index, chunk in enumerate(chunks):
        if index and time.monotonic() > last_log_time + _LOG_INTERVAL_SECONDS:
            last_log_time = time.monotonic()
            logger.info(f"{activity}: {index * CHUNK_PAIRS:,}{f' of {pair_count:,}' if pair_count else ''} pairs")
        yield chunk
