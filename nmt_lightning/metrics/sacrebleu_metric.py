"""The base of the metrics whose statistics and signature are sacreBLEU's. It holds every private sacreBLEU call."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, ClassVar

from sacrebleu.metrics.base import Metric

from nmt_lightning.metrics.base import CorpusMetric


class SacrebleuMetric(CorpusMetric):
    interval_format: ClassVar[str | None] = ".1f"

    @abstractmethod
    def get_backend(self) -> Metric:
        """Return the sacreBLEU object, from `build_backend`."""

    def compute_statistics(self, hypothesis: str, references: tuple[str, ...]) -> Sequence[float]:
        backend = self.get_backend()
        # No public method returns the statistics of chrF; sacreBLEU's significance tests use these too.
        segment = backend._preprocess_segment(hypothesis)
        return backend._compute_segment_statistics(segment, _prepare_references(backend, references))

    def get_signature(self, reference_count: int) -> str | None:
        backend = self.get_backend()
        backend.num_refs = reference_count
        return str(backend.get_signature())


@cache
def build_backend(backend_class: type[Metric], **options: Any) -> Metric:
    """Cached here and not on the metric, which has to be picklable: a MeCab tokenizer is not."""
    return backend_class(**options)


@lru_cache(maxsize=1)  # the systems of one sentence are scored consecutively
def _prepare_references(backend: Metric, references: tuple[str, ...]) -> dict[str, Any]:
    return backend._extract_reference_info([backend._preprocess_segment(reference) for reference in references])
