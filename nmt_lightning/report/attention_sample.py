"""The attention maps that a run stores for the report: those of a few test sentences, the same in every run."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nmt_lightning.errors import UserError
from nmt_lightning.files import write_atomically
from nmt_lightning.metrics.length_buckets import count_words
from nmt_lightning.run_directory import RunDirectory

SAMPLE_SIZE = 24
MIN_LENGTH, MAX_LENGTH = 3, 70  # the map of a shorter source is trivial, and that of a longer one illegible


def sample_lines(sources: Sequence[str], size: int = SAMPLE_SIZE, language: str | None = None) -> list[int]:
    """Return up to `size` line indices, evenly spaced over the source lengths, in ascending order of length."""
    lengths = count_words(sources, language)
    candidates = np.flatnonzero((lengths >= MIN_LENGTH) & (lengths <= MAX_LENGTH))
    if not len(candidates):
        return []
    lines = []
    for length in np.linspace(lengths[candidates].min(), lengths[candidates].max(), min(size, len(candidates))):
        nearest_index = np.abs(lengths[candidates] - length).argmin()
        lines.append(int(candidates[nearest_index]))
        candidates = np.delete(candidates, nearest_index)
    return sorted(lines, key=lambda line: lengths[line])


def write_attention(directory: Path, maps: Mapping[int, NDArray]) -> None:
    """Store `maps`, each [output words, source words], by 0-based line index."""
    arrays = {str(line): weights.astype(np.float32) for line, weights in maps.items()}
    with write_atomically(RunDirectory(directory).attention) as temporary, temporary.open("wb") as stream:
        np.savez_compressed(stream, allow_pickle=False, **arrays)


def read_attention(directory: Path) -> dict[int, NDArray]:
    """Return the stored maps, or {} for a system without attention."""
    path = RunDirectory(directory).attention
    if not path.exists():
        return {}
    try:
        with np.load(path) as arrays:
            return {int(line): weights for line, weights in arrays.items()}
    except ValueError, EOFError, zipfile.BadZipFile:
        raise UserError(f"{path} is damaged; delete it to report that run without attention maps") from None
