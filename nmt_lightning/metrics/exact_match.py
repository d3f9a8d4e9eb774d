"""The percentage of outputs that equal a reference, apart from the amount of whitespace."""

from numpy.typing import NDArray

from nmt_lightning.metrics.base import CorpusMetric, compute_percentage


class ExactMatch(CorpusMetric):
    heading = "Exact match %"
    number_format = ".1f"
    score_range = (0, 100)
    is_vectorized = True

    def compute_statistics(self, hypothesis: str, references: tuple[str, ...]) -> list[int]:
        return [any(hypothesis.split() == reference.split() for reference in references), 1]

    def compute_score(self, totals: NDArray) -> NDArray:
        return compute_percentage(totals)
