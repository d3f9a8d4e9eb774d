"""The files of one run, and the contents of its `result.json` and `settings.json`."""

import hashlib
import itertools
import json
from dataclasses import asdict, dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any

lazy from pydantic import TypeAdapter

from nmt_lightning.errors import UserError
from nmt_lightning.files import compute_file_digest, write_text
from nmt_lightning.migrations import migrate_settings

RESULT_FORMAT_VERSION, SETTINGS_FORMAT_VERSION = 1, 2
ARCHIVE_NAME = ".stale"  # in a table's directory: the runs that were rebuilt because their dependencies changed


@dataclass(kw_only=True)
class RunResult:
    """`result.json`, in which the keys of `scores` are top-level keys."""

    name: str
    row: str | None
    seed: int
    scale: str | None = None
    command: list[str] = field(default_factory=list)
    file: str | None = None  # the output file of an external system, which has no run
    digest: str | None = None  # of the files that other runs derive from
    monolingual: str | None = None  # the digest of the text that this run back-translated
    training: dict[str, Any] | None = None  # steps, train_seconds, precision, devices
    resumed_from_step: int | None = None
    held_out: float = 0.0
    corpus: dict[str, Any] = field(default_factory=dict)  # name, pair, key, synthetic, concatenate
    architecture: str | None = None
    members: int = 1
    rerankers: int = 0
    search: dict[str, Any] | None = None
    precision: str | None = None  # of decoding
    versions: dict[str, str] = field(default_factory=dict)
    hardware: str | None = None
    scores: dict[str, Any] = field(default_factory=dict)


def _declare_file(name: str) -> Any:
    return property(lambda directory: directory / name)


class RunDirectory(Path):
    """`result.json` is written last, so its presence means that the other files are complete."""

    config: Path = _declare_file("config.yaml")  # every option
    settings: Path = _declare_file("settings.json")  # the fingerprint
    result: Path = _declare_file("result.json")
    training_record: Path = _declare_file("training.json")  # written when training ends
    metrics: Path = _declare_file("metrics.csv")
    log: Path = _declare_file("train.log")
    wandb_id: Path = _declare_file("wandb.id")
    model: Path = _declare_file("model.ckpt")
    last_checkpoint: Path = _declare_file("last.ckpt")
    snapshots: Path = _declare_file("snapshots")  # step-<n>.ckpt
    members: Path = _declare_file("members")  # <n>.ckpt, instead of model.ckpt if the run has several models
    rerankers: Path = _declare_file("rerankers")
    pairs: Path = _declare_file("pairs")  # back-translations, as train.<language>
    sources: Path = _declare_file("test.src")
    references: Path = _declare_file("test.ref")
    ranges: Path = _declare_file("test.ranges")  # each line's `START STOP` of original sentences, if inputs were joined
    hypotheses: Path = _declare_file("test.hyp")
    before_unk: Path = _declare_file("test.before-unk.hyp")  # the hypotheses before unknown-word replacement
    links: Path = _declare_file("test.links")  # between the sources and the hypotheses
    attention: Path = _declare_file("test.attention.npz")  # [output words, source words] by 0-based line number

    def with_segments(self, *segments: str | PathLike[str]) -> Any:
        """Derived paths, such as `directory / name`, are plain paths."""
        return Path(*segments)

    @property
    def has_outputs(self) -> bool:
        return any(self.glob("*.ckpt")) or self.result.exists()

    def is_stored_config(self, path: Path) -> bool:
        """Return whether `path` is this directory's `config.yaml`, and a run wrote it."""
        return path.name == self.config.name and (self.has_outputs or self.settings.exists())

    def compute_digest(self) -> str:
        """Return a digest of the files that other runs can derive from: all but this run's records and test outputs."""
        records = self.config, self.settings, self.result, self.training_record, self.metrics, self.log, self.wandb_id
        digest = hashlib.sha256()
        for path in sorted(set(filter(Path.is_file, self.rglob("[!.]*"))) - {*records, self.last_checkpoint}):
            if not path.name.startswith("test."):
                digest.update(f"{path.relative_to(self).as_posix()} {compute_file_digest(path)}\n".encode())
        return digest.hexdigest()[:20]

    def archive(self, table_directory: Path) -> Path:
        """Move this directory to where reports do not look, and return its new path."""
        paths = (table_directory / ARCHIVE_NAME / self.parent.name / f"{self.name}-{n}" for n in itertools.count(1))
        destination = next(path for path in paths if not path.exists())
        destination.parent.mkdir(parents=True, exist_ok=True)
        return Path(self).rename(destination)

    def write_result(self, result: RunResult) -> None:
        record = asdict(result)
        scores = record.pop("scores")
        write_json(self.result, {"format_version": RESULT_FORMAT_VERSION, **record, **scores})

    def read_result(self) -> RunResult:
        advice = "delete it to score that run again"
        scores = read_json(self.result, RESULT_FORMAT_VERSION, advice)
        record = {item.name: scores.pop(item.name) for item in fields(RunResult) if item.name in scores}
        try:
            del scores["format_version"]
            return TypeAdapter(RunResult).validate_python({**record, "scores": scores})
        except KeyError, ValueError:
            raise UserError(f"{self.result} is damaged or not a result of nmt-lightning; {advice}") from None

    def write_settings(self, settings: dict[str, Any]) -> None:
        write_json(self.settings, {"format_version": SETTINGS_FORMAT_VERSION, **settings})

    def read_settings(self) -> dict[str, Any]:
        """Return the fingerprint in the current format, or {} if there is none. A missing key means None."""
        if not self.settings.exists():
            return {}
        return migrate_settings(read_json(self.settings, SETTINGS_FORMAT_VERSION, "restore it, or choose another run"))


def write_json(path: Path, record: dict[str, Any]) -> None:
    write_text(path, json.dumps(record, indent=1) + "\n")


def read_json(path: Path, max_version: int, advice: str) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        is_newer = record.get("format_version", 1) > max_version
    except ValueError, TypeError, AttributeError:
        raise UserError(f"{path} is damaged; {advice}") from None
    if is_newer:
        version = record["format_version"]
        raise UserError(f"{path} has format {version} and this release reads up to {max_version}; upgrade it")
    return record
