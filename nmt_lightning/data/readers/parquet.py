"""A Parquet file, read in batches."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any

lazy import pyarrow
lazy from pyarrow import parquet

from nmt_lightning.data.readers.base import FileReader, Pair
from nmt_lightning.data.readers.columns import require_columns
from nmt_lightning.data.text import clean_text
from nmt_lightning.errors import UserError

BATCH_ROWS = 10_000


class ParquetReader(FileReader):
    extensions = ("parquet",)

    def read_pairs(self, split: str) -> Iterator[Pair]:
        try:
            with self.open_binary() as stream:
                file = parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
                names = file.schema_arrow.empty_table().flatten().column_names
                columns = require_columns(names, self.settings, str(self.path))
                batches = file.iter_batches(BATCH_ROWS, columns=list(columns))
                yield from read_arrow_pairs((pyarrow.table(batch) for batch in batches), columns)
        except (pyarrow.ArrowException, OSError, EOFError, zlib.error) as error:
            raise UserError(f"{self.path}: cannot read Parquet ({clean_text(str(error))})") from None


def read_arrow_pairs(tables: Iterable[Any], columns: tuple[str, str]) -> Iterator[Pair]:
    """Yield `columns` of each row as text. A nested column is `translation.en`, and a null is an empty string."""
    for table in tables:
        sources, targets = (table.flatten()[name].cast("large_string").fill_null("").to_pylist() for name in columns)
        yield from zip(sources, targets, strict=True)
