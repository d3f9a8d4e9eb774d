"""Selects the reader of a corpus."""

from pathlib import Path

from nmt_lightning.data import laws
from nmt_lightning.data.readers.base import CorpusReader, split_filename
from nmt_lightning.data.readers.builtin import DemoReader, LawsReader
from nmt_lightning.data.readers.directory import FILE_READERS, DirectoryReader
from nmt_lightning.data.readers.huggingface import HUB_ID, HUB_PREFIX, HuggingFaceReader
from nmt_lightning.data.readers.parallel_text import ParallelTextReader
from nmt_lightning.data.readers.records import MemoryReader
from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.errors import UserError
from nmt_lightning.registry import Registry

#: Without `--data.reader`, the first reader that accepts the location is used.
READERS: Registry[CorpusReader] = Registry(
    "reader",
    CorpusReader,  # type: ignore[type-abstract]
    {
        "demo": DemoReader,
        laws.NAME: LawsReader,
        **FILE_READERS,
        "directory": DirectoryReader,
        "prefix": ParallelTextReader,
        "huggingface": HuggingFaceReader,
    },
)


def open_reader(settings: CorpusSettings) -> CorpusReader:
    if settings.reader is not None:
        return READERS.resolve_class(settings.reader)(settings)
    if not isinstance(location := settings.source, str):
        return MemoryReader(settings)
    for reader_class in READERS.builtins.values():
        if reader_class.accepts_location(location):
            return reader_class(settings)
    path = Path(location).expanduser()
    if path.is_file():
        raise UserError(
            f"{location}: unknown format; use --data.reader={'|'.join(FILE_READERS)}, or, if it is one side of a "
            f"parallel text, pass the prefix {path.with_name(split_filename(path.name)[0])}"
        )
    hint = f"--data takes a path, demo, {laws.NAME} or a Hugging Face id like wmt/wmt14"
    if HUB_ID.fullmatch(location):
        hint = f"for a Hugging Face id, write {HUB_PREFIX}{location}"
    raise UserError(f"{location}: no such directory, file or prefix; {hint}")
