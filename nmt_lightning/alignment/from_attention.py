"""Word links from attention between tokens."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def aggregate_word_attention(
    weights: NDArray, source_words: Sequence[int], target_words: Sequence[int], shape: tuple[int, int]
) -> NDArray:
    """weights [target tokens, source tokens], each token's word index -> [target words, source words] of `shape`.

    A source word gets the sum of its tokens' columns, and a target word the mean of its tokens' rows.
    """
    matrix = np.zeros(shape)
    rows, columns = np.array(target_words, int), np.array(source_words, int)
    np.add.at(matrix, (rows[:, None], columns), weights)
    return matrix / np.bincount(rows, minlength=shape[0]).clip(min=1)[:, None]


def get_strongest_links(matrix: NDArray) -> set[tuple[int, int]]:
    """matrix [T, S] -> (source, target) links: each target word to its highest-weight source word."""
    return {(int(row.argmax()), target) for target, row in enumerate(matrix) if row.any()}
