"""The built-in models, and the registry of all models."""

from torch import nn

from nmt_lightning.attention import Attention
from nmt_lightning.errors import UserError
from nmt_lightning.networks.bahdanau import BahdanauDecoder
from nmt_lightning.networks.base import ModelOptions, SequenceModel
from nmt_lightning.networks.decoder import Decoder
from nmt_lightning.networks.encoder import RecurrentEncoder
from nmt_lightning.networks.luong import LuongDecoder
from nmt_lightning.networks.options import (
    CoverageOptions,
    LuongOptions,
    RNNencdecOptions,
    RNNsearchOptions,
    SutskeverOptions,
)
from nmt_lightning.networks.recurrent import RecurrentModel
from nmt_lightning.registry import Registry, get_class_path


class SutskeverModel(RecurrentModel):
    """Sutskever et al. (2014): the encoder's final states initialize the decoder."""

    Options = SutskeverOptions
    options: SutskeverOptions

    def build_encoder(self) -> nn.Module:
        options = self.options
        hidden_size = options.hidden_size // 2 if options.encoder == "bidirectional" else options.hidden_size
        return RecurrentEncoder(self.source_vocabulary_size, options, options.encoder, hidden_size, options.layers)

    def build_decoder(self, attention: Attention | None) -> Decoder:
        return LuongDecoder(self.target_vocabulary_size, self.options, attention, input_feeding=False)


class LuongModel(SutskeverModel):
    """Luong et al. (2015): global or local attention from the current state, with input feeding."""

    Options = LuongOptions
    options: LuongOptions

    def __init__(self, options: LuongOptions, source_vocabulary_size: int, target_vocabulary_size: int) -> None:
        super().__init__(options, source_vocabulary_size, target_vocabulary_size)
        if self.decoder.attention is not None and self.decoder.attention.content_based:
            self.alignment_delays = {"measured": (1, 0), "always": (1,), "never": (0,)}[options.alignment_shift]

    def build_decoder(self, attention: Attention | None) -> Decoder:
        return LuongDecoder(self.target_vocabulary_size, self.options, attention, self.options.input_feeding)


class RNNencdecModel(RecurrentModel):
    """Cho et al. (2014), as Bahdanau ran it: the encoder's last state is an input of every step."""

    Options = RNNencdecOptions
    options: RNNencdecOptions
    appends_eos = True

    def build_encoder(self) -> nn.Module:
        return RecurrentEncoder(self.source_vocabulary_size, self.options, "forward", self.options.hidden_size)

    def build_decoder(self, attention: Attention | None) -> Decoder:
        return BahdanauDecoder(self.target_vocabulary_size, self.options, attention, self.encoder.output_size)


class RNNsearchModel(RNNencdecModel):
    """Bahdanau et al. (2015): attention from the previous state, over a bidirectional encoder."""

    Options = RNNsearchOptions

    def build_encoder(self) -> nn.Module:
        return RecurrentEncoder(self.source_vocabulary_size, self.options, "bidirectional", self.options.hidden_size)

    def build_decoder(self, attention: Attention | None) -> Decoder:
        if attention is None:
            raise UserError("RNNsearch requires attention, but attention='none'; use --model=RNNencdec")
        return super().build_decoder(attention)


class CoverageModel(RNNsearchModel):
    """Tu et al. (2016): RNNsearch whose attention scores depend on a coverage vector."""

    Options = CoverageOptions


#: By the names that checkpoints store.
ARCHITECTURES: dict[str, type[SequenceModel]] = {
    "sutskever": SutskeverModel,
    "luong": LuongModel,
    "rnnencdec": RNNencdecModel,
    "rnnsearch": RNNsearchModel,
    "coverage": CoverageModel,
}
MODELS = Registry("model", SequenceModel, ARCHITECTURES)


def get_architecture_name(options: ModelOptions | type[ModelOptions]) -> str:
    """Return the name of a built-in model, or the class path of any other."""
    names = {model_class: name for name, model_class in ARCHITECTURES.items()}
    return names.get(options.model_class) or get_class_path(options.model_class)


def build_network(options: ModelOptions, source_vocabulary_size: int, target_vocabulary_size: int) -> SequenceModel:
    """Return the model of `options`, before `reset_parameters`."""
    return options.model_class(options, source_vocabulary_size, target_vocabulary_size)
