"""The percentage of repeated word bigrams, which indicates over-translation."""

from collections import Counter
from itertools import pairwise

from numpy.typing import NDArray

from nmt_lightning.languages import split_words
from nmt_lightning.metrics.base import CorpusMetric, compute_percentage


class Repetition(CorpusMetric):
    heading = "Repetition %"
    number_format = ".1f"
    shows_interval = False
    higher_is_better = False
    score_range = (0, 100)
    is_vectorized = True

    def compute_statistics(self, hypothesis: str, references: tuple[str, ...]) -> list[int]:
        """Count a bigram's occurrences after the first, beyond its largest count in one reference; and all bigrams."""
        bigrams = self._count_bigrams(hypothesis)
        if len(bigrams) == bigrams.total():
            return [0, len(bigrams)]
        allowed = Counter(bigrams.keys())
        for reference in references:
            allowed |= self._count_bigrams(reference)
        return [(bigrams - allowed).total(), bigrams.total()]

    def compute_score(self, totals: NDArray) -> NDArray:
        return compute_percentage(totals)

    def _count_bigrams(self, sentence: str) -> Counter[tuple[str, str]]:
        return Counter(pairwise(split_words(sentence, self.language)))
