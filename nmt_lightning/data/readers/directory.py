"""A directory with a file, or two parallel text files, for each split."""

import logging
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from nmt_lightning.data.readers.base import SPLIT_NAMES, CorpusReader, FileReader, Pair
from nmt_lightning.data.readers.delimited import CsvReader, TsvReader
from nmt_lightning.data.readers.parallel_text import FileGroup, ParallelTextReader, find_language_files, group_files
from nmt_lightning.data.readers.parquet import ParquetReader
from nmt_lightning.data.readers.records import JsonlReader
from nmt_lightning.data.readers.tmx import TmxReader
from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.errors import UserError
from nmt_lightning.files import compute_file_digest, read_lines

logger = logging.getLogger("nmt_lightning")

FILE_READERS: dict[str, type[FileReader]] = {
    "tsv": TsvReader,
    "csv": CsvReader,
    "jsonl": JsonlReader,
    "parquet": ParquetReader,
    "tmx": TmxReader,
}
_DATASET_SUFFIXES = {".parquet", ".arrow", ".jsonl", ".json", ".csv", ".tsv"}
# Shards, JSON documents and Arrow files, which are left to the `datasets` library.
_DATASET_FILENAME = re.compile(r"-\d+-of-\d+|\.(json|arrow)(\.gz)?$")


class DirectoryReader(CorpusReader):
    def __init__(self, settings: CorpusSettings, splits: Collection[str] = SPLIT_NAMES) -> None:
        super().__init__(settings)
        groups = group_files(path for path in self.path.iterdir() if not _DATASET_FILENAME.search(path.name))
        self._readers: dict[str, CorpusReader] = {}
        self._gold_paths: dict[str, Path] = {}
        for split in splits:
            if group := self._select_files(split, groups):
                self._readers[split] = self._open_files(split, group)
                if split != "train" and "gold" in group:
                    self._gold_paths[split] = group["gold"]
        for split in (split for split in splits if split not in self._readers):
            unread = [path for group in groups.values() if self._is_corpus(group) for path in group.values()]
            unread += [path for path in self.path.iterdir() if _has_split_name(path.name, split)]
            if names := sorted({path.name for path in unread}):
                logger.warning(
                    f"{self.path} has no {split} split. Not read: {', '.join(names[:6])}; "
                    f"to use a corpus for {split}, name it {self._describe_files(split)}"
                )
        self.splits = list(self._readers)
        self.is_read_in_place = all(isinstance(reader, ParallelTextReader) for reader in self._readers.values())

    @classmethod
    def accepts_location(cls, location: str) -> bool:
        """Accept a directory, unless it has a dataset's files and no training file of another kind."""
        directory = Path(location).expanduser()
        if not (location and directory.is_dir()):
            return False
        files = {path for path in directory.iterdir() if path.is_file() and not _DATASET_FILENAME.search(path.name)}
        has_dataset_files = (_DATASET_SUFFIXES & {*path.suffixes} for path in directory.rglob("*") if path not in files)
        return any(_has_split_name(path.name, "train") for path in files) or not any(has_dataset_files)

    def read_pairs(self, split: str) -> Iterable[Pair]:
        return self._readers[split].read_pairs("train")

    def get_gold_links(self, split: str) -> list[str] | None:
        if split not in self._gold_paths:
            return None
        lines, pair_count = list(read_lines(self._gold_paths[split])), sum(1 for _ in self.read_pairs(split))
        if len(lines) != pair_count:
            raise UserError(f"{self._gold_paths[split]} has {len(lines)} lines but {split} has {pair_count} pairs")
        return lines

    def get_location(self, split: str, side: int, number: int) -> str:
        return self._readers[split].get_location(split, side, number)

    def compute_fingerprint(self) -> object:
        return [
            {split: reader.compute_fingerprint() for split, reader in self._readers.items()},
            {split: [compute_file_digest(path)] for split, path in self._gold_paths.items()},
        ]

    def _select_files(self, split: str, groups: dict[str, FileGroup]) -> FileGroup:
        """Remove the files of `split` from `groups` and return them.

        Their stem is a name of the split; or else the only stem that contains one; or, for train, the only other stem.
        """
        stems = [stem for name in SPLIT_NAMES[split] for stem in sorted(groups, reverse=True) if stem.lower() == name]
        group = {extension: path for stem in reversed(stems) for extension, path in groups[stem].items()}
        if not (_get_file_reader(group) or any(find_language_files(group, self.settings))):
            candidates = [stem for stem in groups if self._is_corpus(groups[stem])]
            stems = [stem for stem in candidates if _has_split_name(stem, split)]
            if split != "train":
                return groups.pop(stems[0]) if len(stems) == 1 else {}
            stems = stems or [s for s in candidates if not any(_has_split_name(s, name) for name in SPLIT_NAMES)]
            if len(stems) > 1:
                raise UserError(
                    f"{self.path} has several corpora ({', '.join(stems[:5])}); pass one file or prefix, "
                    f"or name the training files {self._describe_files(split)}"
                )
            if not (group := groups[stems[0]] if stems else group):
                names = ", ".join([path.name for files in groups.values() for path in files.values()][:6])
                raise UserError(
                    f"{self.path} has no {self._describe_files(split)}, only {names or 'no such files'}; "
                    "rename the training files, or choose other languages with --data.pair (--pair for a table)"
                )
        for stem in stems:
            del groups[stem]
        return group

    def _open_files(self, split: str, group: FileGroup) -> CorpusReader:
        if not all(find_language_files(group, self.settings)) and (file_reader := _get_file_reader(group)):
            return file_reader[0](replace(self.settings, source=str(file_reader[1])))
        return ParallelTextReader(replace(self.settings, source=str(self.path / split)), group)

    def _is_corpus(self, group: FileGroup) -> bool:
        return bool(_get_file_reader(group)) or (len(group) > 1 and all(find_language_files(group, self.settings)))

    def _describe_files(self, split: str) -> str:
        source, target = self.settings.languages
        return f"{split}.{source} and {split}.{target} (or {split}.{'|'.join(FILE_READERS)})"


def _get_file_reader(group: FileGroup) -> tuple[type[FileReader], Path] | None:
    paths = {extension.lower(): path for extension, path in group.items()}
    readers = ((cls, paths[name]) for cls in FILE_READERS.values() for name in cls.extensions if name in paths)
    return next(readers, None)


def _has_split_name(filename: str, split: str) -> bool:
    return not set(SPLIT_NAMES[split]).isdisjoint(re.split(r"[\W_]+", filename.lower()))
