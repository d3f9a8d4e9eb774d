"""A hypothesis as a line of an n-best list. `index` counts input lines from 0, and `links` is None unless requested."""

import json
import re

from nmt_lightning.alignment.links import format_links
from nmt_lightning.metrics.aer import Links
lazy from nmt_lightning.inference.translator import Translation


def format_moses_line(index: int, translation: Translation, links: Links | None) -> str:
    """A run of bars that would read as the separator is escaped as Moses does it."""
    text = re.sub(r"\|{3,}", lambda bars: "&#124;" * len(bars[0]), translation.text)
    features = f"logprob= {translation.log_probability:.4f}"
    features += "".join(f" rerank{number}= {value:.4f}" for number, value in enumerate(translation.rerank))
    line = f"{index} ||| {text} ||| {features} ||| {translation.score:.4f}"
    return line if links is None else f"{line} ||| {format_links(links)}"


def format_json_line(index: int, translation: Translation, links: Links | None) -> str:
    record = {
        "index": index,
        **{name: getattr(translation, name) for name in ("text", "log_probability", "score", "capped")},
    }
    if translation.rerank:
        record["rerank"] = translation.rerank
    if links is not None:
        record["links"] = sorted(links)
    return json.dumps(record, ensure_ascii=False)
