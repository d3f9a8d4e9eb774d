"""The scores of each length bucket."""

from collections.abc import Sequence
from typing import Any

from nmt_lightning.metrics.aer import Links
from nmt_lightning.metrics.base import Texts
from nmt_lightning.metrics.summary import summarise


def by_length(
    sources: Sequence[str],
    hypotheses: Sequence[str],
    references: Texts,
    links: Sequence[Links] | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Return one record per bucket. The `options`, such as `pair` and `metrics`, are those of `summarise`."""
    return summarise(hypotheses, references, sources, links, **options)["by_length"]
