"""Metrics, a file each. To add one, subclass `CorpusMetric`. Only `torch_metrics` imports torch."""

from nmt_lightning.metrics.base import CorpusMetric

__all__ = ["CorpusMetric"]
