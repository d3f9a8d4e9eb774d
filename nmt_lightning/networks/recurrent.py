"""The model that the papers share: an encoder, a recurrent decoder with optional attention, and an output layer."""

from typing import Any

from torch import Tensor
from torch.nn import functional

from nmt_lightning import ops
from nmt_lightning.attention import Attention, Memory
from nmt_lightning.attention.registry import build_attention
from nmt_lightning.data.tokenizers import EOS, PAD
from nmt_lightning.networks.base import SequenceModel
from nmt_lightning.networks.decoder import Decoder, DecoderState
from nmt_lightning.networks.initialization import initialize
from nmt_lightning.networks.options import AttentionOptions, RecurrentOptions
from nmt_lightning.networks.slots import ALL_SLOTS, ActiveSlots


class RecurrentModel(SequenceModel):
    """A subclass defines `build_encoder` and `build_decoder`."""

    Options = RecurrentOptions
    options: RecurrentOptions
    output: ops.Linear
    appends_eos = False  # whether the encoder's input ends with EOS, which the decoder can attend to

    def __init__(self, options: RecurrentOptions, source_vocabulary_size: int, target_vocabulary_size: int) -> None:
        super().__init__(options, source_vocabulary_size, target_vocabulary_size)
        self.encoder = self.build_encoder()
        self.decoder = self.build_decoder(self._build_attention())
        self.has_attention = self.decoder.attention is not None
        self.output_dropout = ops.Dropout(options.output_dropout)
        self.output = ops.Linear(self.decoder.feature_size, target_vocabulary_size, options.output_bias)
        if options.tie_embeddings != "none":
            self.output.weight = self.decoder.embedding.weight
        if options.tie_embeddings == "all":
            self.encoder.embedding.weight = self.decoder.embedding.weight

    def build_encoder(self) -> Any:
        """Return a module with `output_size` = D that maps source [B, S] and lengths [B] to an `EncoderOutput`."""
        raise NotImplementedError

    def build_decoder(self, attention: Attention | None) -> Decoder:
        raise NotImplementedError

    def reset_parameters(self) -> None:
        initialize(self)

    def encode_source(self, source: Tensor, lengths: Tensor) -> tuple[Memory, DecoderState]:
        if self.appends_eos:
            source, lengths = functional.pad(source, (0, 1)).scatter(1, lengths[:, None], EOS), lengths + 1
        return self.decoder.initialize_state(self.encoder(source, lengths))

    def decode_step(self, tokens: Tensor, memory: Memory, state: Any) -> tuple[Tensor, Tensor | None, DecoderState]:
        return self._step_decoder(self.decoder.embed_tokens(tokens), memory, state)

    def decode_targets(self, tokens: Tensor, memory: Memory, state: Any) -> tuple[Tensor, Tensor | None]:
        """Embed and project the tokens of all steps before the loop."""
        step_inputs = zip(*(part.unbind() for part in self.decoder.embed_tokens(tokens.T[..., None])), strict=True)
        return self._unroll(self._step_decoder, step_inputs, memory, state)

    def compute_features(self, outputs: Tensor) -> Tensor:
        return self.decoder.compute_readout(outputs)

    def step(self, tokens: Tensor, memory: Memory, state: DecoderState) -> tuple[Tensor, Tensor | None, DecoderState]:
        """Run the recurrent layers on the active slots only, and embed each distinct token once."""
        slots = ActiveSlots(tokens != PAD)
        distinct_tokens, inverse = slots.pack(tokens).unique(return_inverse=True)
        inputs = tuple(functional.embedding(inverse, part) for part in self.decoder.embed_tokens(distinct_tokens))
        state = state._replace(layers=slots.pack(state.layers), attentional=slots.pack(state.attentional))
        outputs, weights, state = self._step_decoder(inputs, memory, state, slots)
        state = state._replace(layers=slots.unpack(state.layers), attentional=slots.unpack(state.attentional))
        return self._compute_log_probs(outputs.flatten(0, 1)), weights, state

    def _step_decoder(
        self, inputs: tuple[Tensor, ...], memory: Memory, state: DecoderState, slots: ActiveSlots = ALL_SLOTS
    ) -> tuple[Tensor, Tensor | None, DecoderState]:
        """In evaluation mode, drop the weight on an appended EOS, which is not a source token."""
        outputs, weights, state = self.decoder.step(inputs, memory, state, slots)
        if weights is not None and self.appends_eos and not self.training:
            weights = weights[..., :-1].masked_fill(memory.padding[..., 1:], 0)
        return outputs, weights, state

    def _build_attention(self) -> Attention | None:
        options = self.options
        if not isinstance(options, AttentionOptions):
            return None
        sizes = options.hidden_size, self.encoder.output_size
        return build_attention(options.attention, options.attention_args, options.window, options.window_radius, *sizes)
