"""The LightningModule that trains any `SequenceModel`."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from inspect import signature
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from pydantic_core import to_jsonable_python
from torch import Tensor, nn
from torch.optim import Optimizer

from nmt_lightning.data.aligned import get_replacement_dictionary
from nmt_lightning.data.batching import Batch
from nmt_lightning.errors import UserError
from nmt_lightning.files import read_yaml
from nmt_lightning.inference.checkpoint import ENTRY, Model, parse_model_options, read_checkpoint, validate_checkpoint
from nmt_lightning.inference.translator import Translator
from nmt_lightning.metrics.torch_metrics import Bleu, Perplexity
from nmt_lightning.networks.architectures import build_network
from nmt_lightning.networks.base import SequenceModel
from nmt_lightning.registry import TrustCode
from nmt_lightning.search.options import SearchOptions
from nmt_lightning.training.alignment_shift import measure_alignment_delay
from nmt_lightning.training.callbacks import TrainingMetricsCallback
from nmt_lightning.training.datamodule import TranslationDataModule
from nmt_lightning.training.fine_tuning import get_data_options, require_same_network
from nmt_lightning.training.objective import Objective
from nmt_lightning.training.recipe import Recipe, RecipeScheduler
from nmt_lightning.training.sampling import Sampling
from nmt_lightning.training.signature import build_constructor
from nmt_lightning.validation import parse_options

RECIPE, SAMPLING, SEARCH = Recipe(), Sampling(), SearchOptions()


class TranslationModule(LightningModule):
    """Trains a `model_class`, which a subclass sets. `setup` builds it for the data module's vocabularies.

    Args:
        recipe: The loss, the optimizer and its learning rate.
        sampling: Scheduled sampling.
        search: Decoding for the test set, and the checkpoint's defaults. Validation decodes greedily.
    """

    model_class: ClassVar[type[SequenceModel]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "model_class" in vars(cls) and "__init__" not in vars(cls):
            cls.__init__ = build_constructor(cls, TranslationModule.__init__, cls.model_class.Options)  # type: ignore[method-assign]

    def __init__(
        self, recipe: Recipe = RECIPE, sampling: Sampling = SAMPLING, search: SearchOptions = SEARCH, **options: Any
    ) -> None:
        super().__init__()
        self.options = parse_options(self.model_class.Options, options)
        self.recipe = parse_options(Recipe, recipe) if isinstance(recipe, dict) else recipe
        self.sampling = parse_options(Sampling, sampling) if isinstance(sampling, dict) else sampling
        self.search = parse_options(SearchOptions, search) if isinstance(search, dict) else search
        self.perplexity = Perplexity()
        self.truth_probability = 1.0
        self._measured_step: int | None = None
        self._save_options()

    def _save_options(self) -> None:
        """Without `search`: LightningCLI would apply a checkpoint's hyperparameters over the command line."""
        options = {**asdict(self.options), "recipe": self.recipe, "sampling": self.sampling}
        self.save_hyperparameters(to_jsonable_python(options))

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: str | Path,
        map_location: Any = None,
        hparams_file: str | Path | None = None,
        strict: bool | None = None,
        weights_only: bool | None = None,
        trust_code: TrustCode = False,
        **overrides: Any,
    ) -> Self:
        """Return the module of a checkpoint or a run directory, by default on the CPU. `weights_only` is always on.

        `overrides` are `recipe`, `sampling`, `search`, or options that leave the weights' meaning unchanged (dropout).
        """
        checkpoint = read_checkpoint(checkpoint_path, map_location or "cpu")
        model = Model.from_checkpoint(checkpoint, str(checkpoint_path), trust_code, cls.model_class)
        options = {**vars(model.network.options), "search": model.search}
        hparams = (
            checkpoint.get("hyper_parameters", {}) | options | (read_yaml(Path(hparams_file)) if hparams_file else {})
        )
        accepted = {"recipe", "sampling", *options, *signature(cls).parameters}
        module = cls(**{name: value for name, value in hparams.items() if name in accepted} | overrides)
        module.start_from(model)
        module.load_state_dict(checkpoint["state_dict"], strict=strict is not False)  # a subclass may add parameters
        return module.to(next(iter(checkpoint["state_dict"].values())).device)

    def start_from(self, model: Model) -> None:
        """Copy the weights and vocabularies of `model`, and keep this module's dropout."""
        require_same_network(model.network.options, self.options, "only dropout may differ from it")
        with torch.random.fork_rng(devices=[]):
            network = build_network(self.options, len(model.source_tokenizer), len(model.target_tokenizer))
        network.load_state_dict(model.network.state_dict())
        self._set_model(replace(model, network=network))

    def fine_tuning_data(self, **options: Any) -> TranslationDataModule:
        """Return a data module whose text is encoded by the tokenizers of this trained module."""
        data = TranslationDataModule(**{**get_data_options(self.model), **options})
        data.use_vocabularies_of(self.model)
        return data

    def translator(self) -> Translator:
        """Return a `Translator` for the current weights."""
        full_precision = self._trainer is not None and self.trainer.precision in ("32-true", "64-true")
        return Translator(self.model, "fp32" if full_precision else "auto")

    def forward(self, batch: Batch) -> Tensor:
        """Return each target token's log-probability [B, T] under teacher forcing, 0 on padding."""
        return self.network.score_targets(batch)[0]

    @property
    def data(self) -> TranslationDataModule:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, TranslationDataModule):
            raise UserError("pass a TranslationDataModule as `datamodule`: the model takes its vocabularies from it")
        return data

    @property
    def learning_rate(self) -> float:
        """`recipe.learning_rate`, under the name that `Tuner.lr_find` sets."""
        return self.recipe.learning_rate

    @learning_rate.setter
    def learning_rate(self, value: float) -> None:
        self.recipe = replace(self.recipe, learning_rate=value)
        self._save_options()

    def configure_callbacks(self) -> list[Callback]:
        """`TrainingMetricsCallback` logs the training metrics under any Trainer."""
        callbacks = getattr(self.trainer, "callbacks", [])
        is_present = any(isinstance(callback, TrainingMetricsCallback) for callback in callbacks)
        return [] if is_present else [TrainingMetricsCallback(show=False)]

    def setup(self, stage: str) -> None:
        is_new = not hasattr(self, "model")
        if stage == "predict" and not is_new and getattr(self.trainer, "datamodule", None) is None:
            return
        corpus = self.data.corpus
        source, target = corpus.source_tokenizer, corpus.target_tokenizer
        if is_new:
            if self.options.requires_joint_vocabulary and source is not target:
                raise UserError("tie_embeddings=all requires one vocabulary for both languages (--data.joint=true)")
            network = build_network(self.options, len(source), len(target))
            with torch.no_grad():
                network.reset_parameters()
            self._set_model(Model(network, source, target, corpus.pair, self.search))
        else:
            self._require_vocabularies(source.state_dict(), target.state_dict())
        if stage == "fit" or is_new:  # a trained model keeps its dictionary, and adds the missing words
            dictionary = get_replacement_dictionary(corpus) if self.network.has_attention else {}
            self.model.dictionary, self.model.is_demo = dictionary | self.model.dictionary, corpus.is_demo

    def _set_model(self, model: Model) -> None:
        model.search = self.search
        self.model = model
        self.bleu = Bleu(pair=model.pair)
        self.network: SequenceModel = model.network.train(self.training)
        self._built_layout = _get_layout(self.network)
        self.translator().resolve_search_options()  # raises before any training if `search` requires attention

    # Training

    def configure_optimizers(self) -> OptimizerLRScheduler:
        """Return `{"optimizer": ..., "lr_scheduler": ...}`. The scheduler steps after every optimizer step."""
        has_scaler = getattr(self.trainer.precision_plugin, "scaler", None) is not None
        optimizer = self.recipe.make_optimizer(self.network, fused=not has_scaler)  # fused would clip scaled gradients
        step_counts = self._count_steps()
        scheduler = RecipeScheduler(optimizer, lambda step: self.recipe.compute_learning_rate(step, *step_counts))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def _count_steps(self) -> tuple[int, float]:
        """Return the optimizer steps of an epoch and of the whole run, which may be infinite."""
        steps_per_epoch = self.data.count_steps_per_epoch()
        limits = [self.trainer.max_steps, (self.trainer.max_epochs or -1) * steps_per_epoch]
        return steps_per_epoch, min((limit for limit in limits if limit >= 0), default=math.inf)

    def on_train_start(self) -> None:
        if _get_layout(self.network) != self._built_layout:
            raise UserError(
                f"{type(self).__name__} replaces layers of its network, so its checkpoints would not load; "
                f"set its model_class to a subclass of {self.model_class.__name__} (see docs/your-own-model.md)"
            )
        _, self.total_steps = self._count_steps()
        self._objective = Objective(self.network, self.recipe, self.sampling, self.data.corpus.splits["train"].target)
        excluded = () if self.recipe.clip_embeddings else set(self.network.get_parameter_groups().embeddings)
        self._clipped_parameters = list(self.parameters())
        self._norm_parameters = [parameter for parameter in self._clipped_parameters if parameter not in excluded]
        for config in self.trainer.lr_scheduler_configs:
            if isinstance(config.scheduler, RecipeScheduler):
                config.scheduler.set_step(self.global_step)

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        """The sampling probability and the random seed are functions of the step, so resuming needs no state."""
        self.truth_probability = self.sampling.compute_truth_probability(self.global_step, self.total_steps)
        entropy = (int(os.environ.get("PL_GLOBAL_SEED", 0)), self.current_epoch, batch_idx, self.global_rank)
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        (torch.cuda if self.device.type == "cuda" else torch.default_generator).manual_seed(seed)

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Any]:
        # Lightning and DDP average over batches and ranks. `batch_count` undoes that, for a mean over the whole step.
        batch_count = self.trainer.accumulate_grad_batches * self.trainer.world_size
        scale = batch_count / (batch.step_tokens if self.recipe.loss_per == "token" else batch.step_sentences)
        loss, nll = self._objective.compute_loss(batch, self.truth_probability)
        return {"loss": scale * loss, "summed_loss": loss.detach(), "summed_nll": nll}

    def configure_gradient_clipping(
        self, optimizer: Optimizer, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        """All gradients are scaled. Under `clip_embeddings=False` the norm omits those of the embeddings."""
        if not gradient_clip_val:
            return
        if gradient_clip_algorithm == "value":
            nn.utils.clip_grad_value_(self._clipped_parameters, gradient_clip_val)
            return
        gradients = [parameter.grad.flatten() for parameter in self._norm_parameters if parameter.grad is not None]
        norm = torch.stack([gradient @ gradient for gradient in gradients]).sum().sqrt()
        nn.utils.clip_grads_with_norm_(self._clipped_parameters, gradient_clip_val, norm)

    def on_train_end(self) -> None:
        self._update_alignment_delay()

    def _update_alignment_delay(self) -> None:
        if self._measured_step != self.global_step and getattr(self.trainer, "datamodule", None) is not None:
            self.model.measured_delay = measure_alignment_delay(self.model, self.data.corpus)
            self._measured_step = self.global_step

    # Validation and test: each rank sums its own sentences, and the metrics reduce once at the end.

    def on_validation_epoch_start(self) -> None:
        self._update_alignment_delay()
        self._reset_metrics()

    def on_test_epoch_start(self) -> None:
        self._reset_metrics()

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self.perplexity.update(-self(batch).sum(), len(batch.non_padding_indices))
        self._evaluated_rows += batch.indices.tolist()

    test_step = validation_step

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val", beam=1)

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def _reset_metrics(self) -> None:
        self._evaluated_rows: list[int] = []
        self.perplexity.reset()
        self.bleu.reset()

    def _log_scores(self, split: str, **search: Any) -> None:
        """During `fit`, `TrainingMetricsCallback` passes the scores to the loggers, at the training metrics' step."""
        sources, references = (
            [lines[row] for row in self._evaluated_rows] for lines in self.data.corpus.get_text(split)
        )
        if sources:
            self.bleu.update(self.translator().translate(sources, **search), references)
        scores: dict[str, Tensor] = {f"{split}/ppl": self.perplexity.compute(), f"{split}/bleu": self.bleu.compute()}
        self.log_dict(scores, prog_bar=True, logger=False if self.trainer.state.fn == "fit" else None)

    # Prediction

    def on_predict_start(self) -> None:
        self._predict_translator = self.translator()

    def on_predict_end(self) -> None:
        del self._predict_translator

    def predict_step(self, batch: Sequence[str] | Batch, batch_idx: int, dataloader_idx: int = 0) -> list[str]:
        """Return the translation of each source sentence of `batch`, under `search`."""
        if not isinstance(batch, Batch):
            return self._predict_translator.translate(batch)
        rows = zip(batch.source.tolist(), batch.source_lengths.tolist(), strict=True)
        return self._predict_translator.translate_token_ids([token_ids[:length] for token_ids, length in rows])

    # Checkpoints

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._update_alignment_delay()
        checkpoint[ENTRY] = self.model.to_entry()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """The checkpoint's class paths are compared with this module's, and never imported."""
        checkpoint.update(validate_checkpoint(checkpoint, "the checkpoint"))
        entry = checkpoint[ENTRY]
        self._require_vocabularies(entry["source_tokenizer"], entry["target_tokenizer"])
        options = parse_model_options(entry, self.model_class, "the checkpoint")
        require_same_network(options, self.options, "pass its run's config.yaml")
        self.model.measured_delay, self.model.dictionary = entry["measured_delay"], entry["dictionary"]
        self._measured_step = None

    def _require_vocabularies(self, source: dict[str, Any], target: dict[str, Any]) -> None:
        if (self.model.source_tokenizer.state_dict(), self.model.target_tokenizer.state_dict()) != (source, target):
            raise UserError(
                "the checkpoint's vocabularies differ from those of the data; pass its run's config.yaml, "
                "or fine-tune with --init_from (in Python, on the module's fine_tuning_data)"
            )


def _get_layout(network: nn.Module) -> tuple[list[nn.Module], dict[str, torch.Size]]:
    """Return the network with its direct submodules, and the shape of each parameter."""
    return [network, *network.children()], {name: weight.shape for name, weight in network.named_parameters()}
