"""Corpora: readers, tokenizers, the cache of prepared corpora, batching and the demo grammar."""

lazy from nmt_lightning.data.readers.base import CorpusReader

__all__ = ["CorpusReader"]
