"""Synthetic training pairs, such as back-translations, encoded once by the tokenizers of a corpus."""

import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

from nmt_lightning.data.cache import build_directory_once, convert_read_errors, convert_write_errors
from nmt_lightning.data.corpus import Corpus
from nmt_lightning.data.readers.directory import DirectoryReader
from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.data.splits import Split, write_split
from nmt_lightning.data.streaming import (
    drop_long_pairs,
    encode_pairs,
    format_drop_counts,
    make_empty_corpus_error,
    read_training_pairs,
    read_usable_pairs,
    track_chunks,
    track_pairs,
)
from nmt_lightning.data.versions import compute_versioned_key
from nmt_lightning.errors import UserError

logger = logging.getLogger("nmt_lightning")


def prepare_synthetic(location: str, corpus: Corpus, settings: CorpusSettings) -> Split:
    """Return the training pairs in the directory `location`. `directory.name` is a key of their text and `corpus`."""

    def write_files(partial_directory: Path) -> None:
        logger.info("Preparing the pairs of --data.synthetic=%s in %s", location, directory)
        drop_counts: Counter[str] = Counter()
        pair_count = sum(1 for _ in track_pairs(read_usable_pairs(reader, drop_counts), "Reading"))
        encoders = [tokenizer.copy_for_version(version) for tokenizer in tokenizers]
        chunks = track_chunks(encode_pairs(read_training_pairs(reader), encoders, pair_count), "Encoding", pair_count)
        if not (split := write_split(partial_directory, "train", drop_long_pairs(chunks, drop_counts))):
            raise make_empty_corpus_error(location)
        logger.info(f"--data.synthetic: {len(split):,} pairs; dropped {format_drop_counts(drop_counts)}")

    if not Path(location).expanduser().is_dir():
        expected = " and ".join(f"train.{language}" for language in settings.languages)
        raise UserError(f"--data.synthetic={location} is not a directory with {expected}")
    settings = replace(settings, source=location, columns=None, swap_columns=False, hold_out=0.0)
    tokenizers = [corpus.source_tokenizer, corpus.target_tokenizer]
    with convert_write_errors(settings.cache):
        reader = DirectoryReader(settings, ["train"])
        key_parts = [reader.compute_fingerprint(), corpus.directory.name]
        key, version = compute_versioned_key(key_parts, reader, settings, tokenizers)
        directory = settings.cache / key
        build_directory_once(directory, write_files)
    with convert_read_errors(directory):
        return Split(directory, "train")
