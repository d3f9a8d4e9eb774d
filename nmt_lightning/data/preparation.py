"""Writes the files of a prepared corpus, streaming the training text."""

import json
import logging
import pickle
import random
import re
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from nmt_lightning.data.hold_out import MONOLINGUAL_FILE, is_held_out
from nmt_lightning.data.readers.base import CorpusReader, Pair
from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.data.splits import Sentences, write_split
from nmt_lightning.data.streaming import (
    EncodedChunks,
    TextChunk,
    convert_tokens_to_ids,
    drop_long_pairs,
    encode_pairs,
    format_drop_counts,
    make_empty_corpus_error,
    read_training_pairs,
    read_usable_pairs,
    tokenize_pairs,
    track_chunks,
    track_pairs,
    unzip_pairs,
)
from nmt_lightning.data.text import clean_text
from nmt_lightning.data.tokenizers import MAX_SENTENCE_TOKENS, SubwordTokenizer, Tokenizer
from nmt_lightning.data.versions import make_empty_tokenizers
from nmt_lightning.errors import UserError
from nmt_lightning.files import write_lines, write_text

SAMPLE_PAIRS = 200_000
MIN_PRETOKENIZED_FRACTION = 0.01
# Moses's escapes, split hyphens, subword-nmt's and SentencePiece's marks, and Penn Treebank brackets.
_PRETOKENIZED_MARK = re.compile(r"&(apos|quot|#91|#93|#124);|@-@|##AT##|@@ |\u2581|-[LR]RB-")

logger = logging.getLogger("nmt_lightning")


@dataclass
class _TrainingStatistics:
    pair_count: int = 0
    held_out_count: int = 0
    sample: list[Pair] = field(default_factory=list)
    drop_counts: Counter[str] = field(default_factory=Counter)
    shared_sources: set[str] = field(default_factory=set)  # those that also occur in val or test


def write_corpus(
    directory: Path, reader: CorpusReader, settings: CorpusSettings, version: int, pretrained: Sequence[Tokenizer] = ()
) -> None:
    """Write the files that `Corpus` reads, with the `pretrained` tokenizers or else new ones of `version`."""
    evaluation = {split: list(reader.read_pairs(split)) for split in reader.splits if split != "train"}
    evaluation = {split: pairs for split, pairs in evaluation.items() if pairs}
    for split, pairs in evaluation.items():
        _write_json(directory / f"{split}.json", {"text": unzip_pairs(pairs), "links": reader.get_gold_links(split)})
    evaluation_sources = {clean_text(source) for pairs in evaluation.values() for source, _ in pairs}
    statistics = _compute_statistics(reader, settings.hold_out, evaluation_sources)
    if not (pair_count := statistics.pair_count):
        qualifier = f", less --data.hold_out={settings.hold_out}," if statistics.held_out_count else ""
        raise make_empty_corpus_error(f"{settings.location}{qualifier}")
    if settings.hold_out:
        held_out_pairs = (pair for pair in read_training_pairs(reader) if is_held_out(pair, settings.hold_out))
        write_lines(directory / MONOLINGUAL_FILE, (target for _, target in held_out_pairs))
    _write_json(directory / "train.json", {"text": unzip_pairs(statistics.sample), "links": None})
    if settings.tokenizer == "word":
        _warn_if_pretokenized(statistics.sample, reader.name)

    training_pairs = read_training_pairs(reader, settings.hold_out)
    with tempfile.TemporaryFile(dir=directory) as spool:
        if pretrained or settings.tokenizer in ("bpe", "unigram"):
            tokenizers = pretrained or _train_subword_tokenizers(statistics.sample, settings, version)
            tokenizers = [tokenizer.copy_for_version(version) for tokenizer in tokenizers]
            chunks = encode_pairs(training_pairs, tokenizers, pair_count)
        else:
            tokenizers, chunks = _count_and_encode_tokens(training_pairs, pair_count, settings, version, spool)
        for split, pairs in evaluation.items():
            get_location = partial(reader.get_location, split)
            write_split(directory, split, [encode_evaluation_split(unzip_pairs(pairs), tokenizers, get_location)])
        chunks = drop_long_pairs(track_chunks(chunks, "Encoding", pair_count), statistics.drop_counts)
        training_count = len(write_split(directory, "train", chunks))

    report = list(_format_report(training_count, statistics, evaluation, tokenizers, settings, version))
    _write_json(directory / "corpus.json", {"splits": ["train", *evaluation], "report": report})
    for index, tokenizer in enumerate(tokenizers[: 1 if settings.joint else 2]):
        state = tokenizer.state_dict()
        if "model" in state:
            (directory / f"tokenizer{index}.model").write_bytes(state.pop("model"))
        _write_json(directory / f"tokenizer{index}.json", state)


def _compute_statistics(reader: CorpusReader, hold_out: float, evaluation_sources: set[str]) -> _TrainingStatistics:
    statistics, generator = _TrainingStatistics(), random.Random(0)
    for pair in track_pairs(read_usable_pairs(reader, statistics.drop_counts), "Sampling"):
        if is_held_out(pair, hold_out):
            statistics.held_out_count += 1
            continue
        statistics.pair_count += 1
        if statistics.pair_count <= SAMPLE_PAIRS:
            statistics.sample.append(pair)
        elif (slot := generator.randrange(statistics.pair_count)) < SAMPLE_PAIRS:  # reservoir sampling
            statistics.sample[slot] = pair
        if (source := clean_text(pair[0])) in evaluation_sources:
            statistics.shared_sources.add(source)
    return statistics


def _warn_if_pretokenized(sample: list[Pair], name: str) -> None:
    marks = [match[0].strip() for pair in sample if (match := _PRETOKENIZED_MARK.search(" ".join(pair)))]
    if len(marks) >= MIN_PRETOKENIZED_FRACTION * len(sample):
        logger.warning(
            f"{name} appears to be tokenized already: {len(marks):,} of {len(sample):,} sampled pairs have marks such "
            f"as {marks[0]}, which --data.tokenizer=word splits; use --data.tokenizer=whitespace"
        )


def _train_subword_tokenizers(sample: list[Pair], settings: CorpusSettings, version: int) -> list[Tokenizer]:
    def train_tokenizer(lines: Iterable[str], language: str) -> Tokenizer:
        return SubwordTokenizer.train(lines, language, settings.vocab_size, settings.tokenizer, version)

    logger.info(f"Learning {settings.tokenizer} subwords from {len(sample):,} pairs")
    if settings.joint:
        return [train_tokenizer(chain.from_iterable(sample), settings.languages[1])] * 2
    return list(map(train_tokenizer, unzip_pairs(sample), settings.languages, strict=True))


def _count_and_encode_tokens(
    pairs: Iterable[Pair], pair_count: int, settings: CorpusSettings, version: int, spool: IO[bytes]
) -> tuple[list[Tokenizer], EncodedChunks]:
    """Build vocabularies from the token counts of all `pairs`, which are tokenized once and stored in `spool`."""
    tokenizers = make_empty_tokenizers(settings, version)
    side_counts: list[Counter[str]] = [Counter()] * 2 if settings.joint else [Counter(), Counter()]
    chunk_count = 0
    for chunk in track_chunks(tokenize_pairs(pairs, tokenizers, pair_count), "Tokenizing", pair_count):
        for lines, counts in zip(chunk, side_counts, strict=True):
            counts.update(" ".join(lines).split())
        pickle.dump(chunk, spool)
        chunk_count += 1
    tokenizers = [tokenizers[side].copy_with_counts(side_counts[side], settings.vocab_size) for side in (0, 1)]
    spool.seek(0)
    return tokenizers, convert_tokens_to_ids((pickle.load(spool) for _ in range(chunk_count)), tokenizers)


def encode_evaluation_split(
    text: TextChunk, tokenizers: Sequence[Tokenizer], get_location: Callable[[int, int], str]
) -> tuple[Sentences, Sentences]:
    """Encode `text`. `get_location(side, line_number)` describes a line that exceeds `MAX_SENTENCE_TOKENS`."""
    sources, targets = (tokenizer.encode(lines) for tokenizer, lines in zip(tokenizers, text, strict=True))
    for side, sentences in enumerate((sources, targets)):
        for line_number, token_ids in enumerate(sentences, 1):
            if len(token_ids) > MAX_SENTENCE_TOKENS:
                raise UserError(
                    f"{get_location(side, line_number)}: {len(token_ids):,} tokens, "
                    f"and the limit for a sentence is {MAX_SENTENCE_TOKENS:,}"
                )
    return sources, targets


def _format_report(
    training_count: int,
    statistics: _TrainingStatistics,
    evaluation: dict[str, list[Pair]],
    tokenizers: Sequence[Tokenizer],
    settings: CorpusSettings,
    version: int,
) -> Iterator[str]:
    sample = statistics.sample
    held_out = f"; held out {statistics.held_out_count:,} as monolingual text" if settings.hold_out else ""
    yield f"train: {training_count:,} pairs; dropped {format_drop_counts(statistics.drop_counts)}{held_out}"
    for language, text in zip(settings.languages, sample[len(sample) // 2], strict=True):
        yield f"  {language}: {clean_text(text)[:200]}"
    target_size = "joint" if settings.joint else f"and {len(tokenizers[1]):,}"
    yield f"vocabulary: {len(tokenizers[0]):,} {target_size} ({settings.tokenizer})"
    if version > 1 and (count := sum(not unicodedata.is_normalized("NFC", " ".join(pair)) for pair in sample)):
        yield f"{count:,} of {len(sample):,} sampled pairs are not in Unicode NFC; the model reads them normalized"
    earlier_sources = {"train": statistics.shared_sources}
    for split, pairs in evaluation.items():
        sources = [text for source, _ in pairs if (text := clean_text(source))]
        overlaps = [
            f"{sum(source in seen for source in sources):,} in {name}" for name, seen in earlier_sources.items()
        ]
        yield f"{split}: {len(pairs):,} pairs; source sentences that recur: {', '.join(overlaps)}"
        earlier_sources[split] = set(sources)


def _write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False))
