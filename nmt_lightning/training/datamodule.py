"""The Lightning data module of a prepared corpus."""

import logging
import math
import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from lightning.pytorch import LightningDataModule, Trainer
from torch.utils.data import DataLoader

from nmt_lightning.data.batching import Batch, LengthBucketSampler
from nmt_lightning.data.corpus import Corpus, prepare_corpus
from nmt_lightning.data.grouping import SentenceGroups
from nmt_lightning.data.length_limits import LengthLimits
from nmt_lightning.data.loaders import BatchReader, EvaluationLoader, TrainingLoader
from nmt_lightning.data.mixture import Mixture
from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.data.splits import Pairs, Split
from nmt_lightning.data.synthetic import prepare_synthetic
from nmt_lightning.data.tokenizers import Tokenizer
from nmt_lightning.errors import UserError
from nmt_lightning.inference.checkpoint import Model
from nmt_lightning.inference.translator import BATCH_SIZE
from nmt_lightning.training.fine_tuning import require_same_tokenization
from nmt_lightning.validation import validate_value

logger = logging.getLogger("nmt_lightning")

MAX_SYNTHETIC_RATIO = 100


class _TrainerSyncedLoader(TrainingLoader):
    """Derives its epoch and position from the trainer's count of completed batches.

    That count is correct in every checkpoint. The epoch that Lightning passes to `set_epoch` is not: it skips ahead
    when a run with `max_steps` resumes from the end of an epoch.
    """

    trainer: Trainer | None = None

    def __iter__(self) -> Iterator[Batch]:
        # As a generator, this runs at the first batch: Lightning calls iter() before it has restored its counters.
        if self.trainer is not None and self.trainer.training:
            progress = self.trainer.fit_loop.epoch_loop.batch_progress
            earlier_batch_count = progress.total.completed - progress.current.completed
            epoch = math.ceil(earlier_batch_count / self.trainer.num_training_batches)
            self.load_state_dict({"epoch": epoch, "consumed": progress.current.completed})
        yield from super().__iter__()


class TranslationDataModule(LightningDataModule):
    """Parallel text in batches of similar length.

    Args:
        max_length: Exclude training pairs with more tokens on either side. Validation and test keep every pair.
            With `concatenate`, a longer group of pairs is split.
        batch_tokens: The maximum number of target tokens in one device's batch.
        batch_sentences: The number of sentences in one device's batch. Overrides `batch_tokens`.
        workers: The number of processes that assemble batches. With 0, the training process does.
        synthetic: A directory with `train.<source>` and `train.<target>`, as `nmt backtranslate` writes, to mix in.
        synthetic_ratio: The number of synthetic pairs in an epoch for each real pair.
        max_source_length: Overrides `max_length` for the source.
        max_target_length: Overrides `max_length` for the target.
        max_excluded_fraction: Stop if the length limits exclude more than this fraction of the training pairs.
    """

    def __init__(
        self,
        max_length: int | None = 100,
        batch_tokens: int = 1800,
        batch_sentences: int | None = None,
        workers: int = 0,
        synthetic: str | None = None,
        synthetic_ratio: float = 1.0,
        max_source_length: int | None = None,
        max_target_length: int | None = None,
        max_excluded_fraction: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        self.settings = CorpusSettings(**kwargs)
        self.max_length = validate_value("--data.max_length", max_length, int | None, ge=1)
        self.max_source_length = validate_value("--data.max_source_length", max_source_length, int | None, ge=1)
        self.max_target_length = validate_value("--data.max_target_length", max_target_length, int | None, ge=1)
        self.max_excluded_fraction = validate_value(
            "--data.max_excluded_fraction", max_excluded_fraction, float, ge=0, le=1
        )
        self.batch_tokens = validate_value("--data.batch_tokens", batch_tokens, int, ge=1)
        self.batch_sentences = validate_value("--data.batch_sentences", batch_sentences, int | None, ge=1)
        self.workers = validate_value("--data.workers", workers, int, ge=0)
        self.synthetic_ratio = validate_value(
            "--data.synthetic_ratio", synthetic_ratio, float, gt=0, le=MAX_SYNTHETIC_RATIO
        )
        self.synthetic_directory = synthetic
        self._tokenizers: list[Tokenizer] = []
        self._training_samplers: dict[int, LengthBucketSampler] = {}  # by the number of batches per step

    def use_vocabularies_of(self, model: Model) -> None:
        """Encode the text with the tokenizers of `model` instead of new ones. Call this before reading `corpus`."""
        require_same_tokenization(model, self.settings)
        self._tokenizers = [model.source_tokenizer, model.target_tokenizer]

    @cached_property
    def corpus(self) -> Corpus:
        return prepare_corpus(self.settings, self._tokenizers)

    @cached_property
    def synthetic_pairs(self) -> Split | None:
        if self.synthetic_directory is None:
            return None
        return prepare_synthetic(self.synthetic_directory, self.corpus, self.settings)

    def prepare_data(self) -> None:
        _ = self.corpus

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self.check_length_limits()

    def check_length_limits(self) -> None:
        """Raise `UserError` if the length limits exclude more than `max_excluded_fraction` of the training pairs."""
        _ = self._length_limits

    def count_steps_per_epoch(self) -> int:
        """Count an epoch's optimizer steps. Unlike `Trainer.estimated_stepping_batches`, this sets up no loader."""
        batch_count = len(self._get_training_sampler()) // self._world_size
        if self.trainer is not None:
            limit = self.trainer.limit_train_batches
            batch_count = min(batch_count, limit) if isinstance(limit, int) else int(batch_count * limit)
        return math.ceil(batch_count / self._accumulated_batches)

    def train_dataloader(self) -> TrainingLoader:
        seed = int(os.environ.get("PL_GLOBAL_SEED", 0))
        sampler, mixture = self._get_training_sampler(), self._mixture
        reader = self._make_reader(mixture.split if mixture else self.corpus.splits["train"])
        loader = _TrainerSyncedLoader(
            reader, sampler, seed, self._rank, self._world_size, self._accumulated_batches, mixture, self._groups
        )
        loader.trainer = self.trainer
        return loader

    def val_dataloader(self) -> EvaluationLoader | list[EvaluationLoader]:
        return self._make_evaluation_loader("val") if "val" in self.corpus.splits else []

    def test_dataloader(self) -> EvaluationLoader:
        if "test" not in self.corpus.splits:
            raise UserError(f"{self.corpus.name} has no test split; split one off with --data.test_size=N")
        return self._make_evaluation_loader("test")

    def predict_dataloader(self) -> DataLoader[Any]:
        """Return the test split's source sentences, in order."""
        self.test_dataloader()  # raises if there is no test split
        sources: Any = self.corpus.get_text("test")[0]
        return DataLoader(sources, batch_size=BATCH_SIZE)

    @cached_property
    def _length_limits(self) -> LengthLimits:
        limits = LengthLimits(self.max_length, self.max_source_length, self.max_target_length)
        train = self.corpus.splits["train"]
        is_long = limits.find_long_sides(train.source_lengths, train.target_lengths)
        excluded_count = int(is_long.any(axis=0).sum())
        options = limits.format_options(tuple(side for side in (0, 1) if is_long[side].any()))
        if excluded_count > self.max_excluded_fraction * len(train):
            raise UserError(
                f"{options} would exclude {excluded_count:,} of {len(train):,} training pairs, whose sources have up "
                f"to {train.source_lengths.max():,} tokens and targets up to {train.target_lengths.max():,}; raise "
                "--data.max_length, --data.max_source_length or --data.max_target_length, or else "
                f"--data.max_excluded_fraction={self.max_excluded_fraction}"
            )
        if excluded_count:
            self._log_on_rank_zero(f"Excluding {excluded_count:,} training pairs over {options}")
        return limits

    @cached_property
    def _mixture(self) -> Mixture | None:
        if self.synthetic_pairs is None:
            return None
        mixture = Mixture(self.corpus.splits["train"], self.synthetic_pairs, self.synthetic_ratio, self._length_limits)
        self._log_on_rank_zero(
            f"Each epoch draws {mixture.sample_size:,} from the {mixture.pool_size:,} pairs of --data.synthetic"
        )
        return mixture

    @cached_property
    def _groups(self) -> SentenceGroups | None:
        max_size = self.settings.concatenate
        if max_size == 1:
            return None
        pairs = self._mixture or self.corpus.splits["train"]
        groups = SentenceGroups(pairs.source_lengths, pairs.target_lengths, max_size, self._length_limits)
        self._log_on_rank_zero(
            f"Inputs are joined, 1 to {max_size} sentence pairs each, in every split (--data.concatenate): "
            f"{groups.row_count:,} training pairs make {len(groups.start_slots):,} examples"
        )
        return groups

    def _get_training_sampler(self) -> LengthBucketSampler:
        batches_per_step = self._world_size * self._accumulated_batches
        if batches_per_step not in self._training_samplers:
            pairs = self._groups or self._mixture or self.corpus.splits["train"]
            lengths = pairs.source_lengths, pairs.target_lengths
            self._training_samplers[batches_per_step] = LengthBucketSampler(
                *lengths, self.batch_tokens, self.batch_sentences, self._length_limits, batches_per_step
            )
        return self._training_samplers[batches_per_step]

    def _make_evaluation_loader(self, name: str) -> EvaluationLoader:
        split = self.corpus.splits[name]
        sampler = LengthBucketSampler(
            split.source_lengths, split.target_lengths, self.batch_tokens, self.batch_sentences
        )
        return EvaluationLoader(self._make_reader(split), sampler, self._rank, self._world_size)

    def _make_reader(self, split: Pairs) -> BatchReader:
        is_cuda = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        return BatchReader(split, self.workers, pin_memory=is_cuda)

    def _log_on_rank_zero(self, message: str) -> None:
        if self._rank == 0:
            logger.info(message)

    @property
    def _rank(self) -> int:
        return self.trainer.global_rank if self.trainer else 0

    @property
    def _world_size(self) -> int:
        return self.trainer.world_size if self.trainer else 1

    @property
    def _accumulated_batches(self) -> int:
        return self.trainer.accumulate_grad_batches if self.trainer else 1
