"""The interface of a table row: it makes a model from a corpus and from other rows, and translates with that model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from nmt_lightning.run_directory import RunDirectory

if TYPE_CHECKING:  # `dataclass` would resolve a lazy import, and `nmt translate` would load Lightning
    from nmt_lightning.data.corpus import Corpus
    from nmt_lightning.training.job import Job


class Predictor(Protocol):
    def translate(self, lines: Sequence[str], /) -> list[str]:
        """Return one output line for each input line."""


@dataclass(frozen=True)
class RunContext:
    job: Job
    dependencies: dict[str, RunDirectory]  # the finished runs of `System.get_dependencies`, by row name
    monolingual: Path | None = None  # of `--monolingual`

    @property
    def directory(self) -> RunDirectory:
        return self.job.directory

    @property
    def corpus(self) -> Corpus:
        return self.job.datamodule.corpus

    @property
    def seed(self) -> int:
        return self.job.config.seed_everything


class System:
    """The constructor takes the row's `system_args`, and must do no work."""

    def get_dependencies(self) -> list[str]:
        """Return the names of the rows that must finish before this one starts."""
        return []

    def prepare_model(self, run: RunContext) -> dict[str, Any] | None:
        """Write the model to files in `run.directory`. Optionally return fields of the `RunResult`."""
        raise NotImplementedError

    def load_predictor(self, directory: RunDirectory) -> Predictor:
        """Load what `prepare_model` wrote, possibly in another process."""
        raise NotImplementedError
