"""A corpus that is prepared once into a cache, and memory-mapped from there."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nmt_lightning.data.cache import build_directory_once, compute_cache_key, convert_read_errors, convert_write_errors
from nmt_lightning.data.concatenation import SentenceRange, write_concatenated_split
from nmt_lightning.data.hold_out import MONOLINGUAL_FILE
from nmt_lightning.data.preparation import write_corpus
from nmt_lightning.data.readers.base import EVALUATION_SPLITS, CorpusReader, Pair
from nmt_lightning.data.readers.registry import open_reader
from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.data.splits import Split
from nmt_lightning.data.streaming import read_training_pairs
from nmt_lightning.data.text_copy import prepare_text
from nmt_lightning.data.tokenizers import Tokenizer, load_tokenizer
from nmt_lightning.data.versions import compute_versioned_key
from nmt_lightning.errors import UserError

__all__ = ["Corpus", "CorpusSettings", "Split", "prepare_corpus"]

logger = logging.getLogger("nmt_lightning")


class Corpus:
    """Token ids, tokenizers and text. `splits` has `train`, and `val` and `test` unless they are empty.

    With `concatenate` above 1, `evaluation_directory` is a second cache entry with the joined `val` and `test`. The
    `train` split always has single sentences; the training loader joins them.
    """

    def __init__(
        self, directory: Path, reader: CorpusReader, settings: CorpusSettings, evaluation_directory: Path
    ) -> None:
        self.directory, self.evaluation_directory = directory, evaluation_directory
        self.key = evaluation_directory.name
        self.name, self.is_demo = reader.name, reader.is_demo
        self.pair, self.languages, self.concatenate = settings.pair, settings.languages, settings.concatenate
        self.monolingual = directory / MONOLINGUAL_FILE if settings.hold_out else None  # the held-out pairs' targets
        self._reader, self._hold_out = reader, settings.hold_out
        contents = self._read_json("corpus")
        self.report: list[str] = contents["report"]
        self.splits = {split: Split(self._get_directory(split), split) for split in contents["splits"]}
        self.source_tokenizer = self._load_tokenizer("tokenizer0")
        self.target_tokenizer = self.source_tokenizer if settings.joint else self._load_tokenizer("tokenizer1")

    def get_text(self, split: str) -> tuple[list[str], list[str]]:
        """Return the raw sources and references of `val` or `test`."""
        sources, references = self._read_evaluation_split(split)["text"]
        return sources, references

    def get_sentence_ranges(self, split: str) -> list[SentenceRange] | None:
        """Return the [start, stop) of the original sentences in each line of `val` or `test`, or None if not joined."""
        if self.concatenate == 1:
            return None
        return [(start, stop) for start, stop in self._read_evaluation_split(split)["sentence_ranges"]]

    def get_gold_links(self, split: str) -> list[str] | None:
        """Return a line of 1-based word links for each pair of `val` or `test`: `i-j` sure, `ipj` possible."""
        return self._read_json(split)["links"] if split in self.splits else None

    def get_training_sample(self) -> tuple[list[str], list[str]]:
        """Return the raw text of a seeded uniform sample of at most 200,000 training pairs."""
        sources, targets = self._read_json("train")["text"]
        return sources, targets

    def read_training_pairs(self) -> Iterator[Pair]:
        """Stream the raw text of all training pairs: none is empty, held out or split off, and none is joined."""
        return read_training_pairs(self._reader, self._hold_out)

    def _read_evaluation_split(self, split: str) -> dict[str, Any]:
        if split == "train" or split not in self.splits:
            raise UserError(f"{self.name} has no {split} split to evaluate on")
        return self._read_json(split)

    def _load_tokenizer(self, stem: str) -> Tokenizer:
        state = self._read_json(stem)
        if state["kind"] == "subword":
            state["model"] = (self.directory / f"{stem}.model").read_bytes()
        return load_tokenizer(state)

    def _read_json(self, stem: str) -> dict[str, Any]:
        return json.loads((self._get_directory(stem) / f"{stem}.json").read_bytes())

    def _get_directory(self, stem: str) -> Path:
        return self.evaluation_directory if stem in EVALUATION_SPLITS else self.directory


def prepare_corpus(settings: CorpusSettings, tokenizers: Sequence[Tokenizer] = ()) -> Corpus:
    """Return the corpus for `settings`, building it unless it is cached. Concurrent calls build it once.

    `tokenizers`, for the source and the target, are used instead of training new ones.
    """

    def write_files(partial_directory: Path) -> None:
        logger.info(f"Preparing {reader.name}{' (synthetic)' * reader.is_demo} {settings.pair} in {directory}")
        write_corpus(partial_directory, reader, settings, version, tokenizers)

    with convert_write_errors(settings.cache):
        reader = prepare_text(open_reader(settings), settings)
        key, version = compute_versioned_key(_get_key_parts(reader, settings, tokenizers), reader, settings, tokenizers)
        directory = settings.cache / key
        is_new = build_directory_once(directory, write_files)
    with convert_read_errors(directory):
        corpus = Corpus(directory, reader, replace(settings, concatenate=1), directory)
    if is_new:
        logger.info("\n".join(corpus.report))
    return corpus if settings.concatenate == 1 else _concatenate_corpus(corpus, reader, settings)


def _concatenate_corpus(corpus: Corpus, reader: CorpusReader, settings: CorpusSettings) -> Corpus:
    """Return `corpus` with joined evaluation splits. All values of `concatenate` share its training files."""

    def write_splits(directory: Path) -> None:
        tokenizers = [corpus.source_tokenizer, corpus.target_tokenizer]
        for split in EVALUATION_SPLITS:
            if split in corpus.splits:
                text, gold_lines = corpus.get_text(split), corpus.get_gold_links(split)
                write_concatenated_split(directory, reader, split, text, gold_lines, tokenizers, settings)

    evaluation_directory = settings.cache / compute_cache_key(corpus.key, "concatenate", settings.concatenate)
    with convert_write_errors(settings.cache):
        build_directory_once(evaluation_directory, write_splits)
    with convert_read_errors(evaluation_directory):
        return Corpus(corpus.directory, reader, settings, evaluation_directory)


def _get_key_parts(reader: CorpusReader, settings: CorpusSettings, tokenizers: Sequence[Tokenizer]) -> list[object]:
    split_hyphens = settings.split_hyphens and settings.tokenizer == "word"
    tokenizer_options = [settings.tokenizer, settings.vocab_size, settings.joint, split_hyphens]
    tokenization = [settings.pair, *([tokenizer.state_dict() for tokenizer in tokenizers] or tokenizer_options)]
    return [reader.compute_fingerprint(), tokenization, *([settings.hold_out] if settings.hold_out else [])]
