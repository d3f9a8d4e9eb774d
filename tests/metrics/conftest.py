import random

import pytest

WORDS = "the a dog Dog cat sees runs über grün 3.5 well-known , . (now) &amp;"


@pytest.fixture
def corpus():
    """Builds seeded references of 0 to 25 words, and for each noise level a copy with that fraction corrupted."""

    def build_corpus(sentence_count, *noise_levels, seed=0):
        rng, words = random.Random(seed), WORDS.split()
        references = [rng.choices(words, k=rng.randint(0, 25)) for _ in range(sentence_count)]

        def corrupt_sentence(sentence, noise):
            return [
                output_word
                for word in sentence
                for output_word in (rng.choices(words, k=rng.randint(0, 2)) if rng.random() < noise else [word])
            ]

        return [
            [" ".join(corrupt_sentence(sentence, noise)) for sentence in references] for noise in (0, *noise_levels)
        ]

    return build_corpus
