"""The (target word, source word) pairs of a parallel text, as sparse matrices grouped by target word.

Each target token is a row, with one cell for NULL and one for each token of its source sentence. Rows are sorted by
target word, and consecutive words form a block. A block therefore uses a small part of the translation table, which
stays in the CPU cache and can usually be indexed with 16 bits.

Shapes: N target tokens, C cells, S source length, T target length.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

Sentences = Iterable[Sequence[str]]

NULL = 0  # the id of the empty source word
CHUNK_CELLS = 80_000  # large enough to amortize a SciPy call; most blocks then have under 2**16 distinct pairs


class Text(NamedTuple):
    """One side of a parallel text, with all sentences concatenated."""

    vocabulary: dict[str, int]  # ids start at 1; every other word has the id len(vocabulary) + 1
    word_ids: np.ndarray  # [N]
    starts: np.ndarray  # [sentences + 1] the index of each sentence's first token, then N

    @property
    def id_count(self) -> int:
        return len(self.vocabulary) + 2

    @property
    def lengths(self) -> np.ndarray:  # [sentences]
        return np.diff(self.starts)

    @property
    def sentence_indices(self) -> np.ndarray:  # [N]
        return np.arange(len(self.starts) - 1, dtype=np.int32).repeat(self.lengths)


def encode_text(sentences: Sentences, vocabulary: dict[str, int] | None = None) -> Text:
    """Encode `sentences` in one pass. The default `vocabulary` has their words in order of descending frequency."""
    word_indices: dict[str, int] = defaultdict(count().__next__)
    tokens, starts = array("i"), [0]
    for sentence in sentences:
        tokens.extend(map(word_indices.__getitem__, sentence))
        starts.append(len(tokens))
    if vocabulary is None:
        words, order = list(word_indices), np.argsort(-np.bincount(tokens), kind="stable")
        vocabulary = {words[index]: word_id for word_id, index in enumerate(order.tolist(), 1)}
    word_ids = np.array([vocabulary.get(word, len(vocabulary) + 1) for word in word_indices], np.int32)
    return Text(vocabulary, word_ids[np.asarray(tokens)], np.array(starts))


class Chunk(NamedTuple):
    """About CHUNK_CELLS cells of one block, in compressed sparse row (CSR) format."""

    token_indices: np.ndarray  # [N] each row's index in the target `Text`
    diagonals: np.ndarray  # [N] floor((j + 1/2) S / T): the source position opposite target position j
    row_starts: np.ndarray  # [N + 1]
    pairs: np.ndarray  # [C] each cell's word pair: its key, or after `index_pairs` its index among the distinct keys

    @property
    def source_lengths(self) -> np.ndarray:  # [N]
        return np.diff(self.row_starts) - 1


class WordPairs:
    """The cells of the sentence pairs in `mask`. A pair's key is (target id - block start) * id_count + source id."""

    def __init__(self, source: Text, target: Text, mask: np.ndarray) -> None:
        self.target, self.sentence_indices, self.target_lengths = target, target.sentence_indices, target.lengths
        source_ids = np.insert(source.word_ids, source.starts[:-1], NULL)
        row_starts = (source.starts + np.arange(len(source.starts))).astype(np.int32)
        self.sources = sparse.csr_array(
            (np.ones(len(source_ids), bool), source_ids, row_starts), (len(mask), source.id_count)
        )
        is_selected = mask[self.sentence_indices]
        word_ids, order = _sort_with_indices(target.word_ids[is_selected])
        self.token_indices = np.flatnonzero(is_selected).astype(np.int32)[order]
        self.word_starts = np.searchsorted(word_ids, np.arange(target.id_count + 1))
        self.cell_starts = np.append(0, np.diff(row_starts)[self.sentence_indices[self.token_indices]].cumsum())

    def split_vocabulary(self) -> list[range]:
        """Return the target word ids of each block: words with about CHUNK_CELLS cells in all, or one frequent word."""
        block_indices = self.cell_starts[self.word_starts[:-1]] // CHUNK_CELLS
        boundaries = [0, *np.flatnonzero(np.diff(block_indices)) + 1, self.target.id_count]
        return [range(start, stop) for start, stop in pairwise(boundaries)]

    def generate_chunks(self, target_ids: range) -> Iterator[Chunk]:
        """Yield the rows of the block `target_ids`."""
        start, stop = self.word_starts[target_ids.start], self.word_starts[target_ids.stop]
        if start == stop:
            return
        source_id_count = self.sources.shape[1]
        key_dtype = _choose_key_dtype(len(target_ids) * source_id_count)
        chunk_count = np.clip((self.cell_starts[stop] - self.cell_starts[start]) // CHUNK_CELLS, 1, stop - start)
        for token_indices in np.array_split(self.token_indices[start:stop], chunk_count):
            sentences = self.sentence_indices[token_indices]
            cells = self.sources[sentences]
            cell_counts = np.diff(cells.indptr)
            row_keys = (self.target.word_ids[token_indices] - target_ids.start).astype(key_dtype) * source_id_count
            positions = token_indices - self.target.starts[sentences]
            diagonals = (2 * positions + 1) * (cell_counts - 1) // (2 * self.target_lengths[sentences])
            keys = row_keys.repeat(cell_counts) + cells.indices
            yield Chunk(token_indices, diagonals.astype(np.int32), cells.indptr, keys)


def index_pairs(chunks: list[Chunk], key_count: int) -> tuple[np.ndarray, list[Chunk]]:
    """Return the sorted distinct keys of `chunks`, all below `key_count`, and the chunks with indices for keys."""
    if not chunks:
        return np.empty(0, _choose_key_dtype(key_count)), []
    cell_counts = [len(chunk.pairs) for chunk in chunks]
    if key_count <= 32 * sum(cell_counts):  # frequent words: a table of all keys is faster than sorting
        is_present = np.zeros(key_count, bool)
        for chunk in chunks:
            is_present[chunk.pairs] = True
        keys = np.flatnonzero(is_present)
        index_of_key: np.ndarray = np.empty(key_count, _choose_index_dtype(len(keys)))
        index_of_key[keys] = np.arange(len(keys))
        indices = [index_of_key.take(chunk.pairs) for chunk in chunks]
    else:
        sorted_keys, order = _sort_with_indices(np.concatenate([chunk.pairs for chunk in chunks]))
        is_first = np.append(True, sorted_keys[1:] != sorted_keys[:-1])
        keys = sorted_keys.compress(is_first)
        inverse: np.ndarray = np.empty(len(order), _choose_index_dtype(len(keys)))
        inverse[order] = is_first.cumsum() - 1
        indices = np.split(inverse, np.cumsum(cell_counts[:-1], dtype=int))
    indexed_chunks = [chunk._replace(pairs=pairs) for chunk, pairs in zip(chunks, indices, strict=True)]
    return keys.astype(_choose_key_dtype(key_count)), indexed_chunks


def _sort_with_indices(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted `values` and their stable argsort. Sorting (value, index) as one integer is faster."""
    index_bits = len(values).bit_length()
    packed = values.astype(np.int64) << index_bits | np.arange(len(values))
    packed.sort()
    return packed >> index_bits, packed & (2**index_bits - 1)


def _choose_key_dtype(key_count: int) -> type:
    return np.int32 if key_count < 2**31 else np.int64


def _choose_index_dtype(pair_count: int) -> type:
    return np.uint16 if pair_count <= 2**16 else np.int32
