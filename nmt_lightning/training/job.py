"""One `nmt fit`, `validate` or `test`: a resolved config, its directory, and the Trainer that executes it."""

import logging
import time
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from lightning.pytorch import Callback, LightningModule, Trainer, seed_everything

from nmt_lightning.errors import UserError
from nmt_lightning.files import compute_file_digest, lock_directory, write_text
from nmt_lightning.inference.checkpoint import get_checkpoint_path, read_checkpoint, require_checkpoint
from nmt_lightning.networks.architectures import get_architecture_name
from nmt_lightning.run_directory import RunDirectory, read_json, write_json
from nmt_lightning.status import report_status
from nmt_lightning.training.callbacks import MetricsFileLogger, TrainingMetricsCallback
from nmt_lightning.training.checkpointing import BestModelCheckpoint
from nmt_lightning.training.config import RunConfig, format_error, resolve_config
from nmt_lightning.training.config_layers import ConfigLayer
from nmt_lightning.training.cost import warn_of_cost
from nmt_lightning.training.datamodule import TranslationDataModule
from nmt_lightning.training.distributed import is_first_process, supervise_ranks
from nmt_lightning.training.fingerprint import RunFingerprint
from nmt_lightning.training.resume import ResumeCheckpoint
from nmt_lightning.training.snapshots import SnapshotCheckpoint
from nmt_lightning.training.trainer import build_trainer, translate_trainer_errors, uses_gpu

logger = logging.getLogger("nmt_lightning")


class Job:
    """The constructor validates the options and does no work, so a table can check all runs before the first starts."""

    trainer: Trainer

    def __init__(self, config: RunConfig) -> None:
        self.config = config
        self.loggers: list[Any] = []  # of `fit`, beside metrics.csv and those of the config
        self._set_seed()
        try:
            arguments = config.instantiate_arguments()
        except (TypeError, ValueError) as error:
            raise UserError(format_error(error)) from error
        self.model = config.module_class(**arguments["model"])
        self.datamodule = TranslationDataModule(**arguments["data"])
        self._trainer_options = arguments["trainer"]
        if config.pretrained:
            self.model.start_from(config.pretrained)
            self.datamodule.use_vocabularies_of(config.pretrained)

    @classmethod
    def from_arguments(cls, arguments: list[str], trust_code: bool = False) -> Self:
        return cls(resolve_config(ConfigLayer.from_arguments(arguments), trust_code=trust_code))

    @cached_property
    def fingerprint(self) -> RunFingerprint:
        """This prepares the corpus, which is identified by its content."""
        config: dict[str, Any] = self.config.to_dict() | {"corpus": self.datamodule.corpus.key}
        if self.config.out and self.config.ckpt_path:
            directory = RunDirectory(Path(self.config.out).resolve())
            if Path(self.config.ckpt_path).resolve() in (directory, directory.last_checkpoint):
                config["ckpt_path"] = None  # resumed in any case
        if self.config.init_from:
            config["init_from"] = compute_file_digest(require_checkpoint(self.config.init_from))[:20]
        if synthetic_pairs := self.datamodule.synthetic_pairs:
            config["data"]["synthetic"] = synthetic_pairs.directory.name
        return RunFingerprint.from_config(config, [self.config.module_class, self.model.model_class])

    @cached_property
    def directory(self) -> RunDirectory:
        if path := self.config.out or self.config.trainer.default_root_dir:
            return RunDirectory(path)
        return self.fingerprint.find_default_directory(get_architecture_name(self.model.options))

    def warn_of_cost(self) -> None:
        options = self.config.trainer
        if not uses_gpu(options.accelerator) and is_first_process():
            warn_of_cost(self.model.options, self.datamodule, options.max_epochs, options.max_steps)

    def check_directory(self) -> None:
        self.fingerprint.check_directory(self.directory)
        if self._reads_own_config and self.fingerprint.describe_difference(self.directory.read_settings()):
            raise UserError(f"this run would overwrite its input {self.directory.config}; choose another --out")

    def write_config(self) -> None:
        stored = self.directory.read_settings() if self.directory.has_outputs else {}  # with any keys of a table
        self.directory.write_settings(stored | self.fingerprint)
        if not self._reads_own_config:
            write_text(self.directory.config, yaml.safe_dump(self.config.to_dict(), sort_keys=False))

    def fit(self) -> dict[str, Any]:
        """Train, or resume from `last.ckpt`. Return the `training` and `resumed_from_step` of `result.json`."""
        start_time, directory, corpus = time.perf_counter(), self.directory, self.datamodule.corpus
        self.check_directory()
        if directory.result.exists() or (directory.model.exists() and not directory.last_checkpoint.exists()):
            return self._skip_training()
        if self.config.snapshots and "val" not in corpus.splits:
            raise UserError(f"--snapshots are taken at validations, and {corpus.name} has no val split")
        best_model = BestModelCheckpoint(directory.model, best=self.config.keep == "best")
        snapshots = [SnapshotCheckpoint(directory, self.config.snapshots)] if self.config.snapshots else []
        resume = ResumeCheckpoint(directory.last_checkpoint, directory.metrics, self.config.checkpoint_seconds)
        callbacks = [best_model, *snapshots, resume, _StatusCallback(resume)]
        metrics = self._build_trainer(callbacks, [MetricsFileLogger(directory.metrics), *self.loggers])
        trainer = self.trainer
        with (
            lock_directory(directory) if trainer.is_global_zero else nullcontext(),
            supervise_ranks(trainer),
            translate_trainer_errors(),
        ):
            self.check_directory()  # again, now that no other command can write
            checkpoint = self._find_resume_checkpoint()
            if trainer.is_global_zero:
                self.write_config()
            trainer.fit(self.model, datamodule=self.datamodule, ckpt_path=checkpoint, weights_only=True)
            if best_model.validated_step != trainer.global_step and "val" in corpus.splits:
                trainer.validate(self.model, datamodule=self.datamodule, verbose=False)  # it stopped within an epoch
            training = {
                "steps": trainer.global_step,
                "train_seconds": metrics.earlier_seconds + time.perf_counter() - start_time,
                "precision": trainer.precision,
                "devices": trainer.world_size,
            }
            record = {"training": training, "resumed_from_step": resume.resumed_from_step}
            if trainer.is_global_zero:
                write_json(directory.training_record, record)
                logger.info("The model is in %s", directory)
        return record

    def evaluate(self, command: Literal["validate", "test"]) -> dict[str, float]:
        checkpoint = require_checkpoint(self.config.ckpt_path or self.directory)
        read_checkpoint(checkpoint)  # for its one-line errors
        self._build_trainer([], [])
        evaluate = self.trainer.validate if command == "validate" else self.trainer.test
        with supervise_ranks(self.trainer), translate_trainer_errors():
            evaluate(self.model, datamodule=self.datamodule, ckpt_path=checkpoint, verbose=False, weights_only=True)
        if not self.trainer.callback_metrics:
            raise UserError(f"{self.datamodule.corpus.name} has no val split, or the trainer's limits leave no batch")
        return {name: float(score) for name, score in self.trainer.callback_metrics.items()}

    @property
    def is_global_zero(self) -> bool:
        return self.trainer.is_global_zero if hasattr(self, "trainer") else is_first_process()

    @property
    def _reads_own_config(self) -> bool:
        return self.directory.config.exists() and any(map(self.directory.config.samefile, self.config.files))

    def _skip_training(self) -> dict[str, Any]:
        """A scored run must not change, and without `last.ckpt` training would overwrite `model.ckpt` from step 0."""
        directory = self.directory
        if not directory.training_record.exists() and not directory.result.exists():
            raise UserError(
                f"{directory} has a model but no {directory.last_checkpoint.name} to resume from; "
                "to train again, choose another --out or delete that directory"
            )
        logger.info("Training has already finished. The model is in %s", directory)
        return read_json(directory.training_record, 1, "delete it") if directory.training_record.exists() else {}

    def _find_resume_checkpoint(self) -> Path | None:
        last_checkpoint = self.directory.last_checkpoint
        path = last_checkpoint if last_checkpoint.exists() else self.config.ckpt_path
        if not path:
            return None
        checkpoint = get_checkpoint_path(path, last_checkpoint.name)
        if "optimizer_states" not in read_checkpoint(checkpoint):
            raise UserError(f"{checkpoint} holds only weights; training continues from a run's {last_checkpoint.name}")
        return checkpoint

    def _build_trainer(self, callbacks: list[Callback], loggers: list[Any]) -> TrainingMetricsCallback:
        self._set_seed()
        metrics = TrainingMetricsCallback(show=self.config.trainer.enable_progress_bar is not False)
        self.trainer = build_trainer(self._trainer_options, self.directory, [metrics, *callbacks], loggers)
        return metrics

    def _set_seed(self) -> None:
        if (seed := self.config.seed_everything) is not False:
            seed_everything(None if seed is True else seed, workers=True, verbose=False)


class _StatusCallback(Callback):
    def __init__(self, resume: ResumeCheckpoint) -> None:
        self.resume = resume

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            report_status(resumed_from_step=self.resume.resumed_from_step)

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        if trainer.is_global_zero and trainer.global_step % 10 == 0:
            report_status(step=trainer.global_step, total_steps=pl_module.total_steps)
