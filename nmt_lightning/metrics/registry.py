"""The measures that a table can name: metrics, which are computed from text, and the scores that only a run records."""

import inspect
from collections.abc import Iterable
from typing import Literal, NamedTuple

from nmt_lightning.errors import UserError
from nmt_lightning.metrics.base import CorpusMetric
from nmt_lightning.metrics.bleu import Bleu
from nmt_lightning.metrics.chrf import Chrf
from nmt_lightning.metrics.exact_match import ExactMatch
from nmt_lightning.metrics.lengths import LengthRatio, OutputLength, ReferenceLength
from nmt_lightning.metrics.repetition import Repetition
from nmt_lightning.metrics.ter import Ter
from nmt_lightning.registry import Registry, is_class_path

BUILTIN_METRICS: dict[str, type[CorpusMetric]] = {
    "bleu": Bleu,
    "chrf": Chrf,
    "ter": Ter,
    "exact_match": ExactMatch,
    "output_length": OutputLength,
    "reference_length": ReferenceLength,
    "length_ratio": LengthRatio,
    "repetition": Repetition,
}
METRICS = Registry("metric", CorpusMetric, BUILTIN_METRICS)  # type: ignore[type-abstract]
#: After a metric's name in a claim: its score on long sentences as a percentage of its score on the others.
KEPT_ON_LONG = "_kept_on_long"
MISSING = "-"


class Measure(NamedTuple):
    """How a score is displayed."""

    heading: str
    number_format: str = ".2f"
    interval_format: str | None = None
    shows_interval: bool = False

    def format_score(self, score: float | None) -> str:
        return MISSING if score is None else format(score, self.number_format)

    def format_interval(self, low: float | None, high: float | None) -> str:
        """Return the suffix ` [low, high]`, which is empty if neither bound is known."""
        bounds = self._replace(number_format=self.interval_format or self.number_format)
        return "" if low is None and high is None else f" [{bounds.format_score(low)}, {bounds.format_score(high)}]"

    def to_signed(self) -> Measure:
        """Return the measure with formats for a difference."""
        number_format, interval_format = self.number_format, self.interval_format or self.number_format
        return Measure(self.heading, f"+{number_format.lstrip('+')}", f"+{interval_format.lstrip('+')}")


RECORDED_MEASURES = {
    "ppl": Measure("Ppl"),
    "bleu_before_unk": Measure("BLEU before unk"),
    "bleu_no_unk": Measure("BLEU no UNK"),
    "tokenised_bleu_before_unk": Measure("Tokenised before unk"),
    "tokenised_bleu": Measure("Tokenised BLEU"),
    "aer": Measure("AER", ".1f"),
    "saer": Measure("SAER", ".1f"),
    "uncovered": Measure("Uncovered %", ".1f"),
    "search_seconds": Measure("Seconds"),
    "parameters": Measure("Parameters", ",.0f"),
}
#: The built-in keys, in the order of the columns of a paper's figures.
MEASURES = list(dict.fromkeys(["ppl", "bleu_before_unk", "bleu", *RECORDED_MEASURES, *BUILTIN_METRICS]))


def get_measure_key(name: str) -> str:
    """Return the JSON key of the measure `name`: `exact_match` for `exact-match`, and a class path as written."""
    return name if is_class_path(name) else name.lower().replace("-", "_")


def get_metric_keys(names: Iterable[str]) -> list[str]:
    """Return the distinct keys of the metrics from which the measures `names` are computed."""
    keys = (get_measure_key(name).removesuffix(KEPT_ON_LONG) for name in names)
    return list(dict.fromkeys(key for key in keys if key not in RECORDED_MEASURES))


def resolve_metric(name: str) -> type[CorpusMetric]:
    metric_class = METRICS.resolve_class(get_measure_key(name))
    if inspect.isabstract(metric_class):
        raise UserError(f"the metric {name} does not define {' or '.join(sorted(metric_class.__abstractmethods__))}")
    return metric_class


def get_measure(name: str) -> Measure:
    if measure := RECORDED_MEASURES.get(get_measure_key(name)):
        return measure
    metric_class = resolve_metric(name)
    return Measure(*(getattr(metric_class, field) for field in Measure._fields))


def check_measure(name: str, usage: Literal["column", "by_length", "claim"]) -> None:
    """Raise `UserError` if `name` is unknown or cannot be used as `usage`. A class path is imported."""
    key = get_measure_key(name).removesuffix(KEPT_ON_LONG if usage == "claim" else "")
    if is_class_path(key):
        resolve_metric(key)
        return
    choices = [*BUILTIN_METRICS, *{"column": RECORDED_MEASURES, "by_length": ["uncovered"], "claim": []}[usage]]
    if key not in choices:
        cause = f"{usage} cannot use the measure" if key in RECORDED_MEASURES else "unknown measure"
        choices += [f"bleu{KEPT_ON_LONG}"] * (usage == "claim")
        raise UserError(f"{cause} {name!r}; choose from {', '.join(choices)} or a class path (my_file.MyMetric)")
