"""The attention mechanisms. To add one, subclass `Attention`, define `score` and pass its class path."""

from nmt_lightning.attention.base import Attention, Memory

__all__ = ["Attention", "Memory"]
