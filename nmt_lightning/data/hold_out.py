"""Excludes a fraction of the training pairs, so that their targets can serve as monolingual text."""

import hashlib

from nmt_lightning.data.readers.base import Pair
from nmt_lightning.data.text import clean_text

MONOLINGUAL_FILE = "monolingual.txt"


def is_held_out(pair: Pair, fraction: float) -> bool:
    """Decide by a hash of the unordered sentences, which a pair shares with its duplicates and its reverse."""
    if not fraction:
        return False
    digest = hashlib.sha256("\n".join(sorted(map(clean_text, pair))).encode()).digest()
    return int.from_bytes(digest[:8]) < fraction * 2**64
