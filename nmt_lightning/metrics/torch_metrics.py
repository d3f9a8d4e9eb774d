"""The scores as torchmetrics Metrics.

Every state is an int64 sum: reduction across ranks is exact, casting the parent module to bfloat16 does not affect
it, and it needs no float64 on the device. Real numbers are summed in fixed point.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torchmetrics import Metric

from nmt_lightning.languages import parse_optional_pair
from nmt_lightning.metrics import bleu
from nmt_lightning.metrics.aer import AER_COLUMNS, GoldLinks, Links, aer, aer_counts, precision, recall, saer_counts
from nmt_lightning.metrics.base import CorpusMetric, require_equal_counts
from nmt_lightning.metrics.length_buckets import LAST, WIDTH, build_length_buckets, count_words, get_bucket_indices
from nmt_lightning.metrics.registry import resolve_metric

FIXED_POINT_ONE = 2**24


class SummedCounts(Metric):
    """A metric whose whole state is one tensor of counts."""

    is_differentiable = False
    full_state_update = False
    counts: Tensor

    def __init__(self, *shape: int, **options: Any) -> None:
        super().__init__(**options)
        self.add_state("counts", torch.zeros(shape, dtype=torch.int64), dist_reduce_fx="sum")

    @property
    def update_called(self) -> bool:
        """Suppress torchmetrics' warning on a rank with an empty shard, which correctly adds zeros."""
        return True

    def add_counts(self, counts: NDArray) -> None:
        self.counts += torch.as_tensor(counts, device=self.counts.device)

    def to_tensor(self, value: float) -> Tensor:
        return torch.tensor(value, dtype=torch.float32, device=self.counts.device)


class CorpusScore(SummedCounts):
    """Any `CorpusMetric`, given as a name, a class path or an instance, against one reference per hypothesis."""

    def __init__(self, metric: str | CorpusMetric, pair: str | None = None, **options: Any) -> None:
        if isinstance(metric, str):
            metric = resolve_metric(metric)(parse_optional_pair(pair)[1])
        super().__init__(metric.count_columns(), **options)
        self.metric = metric
        vars(self)["higher_is_better"] = metric.higher_is_better  # `Metric.__setattr__` treats it as a class constant

    def update(self, hypotheses: Sequence[str], references: Sequence[str]) -> None:
        (statistics,) = self.metric.compute_corpus_statistics([hypotheses], [references])
        self.add_counts(_to_fixed_point(statistics).sum(0))

    def compute(self) -> Tensor:
        return self.to_tensor(float(self.metric.compute_scores(np.divide(self.counts.tolist(), FIXED_POINT_ONE))))


class Bleu(CorpusScore):
    """sacreBLEU's corpus BLEU. `tokenize` defaults to the tokenizer of the target language of `pair`, or to 13a."""

    def __init__(
        self, tokenize: str | None = None, smooth: bool = True, pair: str | None = None, **options: Any
    ) -> None:
        super().__init__(bleu.Bleu(parse_optional_pair(pair)[1], tokenize, smooth), **options)


class Chrf(CorpusScore):
    """sacreBLEU's corpus chrF2."""

    def __init__(self, **options: Any) -> None:
        super().__init__("chrf", **options)


class BleuByLength(SummedCounts):
    """BLEU and mean output length in fixed-width buckets of source length."""

    def __init__(
        self, width: int = WIDTH, last: int = LAST, tokenize: str | None = None, pair: str | None = None, **options: Any
    ) -> None:
        source_language, target_language = parse_optional_pair(pair)
        buckets, metric = build_length_buckets(width=width, last=last), bleu.Bleu(target_language, tokenize)
        super().__init__(len(buckets), metric.count_columns(), **options)
        self.buckets, self.metric, self.source_language = buckets, metric, source_language

    def update(self, sources: Sequence[str], hypotheses: Sequence[str], references: Sequence[str]) -> None:
        require_equal_counts(hypotheses=hypotheses, sources=sources)
        (statistics,) = self.metric.compute_corpus_statistics([hypotheses], [references]).astype(np.int64)
        counts = np.zeros(self.counts.shape, np.int64)
        np.add.at(counts, get_bucket_indices(count_words(sources, self.source_language), self.buckets), statistics)
        self.add_counts(counts)

    def compute(self) -> dict[str, Tensor]:
        """Return `sentences/10-19`, `bleu/10-19`, `output_length/10-19` and so on; for an empty bucket, the first."""
        scores = {}
        for bucket, totals in zip(self.buckets, self.counts.tolist(), strict=True):
            scores[f"sentences/{bucket.label}"] = sentence_count = totals[bleu.SENTENCE_COUNT]
            if sentence_count:
                scores[f"bleu/{bucket.label}"] = bleu.bleu_score(totals)
                scores[f"output_length/{bucket.label}"] = totals[bleu.OUTPUT_LENGTH] / sentence_count
        return {name: self.to_tensor(score) for name, score in scores.items()}


class Perplexity(SummedCounts):
    """exp of the mean negative log-likelihood per token: infinite after a diverged loss, NaN without any token."""

    higher_is_better = False
    MAX_LOSS = 2.0**32  # a larger loss would soon overflow the fixed-point sum

    def __init__(self, **options: Any) -> None:
        super().__init__(3, **options)  # the loss, tokens, and updates that diverged

    def update(self, negative_log_likelihood: Tensor | float, tokens: Tensor | int) -> None:
        """Add a batch's summed loss in nats, without synchronizing with the device."""
        loss = torch.as_tensor(negative_log_likelihood, dtype=torch.float32).detach()
        is_finite = loss.abs() < self.MAX_LOSS  # false for NaN too
        self.counts[0] += (loss.where(is_finite, 0) * FIXED_POINT_ONE).round().long()
        self.counts[1] += tokens
        self.counts[2] += ~is_finite

    def compute(self) -> Tensor:
        loss, tokens, diverged = self.counts.tolist()
        if diverged:
            return self.to_tensor(math.inf)
        return self.to_tensor(loss / FIXED_POINT_ONE / tokens if tokens else math.nan).exp()


class AlignmentErrorRate(SummedCounts):
    """AER, precision and recall of word links, and the SAER of attention matrices."""

    higher_is_better = False

    def __init__(self, **options: Any) -> None:
        super().__init__(2, AER_COLUMNS, **options)  # hard counts, soft counts

    def update(
        self,
        links: Sequence[Links],
        gold: Sequence[GoldLinks],
        attention: Sequence[Tensor | NDArray] | None = None,  # [T, S] each, over words
    ) -> None:
        soft = np.zeros(AER_COLUMNS)
        if attention is not None:
            matrices = [torch.as_tensor(matrix).detach().cpu().double().numpy() for matrix in attention]
            soft = saer_counts(matrices, gold).sum(0)
        self.add_counts(np.stack([aer_counts(links, gold).sum(0), _to_fixed_point(soft)]))

    def compute(self) -> dict[str, Tensor]:
        """Return `aer`, `precision`, `recall` and, if `update` received attention, `saer`."""
        hard, soft = self.counts.tolist()
        scores = {"aer": aer(hard), "precision": precision(hard), "recall": recall(hard)}
        if any(soft):
            scores["saer"] = aer(soft)  # a ratio, so the fixed-point scale cancels
        return {name: self.to_tensor(score) for name, score in scores.items()}


def _to_fixed_point(values: NDArray) -> NDArray[np.int64]:
    return np.rint(values * FIXED_POINT_ONE).astype(np.int64)
