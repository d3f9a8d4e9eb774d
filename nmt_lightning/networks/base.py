"""The interface of every model. B sentences, K hypotheses of each, S source and T target positions, V target tokens."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from nmt_lightning import ops
from nmt_lightning.attention import Attention
from nmt_lightning.data.batching import Batch
from nmt_lightning.data.tokenizers import BOS, PAD
from nmt_lightning.errors import UserError
from nmt_lightning.networks.slots import ActiveSlots
from nmt_lightning.ops.candidates import Candidates
from nmt_lightning.ops.loss import CHUNK_ROWS
from nmt_lightning.validation import validate_fields

#: Scheduled sampling: (the true previous tokens [B, 1], the previous step's logits [B, 1, V]) -> the input tokens.
TokenSampler = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """A model's hyperparameters. Each field becomes a flag, a YAML key and a key of the checkpoint."""

    model_class: ClassVar[type[SequenceModel]]
    right_to_left = False  # a subclass that declares this as a field can generate the last token first

    def __post_init__(self) -> None:
        validate_fields(self)

    @property
    def requires_joint_vocabulary(self) -> bool:
        return False

    @property
    def is_paper_scale(self) -> bool:
        """Whether to print a cost estimate before training on a CPU. The model must then build on the meta device."""
        return False

    def get_extension_names(self) -> list[str]:
        """Return the values that the model resolves to classes. A checkpoint's must pass `require_trust`."""
        return []

    def get_weight_signature(self) -> dict[str, Any]:
        """Return the options that must be equal for the weights of two models to be interchangeable."""
        return {name: value for name, value in vars(self).items() if not name.endswith("dropout")}


class ParameterGroups(NamedTuple):
    """The roles by which a `Recipe` optimizes parameters. A parameter without one gets the recipe's defaults."""

    embeddings: Sequence[nn.Parameter]  # left out of the clipping norm under clip_embeddings=False
    matrices: Sequence[nn.Parameter]  # orthogonalized under optimizer=muon
    steering: Sequence[nn.Parameter]  # at steering_share of the learning rate under optimizer=adam
    custom: Sequence[dict[str, Any]] = ()  # torch.optim groups; `lr_scale` multiplies the scheduled learning rate


class SequenceModel(nn.Module):
    """A subclass declares `Options`, sets `output`, and defines `encode_source` and `decode_step`.

    The memory and the state are nested tuples of tensors, [B, ...] and [B, K, ...], which search reorders.
    """

    Options: ClassVar[type[ModelOptions]] = ModelOptions
    #: features [..., F] -> logits [..., V]. An `nn.Linear` is fused with the loss, and allows a sampled softmax.
    output: nn.Module
    #: Whether `decode_step` returns weights. Alignment, coverage_penalty and unknown-word replacement require them.
    has_attention = False
    #: Target token t is aligned by the attention of step t + one of these. Training measures which.
    alignment_delays: tuple[int, ...] = (0,)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Give each model an `Options` dataclass of its own, so that an instance of it identifies the model."""
        super().__init_subclass__(**kwargs)
        if not issubclass(cls.Options, ModelOptions):
            raise UserError(f"{cls.__name__}.Options must be a subclass of nmt_lightning.networks.ModelOptions")
        if cls.Options is ModelOptions or "model_class" in vars(cls.Options):
            names = {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}.Options"}
            cls.Options = type("Options", (cls.Options,), names)
        if "__dataclass_fields__" not in vars(cls.Options):
            dataclass(cls.Options, frozen=True, kw_only=True)
        cls.Options.model_class = cls

    def __init__(self, options: ModelOptions, source_vocabulary_size: int, target_vocabulary_size: int) -> None:
        super().__init__()
        self.options = options
        self.source_vocabulary_size, self.target_vocabulary_size = source_vocabulary_size, target_vocabulary_size
        self.output_dropout: nn.Module = nn.Identity()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def encode_source(self, source: Tensor, lengths: Tensor) -> tuple[Any, Any]:
        """source [B, S] padded on the right, lengths [B] -> the memory, and the initial state with K = 1."""
        raise NotImplementedError(f"{type(self).__name__} must define encode_source")

    def decode_step(self, tokens: Tensor, memory: Any, state: Any) -> tuple[Tensor, Tensor | None, Any]:
        """The previous tokens [B, K], BOS at first -> outputs [B, K, *], attention [B, K, S] or None, the state."""
        raise NotImplementedError(f"{type(self).__name__} must define decode_step")

    def decode_targets(self, tokens: Tensor, memory: Any, state: Any) -> tuple[Tensor, Tensor | None]:
        """Teacher forcing: the previous tokens [B, T] -> outputs [B, T, *], and attention [B, T, S] or None.

        Override this to compute all positions in parallel. The attention is not used in training mode.
        """
        return self._unroll(self.decode_step, tokens.T[..., None].unbind(), memory, state)

    def compute_features(self, outputs: Tensor) -> Tensor:
        """outputs [..., *] -> the input of `output` [..., F]. It runs outside the loop over steps."""
        return outputs

    def step(self, tokens: Tensor, memory: Any, state: Any) -> tuple[Tensor, Tensor | None, Any]:
        """For search: tokens [B, K], PAD in empty slots -> log-probabilities [N, V] of the others, attention, state."""
        outputs, weights, state = self.decode_step(tokens, memory, state)
        return self._compute_log_probs(ActiveSlots(tokens != PAD).pack(outputs).flatten(0, 1)), weights, state

    def compute_loss(
        self,
        batch: Batch,
        smoothing: float = 0.0,
        sample_tokens: TokenSampler | None = None,
        candidates: Candidates | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Return the label-smoothed loss and the detached negative log-likelihood, summed over the target tokens."""
        target = self._to_generation_order(batch.target)
        with ops.matmul_context(target.device):
            outputs, _ = self._decode_batch(batch, target, sample_tokens)
            features = self.output_dropout(self.compute_features(outputs.index_select(0, batch.non_padding_indices)))
            targets = target.T.flatten().index_select(0, batch.non_padding_indices)
            if isinstance(self.output, nn.Linear):
                return ops.output_loss(features, self.output.weight, self.output.bias, targets, smoothing, candidates)
            if candidates is not None:
                raise UserError(f"softmax_candidates requires {type(self).__name__}.output to be an nn.Linear")
            logits = self.output(features)
            loss = functional.cross_entropy(logits, targets, reduction="sum", label_smoothing=smoothing)
            return loss, functional.cross_entropy(logits.detach(), targets, reduction="sum")

    def score_targets(self, batch: Batch, delay: int = 0) -> tuple[Tensor, Tensor | None]:
        """Forced decoding -> each target token's log-probability [B, T], 0 on padding, and attention [B, T, S].

        Both are in reading order. A token's attention is that of the step `delay` after the one that generates it.
        """
        target = self._to_generation_order(batch.target)
        with ops.matmul_context(target.device):
            outputs, attention = self._decode_batch(batch, target)
            chunks = zip(outputs.split(CHUNK_ROWS), target.T.reshape(-1, 1).split(CHUNK_ROWS), strict=True)
            scores = torch.cat([self._compute_log_probs(rows).gather(1, token_ids) for rows, token_ids in chunks])
        scores = scores.view(-1, len(target)).T.masked_fill(target == PAD, 0)
        steps = self._get_generation_steps(target)
        if attention is not None:
            attention = attention.take_along_dim((steps + delay).clamp(max=steps.shape[1] - 1)[..., None], 1)
        return scores.gather(1, steps), attention

    def reset_parameters(self) -> None:
        """Set the initial weights; called once, under `no_grad`. By default layers keep those of their constructors."""
        for attention in self._get_modules(Attention):
            attention.initialize_parameters("modern")

    def get_parameter_groups(self) -> ParameterGroups:
        """By default `matrices` are the 2-D parameters outside `output` and the `nn.Embedding` layers."""
        embeddings = [module.weight for module in self._get_modules(nn.Embedding)]
        excluded = {*embeddings, *self.output.parameters()}
        matrices = [parameter for parameter in self.parameters() if parameter.dim() == 2 and parameter not in excluded]
        steering = [weight for module in self._get_modules(Attention) for weight in module.get_steering_parameters()]
        return ParameterGroups(embeddings, matrices, steering)

    def _get_modules(self, module_class: type) -> list[Any]:
        return [module for module in self.modules() if isinstance(module, module_class)]

    def _decode_batch(
        self, batch: Batch, target: Tensor, sample_tokens: TokenSampler | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """target [B, T] in generation order -> time-major outputs [T * B, *], and attention [B, T, S] or None."""
        memory, state = self.encode_source(batch.source, batch.source_lengths)
        tokens = functional.pad(target[:, :-1], (1, 0), value=BOS)
        if sample_tokens is None:
            outputs, attention = self.decode_targets(tokens, memory, state)
        else:
            step_tokens = tokens.T[..., None].unbind()
            outputs, attention = self._unroll(self.decode_step, step_tokens, memory, state, sample_tokens)
        return outputs.transpose(0, 1).flatten(0, 1), attention

    def _unroll(
        self,
        step: Callable[[Any, Any, Any], tuple[Tensor, Tensor | None, Any]],
        step_inputs: Iterable[Any],
        memory: Any,
        state: Any,
        sample_tokens: TokenSampler | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """Call `step` on each of T inputs -> outputs [B, T, *], and in evaluation mode attention [B, T, S]."""
        outputs: list[Tensor] = []
        attention = []
        for inputs in step_inputs:
            if sample_tokens and outputs:
                with torch.no_grad():
                    inputs = sample_tokens(inputs, self.output(self.compute_features(outputs[-1])))
            output, weights, state = step(inputs, memory, state)
            outputs.append(output)
            if weights is not None and not self.training:
                attention.append(weights)
        return torch.stack(outputs).squeeze(2).transpose(0, 1), torch.cat(attention, 1) if attention else None

    def _compute_log_probs(self, outputs: Tensor) -> Tensor:
        logits = self.output(self.compute_features(outputs))
        in_place = isinstance(self.output, nn.Linear) and not logits.requires_grad  # to stay in the CPU cache
        return torch.log_softmax(logits, -1, out=logits if in_place else None)

    def _get_generation_steps(self, target: Tensor) -> Tensor:
        """target [B, T] -> the step that generates each token [B, T]: an involution that fixes EOS and PAD."""
        positions = torch.arange(target.shape[1], device=target.device).expand_as(target)
        if not self.options.right_to_left:
            return positions
        lengths = (target != PAD).sum(1, keepdim=True) - 1
        return torch.where(positions < lengths, lengths - 1 - positions, positions)

    def _to_generation_order(self, target: Tensor) -> Tensor:
        return target.gather(1, self._get_generation_steps(target)) if self.options.right_to_left else target
