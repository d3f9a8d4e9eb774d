"""Chunked processing of files of any size."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import batched

from nmt_lightning.errors import LineError, UserError


def enumerate_chunks[Record](records: Iterable[Record], size: int) -> Iterator[tuple[int, list[Record]]]:
    """Yield each chunk of up to `size` records with the index of its first record."""
    for chunk_index, chunk in enumerate(batched(records, size, strict=False)):
        yield chunk_index * size, list(chunk)


@contextmanager
def locate_line_errors(name: str, start: int) -> Iterator[None]:
    """Convert a `LineError` in the chunk at line index `start` to a `UserError` with the file `name` and line."""
    try:
        yield
    except LineError as error:
        raise UserError(f"{name}:{start + error.line_number}: {error.cause}") from None
