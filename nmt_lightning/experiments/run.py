"""One row and seed of a table: resolve its config, check its directory, prepare its model and score it."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from nmt_lightning.errors import UserError
from nmt_lightning.experiments.graph import RowGraph
from nmt_lightning.experiments.paper_test import load_paper_test
from nmt_lightning.experiments.scoring import score_run
from nmt_lightning.experiments.sweep import replace_run_option
from nmt_lightning.files import lock_directory
from nmt_lightning.ops.hardware import tune_process
from nmt_lightning.registry import TrustCode
from nmt_lightning.run_directory import RunDirectory, RunResult
from nmt_lightning.systems.base import RunContext, System
from nmt_lightning.systems.neural import NeuralSystem, TrainedSystem, compute_monolingual_digest
from nmt_lightning.systems.registry import build_system
from nmt_lightning.table import SNAPSHOTS, Row, Scale, Table
from nmt_lightning.training.config import RunConfig, format_value, resolve_config
from nmt_lightning.training.config_layers import ConfigLayer, Option
from nmt_lightning.training.distributed import is_first_process
from nmt_lightning.training.fingerprint import RunFingerprint, get_default_arguments
from nmt_lightning.training.job import Job

logger = logging.getLogger("nmt_lightning")


@dataclass(kw_only=True)
class Run:
    graph: RowGraph
    row: str | None
    seed: int
    scale: Scale
    output_directory: Path  # of the whole table
    swept: list[str]  # the `nmt fit` flags that distinguish this run from others of its row, and so name it
    user_layer: ConfigLayer  # those that the whole table shares
    paper_test: str | None = None
    monolingual: Path | None = None  # the text to back-translate, instead of the held-out text
    trust_code: bool = False
    command: list[str] = field(default_factory=list)  # the arguments of `nmt run` that make it in another process

    @property
    def name(self) -> str:
        swept = sorted(option.removeprefix("--").removeprefix("model.") for option in self.swept)
        return re.sub(r"[^\w.,=+-]+", "_", ",".join(filter(None, [self.row, *swept]))).lstrip(".") or "model"

    @property
    def directory(self) -> RunDirectory:
        return RunDirectory(self.output_directory, self.name, f"seed{self.seed}")

    @property
    def table(self) -> Table:
        return self.graph.table

    @property
    def definition(self) -> Row:
        return self.table.get_row(self.row) if self.row else Row()

    @cached_property
    def system(self) -> System:
        return build_system(self.definition)

    @property
    def trains_network(self) -> bool:
        return isinstance(self.system, TrainedSystem)

    def replace_row(self, row: str) -> Run:
        return replace(self, row=row, command=replace_run_option(self.command, "row", row))

    # Dependencies

    @cached_property
    def dependencies(self) -> list[Run]:
        return list(map(self.replace_row, self.system.get_dependencies()))

    @cached_property
    def ancestors(self) -> list[Run]:
        """The transitive dependencies, each after its own."""
        return list(map(self.replace_row, self.graph.add_dependencies(self.system.get_dependencies())))

    @property
    def is_ready(self) -> bool:
        return all(dependency.is_finished for dependency in self.dependencies)

    @property
    def is_finished(self) -> bool:
        return self.directory.result.exists() and self.is_ready and not self._is_stale()

    def _read_dependency_digests(self) -> dict[str, str] | None:
        digests = {run.name: digest for run in self.dependencies if (digest := run.directory.read_result().digest)}
        return digests or None

    def _is_stale(self) -> bool:
        """Return whether the directory holds a run that derives from earlier versions of the finished dependencies."""
        if not self.dependencies or not self.directory.settings.exists():
            return False
        return self.directory.read_settings().get("dependencies") != self._read_dependency_digests()

    def archive_if_stale(self) -> None:
        if self._is_stale():
            with lock_directory(self.directory):
                archive = self.directory.archive(self.output_directory)
            logger.info(
                "Rebuilding %s, because its dependencies changed; the old run is in %s", self.directory, archive
            )

    # Configuration

    def _get_row_options(self) -> list[Option]:
        """A row that decodes has the options of its first member, and its own search options."""
        row = self.definition
        options = self.dependencies[0]._get_row_options() if row.model_of else []
        if row.synthetic_from:
            options.append(("data.synthetic", str(self.dependencies[0].directory.pairs)))
        return [*options, *row.options.items(), *row.at.get(self.scale, {}).items()]

    def _swaps_languages(self) -> bool:
        return self.dependencies[0]._swaps_languages() if self.definition.model_of else self.definition.swap_languages

    @cached_property
    def config(self) -> RunConfig:
        scale_options = self.table.scales.get(self.scale, {"config": f"scales/{self.scale}.yaml"})
        run_options = [("seed_everything", self.seed + self.definition.seed_offset), ("out", str(self.directory))]
        row_layers = [
            ConfigLayer.from_options(self._get_row_options()),
            ConfigLayer.from_arguments(self.swept),
            ConfigLayer(options=run_options),
        ]
        scale_layer = ConfigLayer.from_options(scale_options.items())
        config = resolve_config(self.user_layer, scale_layer, row_layers, self.trust_code)
        return config.swap_languages() if self._swaps_languages() else config

    def describe_overridden_flags(self) -> list[str]:
        """Return a message for each of the user's flags that the row's definition overrides."""
        row_options = dict(ConfigLayer.from_options(self._get_row_options()).options)
        row_options |= ConfigLayer.from_arguments(self.swept).options
        return [
            f"{self.name} is defined by {key}={row_value}, so --{key}={value} does not apply to it"
            for key, value in dict(self.user_layer.options).items()
            if key in row_options and (row_value := format_value(row_options[key])) != format_value(value)
        ]

    @cached_property
    def job(self) -> Job:
        return Job(self.config)

    @property
    def context(self) -> RunContext:
        return RunContext(self.job, {str(run.row): run.directory for run in self.dependencies}, self.monolingual)

    def _get_trusted_classes(self) -> TrustCode:
        configs = (run.config for run in [self, *self.ancestors])
        return self.trust_code or [name for config in configs for name in config.class_paths]

    def _update_fingerprint(self) -> None:
        """Add what the table decides to the job's fingerprint. The dependencies must be finished."""
        row, job = self.definition, self.job
        if row.system:
            config = {key: value for key, value in job.config.to_dict().items() if key in ("seed_everything", "data")}
            config.update(corpus=job.datamodule.corpus.key, system=row.system)
            config["system_args"] = get_default_arguments(type(self.system)) | row.system_args
            job.fingerprint = RunFingerprint.from_config(config, [type(self.system)])
        stages = [run.directory for run in self.ancestors if run.definition.backtranslate_with]
        monolingual: Any = [directory.read_result().monolingual for directory in stages]
        job.fingerprint.update(
            paper_test=self.paper_test,
            model_of=row.members or None,
            rerank_with=row.rerankers or None,
            monolingual=compute_monolingual_digest(self.context) if row.backtranslate_with else monolingual or None,
            dependencies=self._read_dependency_digests(),
        )

    # Execution

    def check(self) -> None:
        """Raise, before any training, the errors that would otherwise follow it."""
        row, corpus = self.definition, self.job.datamodule.corpus
        corpus.get_text("test")
        for name in [*row.members, *row.rerankers]:
            member = self.replace_row(name.removesuffix(SNAPSHOTS))
            if name.endswith(SNAPSHOTS) and not (member.trains_network and member.config.snapshots):
                raise UserError(f"{self.name} needs {name}; that row must train with the option `snapshots`")
        if row.backtranslate_with:
            compute_monolingual_digest(self.context)
        if self.paper_test and not self.is_finished and not row.stage:
            load_paper_test(self.paper_test, corpus.pair)
        if self.is_ready:
            self._update_fingerprint()
            if not self._is_stale():
                self.job.check_directory()

    def execute(self) -> None:
        """The dependencies must be finished."""
        self.check()
        if self.is_finished:
            return
        if is_first_process():
            self.archive_if_stale()
        if isinstance(self.system, NeuralSystem):
            self.system.trust_code = self._get_trusted_classes()
        # Training runs on every rank, and locks the directory itself.
        fields = self.system.prepare_model(self.context) if self.trains_network else None
        if not self.job.is_global_zero:
            return
        with lock_directory(self.directory):
            self.check()  # again: another command may have held the lock
            if self.is_finished:
                return
            if not self.trains_network:
                tune_process()
                self.job.write_config()
                fields = self.system.prepare_model(self.context)
            self._write_result(fields or {})

    def _write_result(self, fields: dict[str, Any]) -> None:
        result = RunResult(name=self.name, row=self.row, seed=self.seed, scale=self.scale, **fields)
        result.command, result.held_out = ["nmt", "run", *self.command], self.config.data.hold_out
        result.digest = self.directory.compute_digest()
        if not self.definition.stage:
            # Only rows that decode are timed: the scheduler runs those while nothing else runs.
            timed = bool(self.definition.model_of) and "search_seconds" in self.table.columns
            predictor, corpus = self.system.load_predictor(self.directory), self.job.datamodule.corpus
            measures = [*self.table.columns, *self.table.by_length]
            result = score_run(result, self.directory, predictor, corpus, measures, self.paper_test, timed)
        self.directory.write_result(result)


@contextmanager
def lock_run(run: Run) -> Iterator[None]:
    """Wait while another agent with the same output directory makes `run`."""
    run.output_directory.mkdir(parents=True, exist_ok=True)
    with FileLock(run.output_directory / f".{run.name}-seed{run.seed}.lock"):
        yield
