"""Cache entries, which are keyed by their inputs and written atomically."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from nmt_lightning.errors import UserError
from nmt_lightning.files import write_text

# Part of every key, and stored runs are identified by their corpus's key.
FORMAT_VERSION = 1


def compute_cache_key(*parts: object) -> str:
    """`parts` are JSON values, which may contain bytes."""
    return hashlib.sha256(json.dumps([FORMAT_VERSION, *parts], default=bytes.hex).encode()).hexdigest()[:20]


def compute_listing_digest(directory: Path) -> str:
    """Return a digest of the path, size and modification time of each file under `directory`."""
    files = sorted(file for file in directory.resolve().rglob("*") if file.is_file() and ".git" not in file.parts)
    listing = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr(listing).encode()).hexdigest()[:16]


def build_directory_once(directory: Path, write_files: Callable[[Path], None]) -> bool:
    """Call `write_files` on a temporary directory and rename that to `directory`. Return False if it already exists."""
    if directory.exists():
        return False
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_suffix(".lock")):
        if directory.exists():
            return False
        partial_directory = directory.with_suffix(".partial")
        shutil.rmtree(partial_directory, ignore_errors=True)  # left by a killed process
        partial_directory.mkdir()
        try:
            write_files(partial_directory)
            partial_directory.rename(directory)
        finally:
            shutil.rmtree(partial_directory, ignore_errors=True)
    return True


def compute_json_once(path: Path, compute_value: Callable[[], Any]) -> Any:
    """Return the JSON value in `path`, after storing `compute_value()` there if the file is missing."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                write_text(path, json.dumps(compute_value()))
    with convert_read_errors(path):
        return json.loads(path.read_bytes())


@contextmanager
def convert_write_errors(cache_directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        path = error.filename or cache_directory
        raise UserError(f"{path}: {error.strerror or error} (preparing the corpus)") from None


@contextmanager
def convert_read_errors(entry: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"the prepared corpus is damaged ({error}); delete {entry} and run again") from None
