"""Reading of text and YAML files, atomic writes and directory locks."""

import gzip
import hashlib
import os
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, TextIO

import yaml
lazy from filelock import FileLock, Timeout

from nmt_lightning.errors import LineError, UserError

STANDARD_STREAM = "-"
LOCK_TIMEOUT_SECONDS = 10  # a command that received a stop signal may still be saving


def get_display_name(path: str | Path) -> str:
    return "standard input" if path == STANDARD_STREAM else str(path)


def read_lines(path: str | Path) -> Iterator[str]:
    """Yield the lines of a UTF-8 file (`-` is standard input, `.gz` is decompressed), without line endings.

    Only LF ends a line: a lone CR or U+2028 inside a sentence must not shift one side of a parallel text.
    """
    name = get_display_name(path)
    opener = gzip.open if name.lower().endswith(".gz") else open
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else opener(path, "rb") as stream:
            for line_number, data in enumerate(stream, 1):
                try:
                    line = data.decode("utf-8").removeprefix("\ufeff")
                except UnicodeDecodeError as error:
                    raise UserError(
                        f"{name}:{line_number}: not UTF-8 text (byte {data[error.start]:#04x}); save the file as UTF-8"
                    ) from None
                if "\0" in line:
                    raise UserError(f"{name}:{line_number}: a NUL byte, as in UTF-16 or binary files; save it as UTF-8")
                yield line.removesuffix("\n").removesuffix("\r")
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{name}: {getattr(error, 'strerror', None) or error}") from None


def read_parallel_lines(*paths: str | Path) -> Iterator[tuple[str, ...]]:
    """Yield the corresponding lines of `paths`. Unequal line counts raise `UserError` when the shortest file ends."""
    if paths.count(STANDARD_STREAM) > 1:
        raise UserError("only one of the files can be standard input")
    rows = zip_longest(*map(read_lines, paths))
    for row_index, row in enumerate(rows):
        if None in row:
            counts = [row_index] * len(paths)
            for remaining_row in chain([row], rows):
                counts = [count + (line is not None) for count, line in zip(counts, remaining_row, strict=True)]
            mismatch_index = next(index for index, count in enumerate(counts) if count != counts[0])
            raise UserError(
                f"{get_display_name(paths[0])} has {counts[0]} lines but "
                f"{get_display_name(paths[mismatch_index])} has {counts[mismatch_index]}; "
                "they must correspond line by line (blank lines count, and a lone CR does not end a line)"
            )
        yield row


def read_parallel(*paths: str | Path) -> list[list[str]]:
    """Return all lines of each of `paths`, which must have equal line counts."""
    rows = list(read_parallel_lines(*paths))
    return [[row[index] for row in rows] for index in range(len(paths))]


def compute_file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def require_separate_output(output: str | Path, inputs: Iterable[str | Path | None]) -> None:
    """Raise `UserError` if `output` is the same regular file as one of `inputs`, also through a link or redirection."""
    output_status = _get_file_status(output, sys.stdout)
    if output_status is None or not stat.S_ISREG(output_status.st_mode):
        return
    for path in filter(None, inputs):
        if (input_status := _get_file_status(path, sys.stdin)) and os.path.samestat(input_status, output_status):
            output_name = "standard output" if output == STANDARD_STREAM else f"the output {output}"
            input_name = "standard input" if path == STANDARD_STREAM else f"the input {path}"
            raise UserError(f"{output_name} is the same file as {input_name}; choose another output path")


def _get_file_status(path: str | Path, standard_stream: TextIO) -> os.stat_result | None:
    """Return None if `path` does not exist, or if it is `-` and `standard_stream` has no file descriptor."""
    try:
        return os.fstat(standard_stream.fileno()) if path == STANDARD_STREAM else Path(path).stat()
    except OSError, ValueError, AttributeError:
        return None


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only if the block succeeds. An existing file keeps its mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        temporary_path.unlink(missing_ok=True)  # a killed process can have had the same pid
        if previous_status := path.stat() if path.is_file() else None:
            temporary_path.touch(0o600, exist_ok=False)  # private until it is complete
        yield temporary_path
        with temporary_path.open("rb+") as stream:
            if previous_status:
                _copy_permissions(previous_status, temporary_path)
            os.fsync(stream.fileno())  # otherwise a power failure could persist the rename without the contents
        temporary_path.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary_path)):
            error.filename = str(path)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def _copy_permissions(status: os.stat_result, path: Path) -> None:
    """Give `path` the group and mode of `status`. If the group cannot be set, grant no group permissions."""
    mode = status.st_mode & 0o777
    if path.stat().st_gid != status.st_gid:
        try:
            os.chown(path, -1, status.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG
    with suppress(OSError):  # FAT and some network file systems have no modes
        path.chmod(mode)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Lock `directory` against other commands until the block or the process ends, and delete stale partial files."""
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / ".lock").acquire(LOCK_TIMEOUT_SECONDS)
    except Timeout:
        raise UserError(f"{directory} is in use by another command; let it finish, or choose another --out") from None
    with lock:
        for partial_path in directory.glob(".*.partial"):
            partial_path.unlink()
        yield


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="\n")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with write_atomically(path) as temporary_path, temporary_path.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(f"{line}\n" for line in lines)


class _ConfigLoader(yaml.SafeLoader):
    """Requires unique string keys, where PyYAML would keep the last duplicate, and loads a date as a string."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, keys = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            tag = key.tag.rpartition(":")[2]
            if tag == "merge":
                continue
            if tag not in ("str", "timestamp") or not isinstance(key, yaml.ScalarNode):
                name = f" {key.value!r}" if isinstance(key, yaml.ScalarNode) else ""
                raise LineError(key.start_mark.line + 1, f"the key{name} has type {tag}, not str; put it in quotes")
            if key.value in keys:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            keys.add(key.value)
        return node


_ConfigLoader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_yaml(path: Path) -> dict[str, Any]:
    """Return the top-level mapping of the YAML file `path`."""
    text = "\n".join(read_lines(path))
    try:
        contents = yaml.load(text, _ConfigLoader)
    except LineError as error:
        raise UserError(f"{path}:{error.line_number}: {error.cause}") from None
    except (yaml.YAMLError, ValueError, KeyError) as error:  # the last two come from scalars such as `!!int x`
        mark = getattr(error, "problem_mark", None)
        cause = " ".join(str(getattr(error, "problem", None) or error).split())
        raise UserError(f"{path}{f':{mark.line + 1}' if mark else ''}: not valid YAML ({cause})") from None
    if not isinstance(contents, dict):
        actual = "an empty document" if contents is None else f"a value of type {type(contents).__name__}"
        raise UserError(f"{path}: expected YAML keys and values at the top level, not {actual}")
    return contents


def get_packaged_directory(directory: str) -> Path:
    """Return the path of `configs` or `sweeps`: inside the package in a wheel, in its parent in a checkout."""
    package_directory = Path(__file__).parent
    return (package_directory if (package_directory / "configs").is_dir() else package_directory.parent) / directory


def find_yaml(name: str, directory: str, base_directory: Path = Path()) -> Path:
    """Return the file `name` in `base_directory`, or else `name` or `name`.yaml in the packaged `directory`."""
    packaged_directory = get_packaged_directory(directory)
    for path in (base_directory / name, packaged_directory / name, packaged_directory / f"{name}.yaml"):
        if path.is_file():
            return path
    names = ", ".join(sorted(path.stem for path in packaged_directory.glob("*.yaml")))
    raise UserError(f"{name}: no such file, and not one of the built-in {directory} ({names})")
