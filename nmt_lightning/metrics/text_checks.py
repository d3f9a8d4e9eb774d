"""Detects preprocessing that was left in a text. The scores remain those of the text as it is."""

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

logger = logging.getLogger(__name__)


class Artifact(NamedTuple):
    pattern: str
    description: str
    fix: str
    min_line_fraction: float = 0.01  # below it, the matches are taken to be ordinary text


ARTIFACTS = (
    Artifact(r"@@(?<=\S@@)(?: |$)", "BPE marks (@@)", "remove them with sed -E 's/@@( |$)//g'"),
    Artifact("▁", "SentencePiece marks (▁)", "decode the pieces, as with spm_decode"),
    Artifact(r" ##(?!AT##)\w| Ġ|￭", "subword marks (##, Ġ or ￭)", "decode the text with its tokenizer"),
    Artifact(
        r"&(?:apos|quot|amp|lt|gt|#\d+);|@[-,.]@|##AT##", "Moses or HTML escapes (&apos;, @-@)", "unescape the text"
    ),
    Artifact(r"</?[A-Za-z][\w:-]*(?: [^<>=]+=[^<>]*)? ?/?>", "markup or special tokens (<b>, <unk>)", "remove them"),
    Artifact(r"\x1b\[", "terminal escape codes", "remove them"),
    Artifact(r" \|\|\| |^[STHDP]-\d+\t", "fields of a decoder's log (||| or H-0)", "keep only the text", 0.5),
)
TOKENIZED = Artifact(r" \.$", "tokenized text (a final ' .')", "detokenize it, or pass --tokenize none", 0.5)


def warn_of_artifacts(filename: str, lines: Sequence[str], expect_tokenized: bool = False) -> None:
    """Log one warning for each type of artifact in `lines`, with the number of the first line that has it."""
    for artifact in ARTIFACTS if expect_tokenized else (*ARTIFACTS, TOKENIZED):
        matches = list(map(bool, map(re.compile(artifact.pattern).search, lines)))
        if sum(matches) > artifact.min_line_fraction * len(lines):
            logger.warning(
                f"{filename}:{matches.index(True) + 1}: {sum(matches)} of {len(lines)} lines have "
                f"{artifact.description}, so the scores are not comparable with those of plain text; {artifact.fix}"
            )
