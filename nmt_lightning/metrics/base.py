"""The interface of a metric: statistics per sentence, and the score of their sum."""

import math
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Sequence, Sized
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nmt_lightning.errors import UserError

Texts = Sequence[Sequence[str]]  # one list of sentences per reference stream, or per system


class CorpusMetric(ABC):
    """A corpus-level score that depends on the sentences only through the sum of their statistics.

    Length buckets, the bootstrap and distributed validation then only have to add rows.

    Args:
        language: The target language's tag, if it is known.
        tokenize: The sacreBLEU tokenizer that the user chose instead of the language's.
    """

    heading: ClassVar[str]  # by default the name of the class
    number_format: ClassVar[str] = ".2f"
    interval_format: ClassVar[str | None] = None  # by default `number_format`
    shows_interval: ClassVar[bool] = True
    higher_is_better: ClassVar[bool | None] = True  # None if neither direction is better
    score_range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)  # intervals are clipped to it
    is_vectorized: ClassVar[bool] = False  # `compute_score` maps [..., C] to [...]
    statistics_class: ClassVar[type | None] = None  # another metric with the same statistics, to compute them once

    def __init_subclass__(cls) -> None:
        """Reset the attributes that describe an overridden method, unless the subclass sets them too."""
        attributes = vars(cls)
        cls.heading = attributes.get("heading", cls.__name__)
        if "compute_score" in attributes:
            cls.is_vectorized = attributes.get("is_vectorized", False)
        if "compute_statistics" in attributes:
            cls.statistics_class = attributes.get("statistics_class")

    def __init__(self, language: str | None = None, tokenize: str | None = None) -> None:
        self.language, self.tokenize = language, tokenize

    @abstractmethod
    def compute_statistics(self, hypothesis: str, references: tuple[str, ...]) -> Sequence[float]:  # -> [C]
        """Return the statistics of one sentence. The text is in Unicode NFC, and may be empty."""

    @abstractmethod
    def compute_score(self, totals: NDArray) -> Any:  # [C] -> float
        """Return the score of summed statistics, or NaN if it is undefined."""

    def get_signature(self, reference_count: int) -> str | None:
        """Return the settings that a reader needs to reproduce the score."""
        return None

    def count_columns(self) -> int:
        """Return C, the number of statistics per sentence."""
        return len(self.compute_statistics("a", ("a",)))

    def compute_corpus_statistics(self, systems: Texts, references: Texts) -> NDArray[np.float64]:  # -> [R, N, C]
        """Return the statistics of each sentence of R systems. Equal hypotheses for a sentence are scored once."""
        check_references(systems, references)
        rows = []
        for line_number, lines in enumerate(zip(*references, *systems, strict=True), 1):
            texts = tuple(unicodedata.normalize("NFC", line) for line in lines)
            sentence_references, hypotheses = texts[: len(references)], texts[len(references) :]
            statistics = {text: self.compute_statistics(text, sentence_references) for text in set(hypotheses)}
            try:
                rows.append(np.array([statistics[text] for text in hypotheses], np.float64))
                is_valid = rows[-1].ndim == 2 and rows[-1].shape == rows[0].shape and np.isfinite(rows[-1]).all()
            except TypeError, ValueError:
                is_valid = False
            if not is_valid:
                raise UserError(
                    f"{type(self).__name__}.compute_statistics must return a list of finite numbers, equally long for "
                    f"every sentence; for sentence {line_number} it returned {list(statistics.values())!r:.80}"
                )
        return np.stack(rows, 1) if rows else np.zeros((len(systems), 0, self.count_columns()))

    def compute_scores(self, totals: ArrayLike) -> NDArray[np.float64]:  # [..., C] -> [...]
        totals = np.asarray(totals, np.float64)
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.is_vectorized:
                return np.asarray(self.compute_score(totals))
            scores = [self.compute_score(row) for row in totals.reshape(-1, totals.shape[-1])]
        return np.array(scores, np.float64).reshape(totals.shape[:-1])


def divide_or_zero(numerator: NDArray, denominator: NDArray) -> NDArray:
    return np.divide(numerator, denominator, out=np.zeros(np.shape(numerator)), where=denominator > 0)


def compute_percentage(totals: NDArray) -> Any:  # [..., 2]: count, total -> [...]
    return 100 * divide_or_zero(totals[..., 0], totals[..., 1])


def require_equal_counts(**collections: Sized | None) -> None:
    """Raise `UserError` unless the `collections` that are not None have equal lengths."""
    (first, expected), *others = ((name, len(items)) for name, items in collections.items() if items is not None)
    for name, count in others:
        if count != expected:
            raise UserError(f"{first} and {name} must correspond one to one, but there are {expected} and {count}")


def check_references(systems: Texts, references: Texts) -> None:
    if not references or any(isinstance(stream, str) for stream in references):
        raise UserError("references are one list of sentences per reference stream: [references], not references")
    for hypotheses in systems:
        for stream in references:
            require_equal_counts(hypotheses=hypotheses, references=stream)
