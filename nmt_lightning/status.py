"""The status that a child `nmt run` reports to the scheduler, as JSON lines in a file that the environment names."""

import json
import os
from pathlib import Path
from typing import TypedDict, Unpack

from nmt_lightning.errors import UserError

STATUS_VARIABLE = "NMT_STATUS_FILE"


class RunStatus(TypedDict, total=False):
    step: int
    total_steps: float
    resumed_from_step: int | None
    error: str


def report_status(**status: Unpack[RunStatus]) -> None:
    if path := os.environ.get(STATUS_VARIABLE):
        with Path(path).open("a", encoding="utf-8") as stream:
            print(json.dumps(status), file=stream)


def describe_error(error: BaseException) -> str:
    """Return one line. It has the error's type unless the user's input or the file system caused the error."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    prefix = "" if isinstance(error, UserError | OSError) else f"{type(error).__name__}: "
    return prefix + " ".join(str(error).splitlines())


class StatusReader:
    def __init__(self, path: Path) -> None:
        self.path, self.status, self._offset = path, RunStatus(), 0
        path.write_bytes(b"")

    def read_updates(self) -> RunStatus:
        """Return the fields that were reported since the last call, and merge them into `status`."""
        with self.path.open("rb") as stream:
            stream.seek(self._offset)
            text, newline, _ = stream.read().rpartition(b"\n")
        self._offset += len(text + newline)
        updates = RunStatus()
        for line in text.splitlines():
            updates.update(json.loads(line))
        self.status.update(updates)
        return updates
