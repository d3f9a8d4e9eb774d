"""Two line-aligned text files with a common prefix, as Moses names them: `corpus.en` and `corpus.de`."""

import glob
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from nmt_lightning.data.readers.base import CorpusReader, Pair, split_filename
from nmt_lightning.data.readers.columns import find_language
from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.errors import UserError
from nmt_lightning.files import compute_file_digest, read_parallel_lines

FileGroup = dict[str, Path]  # the files of one stem, by extension


class ParallelTextReader(CorpusReader):
    def __init__(self, settings: CorpusSettings, group: FileGroup | None = None) -> None:
        """`group` defaults to the files whose prefix is `settings.source`."""
        super().__init__(settings)
        self.name = self.name.removesuffix(".")
        group = group or _find_prefix_files(settings.location)
        source, target = find_language_files(group, settings)
        if source is None or target is None or (source == target and len(set(settings.languages)) > 1):
            names = " and ".join(path.name for path in group.values()) or "no file with that prefix"
            tags = [extension.replace("-", "_") for extension in group if extension != "gold"]
            example = "-".join(sorted(tags, key=lambda tag: tag != settings.languages[0])[:2])
            raise UserError(
                f"{self.path.parent} has {names} but no {self.name}.{settings.languages[source is not None]} "
                f"for the pair {settings.pair}; add that file, or choose the languages with "
                f"--data.pair{f'={example}' if len(tags) > 1 else ''} (--pair for a table)"
            )
        self._paths = source, target

    @classmethod
    def accepts_location(cls, location: str) -> bool:
        return not Path(location).expanduser().is_dir() and bool(_find_prefix_files(location))

    def read_pairs(self, split: str) -> Iterator[Pair]:
        return ((source, target) for source, target in read_parallel_lines(*self._paths))

    def get_location(self, split: str, side: int, number: int) -> str:
        return f"{self._paths[side]}:{number}"

    def compute_fingerprint(self) -> object:
        return list(map(compute_file_digest, self._paths))


def group_files(paths: Iterable[Path]) -> dict[str, FileGroup]:
    """Group `paths` by stem, ignoring a final `.txt` and `.gz`. Of `a.en` and `a.en.gz`, the first is used."""
    groups: dict[str, FileGroup] = {}
    for path in sorted(paths):
        stem, extension = split_filename(re.sub(r"(?i)\.txt(\.gz)?$", "", path.name))
        if path.is_file() and not path.name.startswith("."):
            groups.setdefault(stem, {}).setdefault(extension, path)
    return groups


def find_language_files(group: FileGroup, settings: CorpusSettings) -> list[Path | None]:
    extensions = list(group)
    indices = [find_language(tag, extensions) for tag in settings.languages]
    return [None if index is None else group[extensions[index]] for index in indices]


def _find_prefix_files(location: str) -> FileGroup:
    prefix = Path(location.removesuffix(".")).expanduser()
    return group_files(prefix.parent.glob(f"{glob.escape(prefix.name)}.*")).get(prefix.name, {})
