"""Lightning: a module for each model on a shared base, the data module, schedules and callbacks."""

from nmt_lightning.training.architectures import Coverage, Luong, RNNencdec, RNNsearch, Sutskever
from nmt_lightning.training.datamodule import TranslationDataModule
from nmt_lightning.training.module import TranslationModule
from nmt_lightning.training.recipe import Recipe
from nmt_lightning.training.sampling import Sampling

__all__ = [
    "Coverage",
    "Luong",
    "RNNencdec",
    "RNNsearch",
    "Recipe",
    "Sampling",
    "Sutskever",
    "TranslationDataModule",
    "TranslationModule",
]
