"""The papers that brought attention to machine translation, reproduced in PyTorch Lightning."""

lazy from nmt_lightning.inference.translator import Translator  # so that commands which need no torch start quickly

__all__ = ["Translator"]
