"""Word alignment by IBM Models 1 and 2 (Brown et al. 1993), trained with EM.

Target word f_j comes from one source word e_i, or from NULL at i = 0:

    p(f | e) = prod_j sum_i t(f_j | e_i) a(i | j, S, T)

Model 1 has a uniform a. Brown's Model 2 has a table for each pair of lengths. Here it has one weight r for each offset
from the diagonal and one for NULL, normalised over i, so that it covers lengths unseen in training:

    a(i | j, S, T) is proportional to r(i - j S / T)

Shapes: N target words, S source length, T target length, P word pairs seen together in training.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

Sentences = Sequence[Sequence[str]]

MAX_TRAINING_WORDS = 100  # a pair costs S * T, so longer ones are left out of training
MAX_OFFSET = 50  # offsets beyond it share a weight
CHUNK_CELLS = 1 << 20
FLOOR = 1e-12  # the least probability or weight

_NULL, _UNSEEN = 0, 1  # word ids; those of real words follow
_ID_BITS = 32  # a word pair's key is its source id above its target id


class _Chunk(NamedTuple):
    """Target words whose source sentences have one length, so that nothing is padded."""

    keys: np.ndarray  # [N, 1 + S] each word paired with NULL and with every source word
    diagonal: np.ndarray  # [N] the 0-based source position that lies opposite each word
    places: np.ndarray  # [N] each word's position in the concatenated targets


@dataclass
class Aligner:
    """A trained model; see `train_aligner`."""

    source_ids: dict[str, int]
    target_ids: dict[str, int]
    keys: np.ndarray  # [P] sorted
    translation: np.ndarray  # [P] t(f | e)
    distortion: np.ndarray  # r for NULL, then for the offsets -MAX_OFFSET to MAX_OFFSET
    log_likelihoods: list[float] = field(default_factory=list)  # of the training targets, before each iteration

    def align(self, sources: Sentences, targets: Sentences) -> list[set[tuple[int, int]]]:
        """0-based (source, target) links: each target word to its likeliest source word, or to none."""
        best = self.best_sources(sources, targets)
        return [{(i, j) for j, i in enumerate(positions.tolist()) if i >= 0} for positions in best]

    def best_sources(self, sources: Sentences, targets: Sentences) -> list[np.ndarray]:  # [T] for each pair
        """The same links in less memory: for each target word, its source position or -1."""
        best = np.full(sum(map(len, targets)), -1, np.int32)
        for keys, diagonal, places in _chunks(sources, targets, self.source_ids, self.target_ids):
            scores = self._look_up(keys) * self.distortion[_offset_bins(diagonal, keys.shape[1] - 1)]
            best[places] = scores.argmax(1) - 1
        return np.split(best, np.cumsum([len(target) for target in targets], dtype=np.int64))[:-1]

    def probability(self, target: str, source: str | None) -> float:
        """t(target | source), where None is NULL."""
        source_id = _NULL if source is None else self.source_ids.get(source, _UNSEEN)
        return self._look_up(np.array([source_id << _ID_BITS | self.target_ids.get(target, _UNSEEN)])).item()

    def _look_up(self, keys: np.ndarray) -> np.ndarray:
        """t(f | e). An unseen source word keeps the uniform t that EM starts from, so it draws unseen targets."""
        distinct, inverse = np.unique(keys, return_inverse=True)  # a search for sorted keys stays in the cache
        values = np.where(distinct >> _ID_BITS == _UNSEEN, 1 / max(len(self.target_ids), 1), FLOOR)
        index = np.searchsorted(self.keys, distinct)
        found = index < len(self.keys)
        found[found] = self.keys[index[found]] == distinct[found]
        values[found] = self.translation[index[found]]
        return values[inverse]


def train_aligner(
    sources: Sentences, targets: Sentences, model1_iterations: int = 5, model2_iterations: int = 5
) -> Aligner:
    """Train on tokenised pairs, leaving out those with a side that is empty or over `MAX_TRAINING_WORDS`."""
    usable = [
        pair for pair in zip(sources, targets, strict=True) if all(0 < len(side) <= MAX_TRAINING_WORDS for side in pair)
    ]
    sources, targets = [pair[0] for pair in usable], [pair[1] for pair in usable]
    source_ids, target_ids = _number_words(sources), _number_words(targets)
    keys, chunks = _index_word_pairs(sources, targets, source_ids, target_ids)
    uniform = np.full(len(keys), 1 / max(len(target_ids), 1), np.float32)
    aligner = Aligner(source_ids, target_ids, keys, uniform, np.ones(2 * MAX_OFFSET + 2))
    for iteration in range(model1_iterations + model2_iterations):
        _em_iteration(aligner, chunks, learn_distortion=iteration >= model1_iterations)
    return aligner


def _em_iteration(aligner: Aligner, chunks: list[tuple[np.ndarray, np.ndarray]], learn_distortion: bool) -> None:
    counts = np.zeros(len(aligner.keys))
    posterior_mass, prior_mass = np.zeros((2, len(aligner.distortion)))
    log_likelihood = 0.0
    for pairs, diagonal in chunks:  # [N, 1 + S], [N]
        length = pairs.shape[1] - 1
        bins = _offset_bins(np.arange(length), length)  # [S, 1 + S]: a depends on j and T only through the diagonal
        prior = aligner.distortion[bins]
        prior /= prior.sum(1, keepdims=True)

        # E step: p(i | j, f, e) = t(f_j | e_i) a(i | j) / sum_i' t(f_j | e_i') a(i' | j)
        posterior = aligner.translation[pairs] * prior[diagonal]
        evidence = posterior.sum(1, keepdims=True)
        posterior /= evidence
        log_likelihood += float(np.log(evidence).sum())
        np.add.at(counts, pairs.ravel(), posterior.ravel())
        if learn_distortion:
            np.add.at(posterior_mass, bins[diagonal].ravel(), posterior.ravel())
            np.add.at(prior_mass, bins, prior * np.bincount(diagonal, minlength=length)[:, None])
    aligner.log_likelihoods.append(log_likelihood)

    # M step: t(f | e) = c(f, e) / sum_f' c(f', e)
    source_of_pair = aligner.keys >> _ID_BITS
    counts /= np.bincount(source_of_pair, counts)[source_of_pair]
    np.maximum(counts, FLOOR, out=aligner.translation)
    if learn_distortion:
        # r has no closed form; this minorise-maximise step cannot lower the likelihood. Unseen offsets get the floor.
        ratio = np.divide(posterior_mass, prior_mass, out=np.zeros_like(prior_mass), where=prior_mass > 0)
        aligner.distortion = np.maximum(aligner.distortion * ratio, FLOOR)


def _offset_bins(diagonal: np.ndarray, length: int) -> np.ndarray:  # [N] -> [N, 1 + S], indices into `distortion`
    offsets = np.clip(np.arange(length) - diagonal[:, None], -MAX_OFFSET, MAX_OFFSET)
    return np.pad(offsets + MAX_OFFSET + 1, ((0, 0), (1, 0)))


def _number_words(sentences: Sentences) -> dict[str, int]:
    return {word: number for number, word in enumerate(dict.fromkeys(chain.from_iterable(sentences)), _UNSEEN + 1)}


def _index_word_pairs(
    sources: Sentences, targets: Sentences, source_ids: dict[str, int], target_ids: dict[str, int]
) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
    """The sorted keys [P] of all word pairs; and for each chunk, its indices into them [N, 1 + S] and its diagonal."""
    distinct_keys, chunks = [], []
    for chunk in _chunks(sources, targets, source_ids, target_ids):
        distinct, inverse = np.unique(chunk.keys, return_inverse=True)
        distinct_keys.append(distinct)
        chunks.append((inverse.astype(np.int32), chunk.diagonal))
    keys = np.empty(0, np.int64)
    for start in range(0, len(chunks), 32):  # a few chunks at a time bounds the memory
        keys = np.concatenate([keys, *distinct_keys[start : start + 32]])
        keys.sort(kind="stable")  # merges the sorted runs
        keys = keys[np.append(True, keys[1:] != keys[:-1])]
    for distinct, (pairs, _) in zip(distinct_keys, chunks, strict=True):
        pairs[:] = np.searchsorted(keys, distinct)[pairs]
    return keys, chunks


def _chunks(
    sources: Sentences, targets: Sentences, source_ids: dict[str, int], target_ids: dict[str, int]
) -> Iterator[_Chunk]:
    by_length = defaultdict(list)
    for number, (source, target) in enumerate(zip(sources, targets, strict=True)):
        if len(source) and len(target):
            by_length[len(source)].append(number)
    starts = np.cumsum([0, *map(len, targets)])
    for length, numbers in by_length.items():
        e = np.array([[_NULL, *(source_ids.get(word, _UNSEEN) for word in sources[n])] for n in numbers], np.int64)
        f = np.array([target_ids.get(word, _UNSEEN) for n in numbers for word in targets[n]], np.int64)
        target_lengths = np.array([len(targets[n]) for n in numbers])
        sentence = np.repeat(np.arange(len(numbers)), target_lengths)
        j = np.concatenate([np.arange(target_length) for target_length in target_lengths])
        diagonal = (2 * j + 1) * length // (2 * target_lengths[sentence])  # by the words' centres
        places = starts[numbers][sentence] + j
        size = max(CHUNK_CELLS // (1 + length), 1)
        for start in range(0, len(f), size):
            rows = slice(start, start + size)
            yield _Chunk(e[sentence[rows]] << _ID_BITS | f[rows, None], diagonal[rows], places[rows])
