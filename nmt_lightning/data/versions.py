"""Selects the tokenizer version of a corpus, which is part of its key.

Stored runs are identified by their corpus's key, so a corpus has version 2 only if version 1 would tokenize it
differently.
"""

import unicodedata
from collections.abc import Sequence

from nmt_lightning.data import moses
from nmt_lightning.data.cache import compute_cache_key, compute_json_once
from nmt_lightning.data.hold_out import is_held_out
from nmt_lightning.data.readers.base import CorpusReader
from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.data.text import clean_text, has_clusters
from nmt_lightning.data.tokenizers import (
    RESERVED_TOKEN,
    CharacterTokenizer,
    Tokenizer,
    WhitespaceTokenizer,
    WordTokenizer,
)
from nmt_lightning.languages import is_unspaced

LATEST_VERSION = 2


def compute_versioned_key(
    key_parts: list[object], reader: CorpusReader, settings: CorpusSettings, pretrained: Sequence[Tokenizer] = ()
) -> tuple[str, int]:
    """Return the cache key and the version of the text of `reader`, for `pretrained` tokenizers or for new ones."""
    key = compute_cache_key(*key_parts)
    if settings.tokenizer in ("whitespace", "char") or any(tokenizer.version > 1 for tokenizer in pretrained):
        return key, LATEST_VERSION
    if settings.tokenizer_version == 1:
        return key, 1
    path = settings.cache / f"{key}.version"
    version = compute_json_once(
        path, lambda: LATEST_VERSION if _has_changed_tokens(reader, settings, pretrained) else 1
    )
    return key if version == 1 else compute_cache_key(key, "version", version), version


def make_empty_tokenizers(settings: CorpusSettings, version: int) -> list[Tokenizer]:
    """Return the source and target tokenizers without vocabularies. Characters are the base units of subwords."""

    def make_tokenizer(tags: Sequence[str]) -> Tokenizer:
        if settings.tokenizer == "whitespace":
            return WhitespaceTokenizer([], tags[-1])
        if settings.tokenizer != "word":
            return CharacterTokenizer([], tags[-1], version)
        if version == 1:
            return WordTokenizer([], tags[-1], settings.split_hyphens)
        unspaced_language = next(filter(is_unspaced, tags), None)
        return WordTokenizer([], moses.get_rule_language(tags[-1]), settings.split_hyphens, unspaced_language, version)

    side_tags = [settings.languages] * 2 if settings.joint else [[tag] for tag in settings.languages]
    return [make_tokenizer(tags).copy_for_version(version) for tags in side_tags]


def _has_changed_tokens(reader: CorpusReader, settings: CorpusSettings, pretrained: Sequence[Tokenizer]) -> bool:
    old_tokenizers = [tokenizer.copy_for_version(1) for tokenizer in pretrained] or make_empty_tokenizers(settings, 1)
    new_tokenizers = pretrained or make_empty_tokenizers(settings, LATEST_VERSION)
    tokenizer_pairs = list(zip(old_tokenizers, new_tokenizers, strict=True))
    has_new_rules = [old.language != new.language for old, new in tokenizer_pairs]
    has_characters = [bool(getattr(new, "unspaced_language", None)) for new in new_tokenizers]
    learns_subwords = not pretrained and settings.tokenizer != "word"

    def is_changed(line: str, side: int, split: str) -> bool:
        if learns_subwords and split == "train" and "<" in line and RESERVED_TOKEN.search(line):
            return True
        if not has_new_rules[side]:  # tokenizing is slow, so skip the lines that cannot differ
            if line.isascii():
                return False
            text = line if line.isprintable() else clean_text(line)
            if not has_characters[side] and unicodedata.is_normalized("NFC", text) and not has_clusters(text):
                return False
        old, new = tokenizer_pairs[side]
        return old.split([line]) != new.split([line])

    return any(
        split != "train" or (all(map(clean_text, pair)) and not is_held_out(pair, settings.hold_out))
        for split in reader.splits
        for pair in reader.read_pairs(split)
        if is_changed(pair[0], 0, split) or is_changed(pair[1], 1, split)
    )
