"""The output stream of a command."""

import gzip
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from nmt_lightning.files import STANDARD_STREAM, write_atomically


@contextmanager
def open_output(path: str) -> Iterator[TextIO]:
    """Open `path` (`-` is standard output, `.gz` is compressed) for UTF-8 text. Files are written atomically."""
    if path == STANDARD_STREAM:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        yield sys.stdout
    elif Path(path).exists() and not Path(path).is_file():  # /dev/null or a pipe
        with Path(path).open("w", encoding="utf-8") as stream:
            yield stream
    else:
        opener = gzip.open if path.lower().endswith(".gz") else open
        with (
            write_atomically(Path(path).resolve()) as temporary_path,
            opener(temporary_path, "wt", encoding="utf-8", newline="\n") as stream,
        ):
            yield stream
