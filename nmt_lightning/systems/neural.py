"""The rows whose models are networks: trained in the run, taken from other rows, or used to back-translate."""

import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from nmt_lightning.errors import UserError
from nmt_lightning.files import read_lines
from nmt_lightning.inference.backtranslation import backtranslate, compute_text_digest
from nmt_lightning.inference.checkpoint import ENTRY, get_member_paths, read_checkpoint, write_checkpoint
from nmt_lightning.inference.translator import Translator
from nmt_lightning.registry import TrustCode
from nmt_lightning.run_directory import RunDirectory
from nmt_lightning.systems.base import RunContext, System
from nmt_lightning.table import SNAPSHOTS
from nmt_lightning.training.snapshots import get_snapshot_paths


class NeuralSystem(System):
    trust_code: TrustCode = False  # the run sets it to the classes that its config and its dependencies name

    def load_predictor(self, directory: RunDirectory) -> Translator:
        return Translator.load(directory, precision="fp32", trust_code=self.trust_code)


@dataclass
class TrainedSystem(NeuralSystem):
    synthetic_from: str | None = None

    def get_dependencies(self) -> list[str]:
        return [self.synthetic_from] if self.synthetic_from else []

    def prepare_model(self, run: RunContext) -> dict[str, Any]:
        return run.job.fit()


@dataclass
class EnsembleSystem(NeuralSystem):
    """Copies the models of other rows, so that its directory translates by itself. One member is also an ensemble."""

    members: list[str]
    rerankers: list[str]

    def get_dependencies(self) -> list[str]:
        return list(dict.fromkeys(name.removesuffix(SNAPSHOTS) for name in self.members + self.rerankers))

    def prepare_model(self, run: RunContext) -> dict[str, Any]:
        copies: dict[Path, Path] = {}
        for directory, names in ((run.directory.members, self.members), (run.directory.rerankers, self.rerankers)):
            shutil.rmtree(directory, ignore_errors=True)  # of an interrupted attempt
            paths = [path for name in names for path in _get_model_paths(run, name)]
            copies |= {directory / f"{number}.ckpt": path for number, path in enumerate(paths, 1)}
        if len(copies) == 1:  # with several, `model.ckpt` would pass for all of them
            copies = {run.directory.model: next(iter(copies.values()))}
        for copy_path, path in copies.items():
            checkpoint = read_checkpoint(path)
            checkpoint[ENTRY]["search"] = asdict(run.job.model.search)
            write_checkpoint(checkpoint, copy_path)
        first_member = run.dependencies[self.get_dependencies()[0]]
        if len(self.members) > 1 or not first_member.metrics.exists():
            return {}
        shutil.copyfile(first_member.metrics, run.directory.metrics)
        result = first_member.read_result()
        return {"training": result.training, "resumed_from_step": result.resumed_from_step}


@dataclass
class BacktranslationSystem(NeuralSystem):
    model_row: str

    def get_dependencies(self) -> list[str]:
        return [self.model_row]

    def prepare_model(self, run: RunContext) -> dict[str, Any]:
        translator = Translator.load(run.dependencies[self.model_row], trust_code=self.trust_code)
        backtranslate(translator, _get_monolingual_path(run), run.directory.pairs, **vars(run.job.model.search))
        return {"monolingual": compute_monolingual_digest(run)}


def compute_monolingual_digest(run: RunContext) -> str:
    path = _get_monolingual_path(run)
    digest = compute_text_digest(path)
    if not any(map(str.strip, read_lines(path))):
        raise UserError(f"{path} has no text to back-translate")
    return digest[:20]


def _get_monolingual_path(run: RunContext) -> Path:
    if path := run.monolingual or run.corpus.monolingual:
        return path
    raise UserError("there is no text to back-translate; give --monolingual FILE or --data.hold_out=FRACTION")


def _get_model_paths(run: RunContext, name: str) -> list[Path]:
    """Snapshots are ordered from the latest to the earliest."""
    directory = run.dependencies[name.removesuffix(SNAPSHOTS)]
    if not name.endswith(SNAPSHOTS):
        return get_member_paths(directory)
    if paths := [*get_snapshot_paths(directory).values()]:
        return paths[::-1]
    raise UserError(f"{directory} has no snapshots; delete that directory to train it again")
