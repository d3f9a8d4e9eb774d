"""The options that determine the contents of a prepared corpus."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from platformdirs import user_cache_path

from nmt_lightning.data.tokenizers import SPECIAL_TOKENS
from nmt_lightning.languages import parse_pair
from nmt_lightning.validation import validate_value

# Validation and test store one copy of their text for each group size.
MAX_CONCATENATE = 20

# jsonargparse reads the runtime type, and must parse `--data.source` as a plain string.
if TYPE_CHECKING:
    Source = str | Path | Iterable[Any]
else:
    Source = str


@dataclass(frozen=True)
class CorpusSettings:
    """The text of a corpus, its splits and its tokenization.

    Args:
        source: A TSV, CSV, JSONL, Parquet or TMX file; a prefix (`corpus` for `corpus.en` and `corpus.de`); a directory
            of train, val and test files; a Hugging Face dataset id such as `wmt/wmt14`; `demo` (generated); or
            `canada-laws` (en-fr, downloaded). From Python also a list of pairs, a `Dataset` or a `DatasetDict`.
        pair: The source and target language tags, such as `en-de` or `en-zh-CN`.
        config: The Hugging Face dataset's configuration. By default the pair, in either order.
        revision: The Hugging Face dataset's branch, tag or commit.
        columns: The source and target columns, by name or 1-based position. By default they are found by language.
        tokenizer: SentencePiece subwords (`bpe`, `unigram`), Moses tokens as in the papers (`word`), the tokens of
            pretokenized text (`whitespace`), or grapheme clusters (`char`).
        vocab_size: The maximum size of a vocabulary, including the four special tokens.
        joint: Use one vocabulary for both languages.
        split_hyphens: Split hyphenated words, as Luong's data does. Only for the `word` tokenizer.
        cache_dir: The directory of prepared corpora. By default $NMT_CACHE, or else the user's cache directory.
        hold_out: The fraction of the training pairs to exclude. Their targets become monolingual text.
        concatenate: Join 1 to this many sentence pairs (at most 20) into one example, in every split.
        val_size: The number of pairs to split off for validation if the corpus has no val split; 0 splits off none.
            By default 1,000 or a twentieth of the pairs, whichever is less.
        test_size: The same for the test split.
        reader: The name or class path (`my_file.MyReader`) of a `CorpusReader`. By default chosen from `source`.
        swap_columns: Swap the source and target columns if neither a language nor `columns` identifies them.
        tokenizer_version: 1 prepares text as release 0.2.0 did, without NFC, grapheme clusters or language tags.
    """

    source: Source = "demo"
    pair: str = "en-de"
    config: str | None = None
    revision: str | None = None
    columns: tuple[str | int, str | int] | None = None
    tokenizer: Literal["bpe", "unigram", "word", "whitespace", "char"] = "bpe"
    vocab_size: int = field(default=8000, metadata={"gt": len(SPECIAL_TOKENS)})
    joint: bool = True
    split_hyphens: bool = False
    cache_dir: str | None = None
    hold_out: float = field(default=0.0, metadata={"ge": 0, "lt": 1})
    concatenate: int = field(default=1, metadata={"ge": 1, "le": MAX_CONCATENATE})
    val_size: int | None = field(default=None, metadata={"ge": 0})
    test_size: int | None = field(default=None, metadata={"ge": 0})
    reader: str | None = None
    swap_columns: bool = False
    tokenizer_version: int = field(default=2, metadata={"ge": 1, "le": 2})

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            value = os.fspath(value) if isinstance(value, os.PathLike) else value
            if option.name != "source" or not isinstance(value, Iterable):
                value = validate_value(f"--data.{option.name}", value, option.type, **option.metadata)
            # The source is read more than once.
            object.__setattr__(self, option.name, list(value) if isinstance(value, Iterator) else value)
        parse_pair(self.pair)

    @property
    def languages(self) -> tuple[str, str]:
        return parse_pair(self.pair)

    @property
    def location(self) -> str:
        """`source` if it is a string, or else a name for the in-memory data."""
        return self.source if isinstance(self.source, str) else "in-memory"

    @property
    def cache(self) -> Path:
        directory = self.cache_dir or os.environ.get("NMT_CACHE") or user_cache_path("nmt-lightning")
        return Path(directory).expanduser().absolute()
