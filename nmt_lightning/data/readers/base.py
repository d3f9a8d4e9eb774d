"""The interface of a corpus reader."""

import gzip
import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, cast

from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.errors import UserError
from nmt_lightning.files import compute_file_digest

Pair = tuple[str, str]

#: Each split, and its names in files and datasets.
SPLIT_NAMES = {"train": ("train",), "val": ("val", "valid", "dev", "validation"), "test": ("test",)}
EVALUATION_SPLITS = ("val", "test")


class CorpusReader(ABC):
    """Parallel text in up to three splits. A subclass needs only `read_pairs`.

    `path` is `--data.source`, and `settings` has all corpus options, such as `settings.languages`.
    """

    #: The splits that `read_pairs` can read. A missing `val` or `test` is split off from `train`.
    splits: Sequence[str] = ("train",)
    is_demo = False
    #: Whether preparation calls `read_pairs` on every pass, instead of reading a plain-text copy in the cache.
    is_read_in_place = False

    def __init__(self, settings: CorpusSettings) -> None:
        self.settings = settings
        self.path = Path(settings.location).expanduser()
        self.name = self.path.resolve().name

    @classmethod
    def accepts_location(cls, location: str) -> bool:
        """Return whether this built-in reader is chosen for `--data.source=location` without `--data.reader`."""
        return False

    @abstractmethod
    def read_pairs(self, split: str) -> Iterable[Pair]:
        """Yield each (source, target) of `split`, in the same order on every call. A missing side is `""`."""

    def get_gold_links(self, split: str) -> list[str] | None:
        """Return a line of 1-based word links for each pair of `val` or `test`: `i-j` sure, `ipj` possible."""
        return None

    def get_location(self, split: str, side: int, number: int) -> str:
        """Describe the 1-based pair `number` for an error message. `side` is 0 for the source, 1 for the target."""
        return f"{self.settings.location}, {split} pair {number}"

    def compute_fingerprint(self) -> object:
        """Return a JSON value that changes whenever the pairs do. An override is used only in a built-in reader."""
        digest = hashlib.sha256()
        for split in self.splits:
            digest.update(json.dumps([split, split != "train" and self.get_gold_links(split)]).encode())
            for pair in self.read_pairs(split):
                digest.update(repr(pair).encode())
        return digest.hexdigest()


class FileReader(CorpusReader):
    """One file of training pairs, whose name ends in one of `extensions` and optionally `.gz`."""

    extensions: tuple[str, ...]

    def __init__(self, settings: CorpusSettings) -> None:
        super().__init__(settings)
        if not self.path.is_file():
            raise UserError(f"{settings.location}: no such file")
        self.name = split_filename(self.path.name)[0]

    @classmethod
    def accepts_location(cls, location: str) -> bool:
        return split_filename(location)[1].lower() in cls.extensions and Path(location).expanduser().is_file()

    def compute_fingerprint(self) -> object:
        return [self.path.name, compute_file_digest(self.path)]  # the name can determine the column order

    def open_binary(self) -> IO[bytes]:
        return cast(IO[bytes], gzip.open(self.path) if self.path.suffix.lower() == ".gz" else self.path.open("rb"))


def split_filename(filename: str) -> tuple[str, str]:
    """Return the stem and the extension of `filename` without `.gz`: `train.en.gz` is `train`, `en`."""
    stem, dot, extension = re.sub(r"(?i)\.gz$", "", filename).rpartition(".")
    return (stem, extension) if dot else (extension, "")


def select_splits(names: Iterable[str], location: str) -> dict[str, str]:
    """Return the name of each split among a dataset's `names`."""
    available = list(names)
    splits = {split: name for split, aliases in SPLIT_NAMES.items() for name in aliases if name in available}
    if "train" not in splits:
        raise UserError(f"{location} has no train split, only {', '.join(map(str, available)) or 'nothing'}")
    return splits
