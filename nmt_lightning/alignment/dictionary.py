"""The dictionary for Luong's unknown-word replacement, extracted from word-aligned training data."""

import numpy as np

from nmt_lightning.alignment.ibm import train_and_align
from nmt_lightning.alignment.word_pairs import Sentences, Text, encode_text


def build_dictionary(sources: Sentences, targets: Sentences) -> dict[str, str]:
    """Map each source word to the target word that it is most often linked to. Words without an entry are copied.

    The IBM models give rare words spurious links, and a wrong entry is worse than a copy. So a link counts only if both
    directions have it, and a word gets an entry only if that count exceeds its occurrences as a copy in the target.
    `sources` and `targets` are iterated once, so they can be generators.
    """
    source, target = encode_text(sources), encode_text(targets)
    source_tokens, target_tokens = _find_mutual_links(source, target)
    is_copied = _find_copied_tokens(source, target)
    copy_counts = np.bincount(source.word_ids[is_copied], minlength=source.id_count).tolist()
    keys = source.word_ids[source_tokens].astype(np.int64) * target.id_count + target.word_ids[target_tokens]
    keys, first_indices, counts = np.unique(keys[~is_copied[source_tokens]], return_index=True, return_counts=True)

    source_words, target_words = ["", *source.vocabulary], ["", *target.vocabulary]
    order = np.lexsort([first_indices, -counts])  # by descending count, then by first occurrence
    dictionary: dict[str, str] = {}
    for key, count in zip(keys[order].tolist(), counts[order].tolist(), strict=True):
        source_id, target_id = divmod(key, target.id_count)
        if count > copy_counts[source_id]:
            dictionary.setdefault(source_words[source_id], target_words[target_id])
    return dictionary


def _find_mutual_links(source: Text, target: Text) -> tuple[np.ndarray, np.ndarray]:
    """Return the token indices in `source` and in `target` of the links that both alignment directions have."""
    source_of_target, target_of_source = _link_tokens(source, target), _link_tokens(target, source)
    source_tokens = np.flatnonzero(target_of_source >= 0)
    source_tokens = source_tokens[source_of_target[target_of_source[source_tokens]] == source_tokens]
    return source_tokens, target_of_source[source_tokens]


def _link_tokens(source: Text, target: Text) -> np.ndarray:
    """Return for each token of `target` the index of its linked token in `source`, or -1."""
    positions = train_and_align(source, target)
    return np.where(positions >= 0, positions + source.starts[target.sentence_indices], -1).astype(np.int32)


def _find_copied_tokens(source: Text, target: Text) -> np.ndarray:
    """Return for each token of `source` whether its target sentence contains the same word."""
    target_ids = np.array([0, *(target.vocabulary.get(word, 0) for word in source.vocabulary)])
    source_keys = source.sentence_indices.astype(np.int64) * target.id_count + target_ids[source.word_ids]
    target_keys = np.sort(target.sentence_indices.astype(np.int64) * target.id_count + target.word_ids)
    return np.append(target_keys, -1)[np.searchsorted(target_keys, source_keys)] == source_keys
