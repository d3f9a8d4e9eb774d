"""Plain `nn.Module`s. To add one, subclass `SequenceModel` or a built-in model and give its class path."""

from nmt_lightning.networks.architectures import (
    CoverageModel,
    LuongModel,
    RNNencdecModel,
    RNNsearchModel,
    SutskeverModel,
)
from nmt_lightning.networks.base import ModelOptions, ParameterGroups, SequenceModel
from nmt_lightning.networks.encoder import EncoderOutput

__all__ = [
    "CoverageModel",
    "EncoderOutput",
    "LuongModel",
    "ModelOptions",
    "ParameterGroups",
    "RNNencdecModel",
    "RNNsearchModel",
    "SequenceModel",
    "SutskeverModel",
]
