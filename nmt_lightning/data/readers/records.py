"""Pairs as objects: the lines of a JSONL file, or a list or dataset in memory."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from nmt_lightning.data.readers.base import CorpusReader, FileReader, Pair, select_splits
from nmt_lightning.data.readers.columns import order_sides, require_columns
from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.errors import UserError
from nmt_lightning.files import read_lines

# A number keeps its spelling, and NaN is a missing value.
_JSON_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


class JsonlReader(FileReader):
    extensions = ("jsonl", "ndjson", "json")

    def read_pairs(self, split: str) -> Iterator[Pair]:
        return _extract_pairs(self._read_records(), self.settings, f"{self.path}:")

    def _read_records(self) -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(read_lines(self.path), 1):
            try:
                if line.strip():
                    yield number, _JSON_DECODER.decode(line)
            except (json.JSONDecodeError, RecursionError) as error:
                cause = getattr(error, "msg", error)
                raise UserError(f"{self.path}:{number}: invalid JSON ({cause}); expected one object per line") from None


class MemoryReader(CorpusReader):
    """A list or `Dataset` of records, or a dict or `DatasetDict` of those by split."""

    def __init__(self, settings: CorpusSettings) -> None:
        super().__init__(settings)
        source: Any = settings.source if isinstance(settings.source, Mapping) else {"train": settings.source}
        self._records = {split: source[name] for split, name in select_splits(source, "source").items()}
        for split, records in self._records.items():
            if isinstance(records, Iterator) or not isinstance(records, Iterable):
                raise UserError(f"source: the {split} split must be a list or a Dataset, not {type(records).__name__}")
        self.splits = list(self._records)

    def read_pairs(self, split: str) -> Iterator[Pair]:
        return _extract_pairs(enumerate(self._records[split], 1), self.settings, f"source, {split} pair ")


def _extract_pairs(records: Iterable[tuple[int, Any]], settings: CorpusSettings, prefix: str) -> Iterator[Pair]:
    """Yield the pair in each record, a sequence or a mapping. Its location in messages is `prefix` and its number."""
    keys = None
    for number, record in records:
        if isinstance(record, Mapping):
            cells = {str(key): value for key, value in record.items()}
            if isinstance(translation := record.get("translation"), Mapping):
                cells |= {f"translation.{language}": text for language, text in translation.items()}
        elif isinstance(record, list | tuple) and (len(record) == 2 or settings.columns):
            cells = {str(position): value for position, value in enumerate(record, 1)}
            keys = keys if settings.columns else order_sides(("1", "2"), settings)
        else:
            raise UserError(f"{prefix}{number}: expected one pair, as two strings or an object, not {record!r:.60}")
        if keys is None or cells.keys().isdisjoint(keys):
            keys = require_columns(list(cells), settings, f"{prefix}{number}")
        source, target = cells.get(keys[0]), cells.get(keys[1])
        for value in (source, target):
            if not isinstance(value, str | None):
                raise UserError(f"{prefix}{number}: expected a string, not {value!r:.60}")
        yield source or "", target or ""
