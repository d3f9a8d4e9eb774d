"""The results of the EM aligner on a prepared corpus, cached in its directory."""

import logging
import re
from collections.abc import Iterator, Sequence

from nmt_lightning.alignment.dictionary import build_dictionary
from nmt_lightning.alignment.ibm import train_aligner
from nmt_lightning.data.cache import compute_json_once
from nmt_lightning.data.corpus import Corpus
from nmt_lightning.data.streaming import unzip_pairs
from nmt_lightning.data.text import normalize_text
from nmt_lightning.data.tokenizers import Tokenizer
from nmt_lightning.languages import get_length_unit, split_words

logger = logging.getLogger("nmt_lightning")

MAX_ALIGNER_PAIRS, MAX_EXAMPLES, MAX_EXAMPLE_CHARACTERS = 10_000, 64, 300


def get_replacement_dictionary(corpus: Corpus) -> dict[str, str]:
    """Map source words to target words. It is empty for subwords and characters, whose unknown tokens are copied."""

    def compute_dictionary() -> dict[str, str]:
        logger.info("Aligning the training text for the unknown-word dictionary")
        sources, targets = corpus.get_training_sample()
        return build_dictionary(
            _stream_tokens(corpus.source_tokenizer, sources), _stream_tokens(corpus.target_tokenizer, targets)
        )

    if not corpus.source_tokenizer.whole_words:
        return {}
    return compute_json_once(corpus.directory / "dictionary.json", compute_dictionary)


def get_aligner_links(corpus: Corpus) -> list[set[tuple[int, int]]]:
    """Return IBM Model 2's links for the test pairs. As is usual, its training text includes those pairs."""

    def compute_links() -> list[list[tuple[int, int]]]:
        test_sources, test_targets = _split_sides(corpus.get_text("test"), corpus)
        sources, targets = _split_sides(corpus.get_training_sample(), corpus)
        aligner = train_aligner(sources + test_sources, targets + test_targets)
        return [sorted(links) for links in aligner.align(test_sources, test_targets)]

    path = corpus.evaluation_directory / _get_filename("test-links", corpus)
    return [{(source, target) for source, target in links} for links in compute_json_once(path, compute_links)]


def get_aligned_examples(corpus: Corpus) -> tuple[list[str], list[str], list[set[tuple[int, int]]]]:
    """Return the sources, targets and IBM Model 2 links of at most `MAX_EXAMPLES` training pairs."""

    def compute_examples() -> list[tuple[str, str, list[tuple[int, int]]]]:
        pairs = list(zip(*corpus.get_training_sample(), strict=True))
        pairs = pairs[:: 1 + len(pairs) // MAX_ALIGNER_PAIRS]
        aligner = train_aligner(*_split_sides(unzip_pairs(pairs), corpus))
        pairs = [pair for pair in pairs if max(map(len, pair)) <= MAX_EXAMPLE_CHARACTERS]
        pairs = pairs[:: 1 + len(pairs) // MAX_EXAMPLES]
        pair_links = aligner.align(*_split_sides(unzip_pairs(pairs), corpus))
        return [(*pair, sorted(links)) for pair, links in zip(pairs, pair_links, strict=True)]

    examples = compute_json_once(corpus.directory / _get_filename("aligned-examples", corpus), compute_examples)
    sources, targets = unzip_pairs([(source, target) for source, target, _ in examples])
    return sources, targets, [{(i, j) for i, j in links} for _, _, links in examples]


def _stream_tokens(tokenizer: Tokenizer, lines: list[str]) -> Iterator[list[str]]:
    return (tokens for line in lines for tokens in tokenizer.split([line]))


def _get_filename(stem: str, corpus: Corpus) -> str:
    """The name includes the units that the links index."""
    return f"{stem}-{'-'.join(map(get_length_unit, corpus.languages))}.json"


def _split_sides(text: Sequence[list[str]], corpus: Corpus) -> tuple[list[list[str]], list[list[str]]]:
    """Return the words that links index, in lowercase and without attached punctuation."""
    sources, targets = (
        [[_strip_word(word) for word in split_words(line, language)] for line in lines]
        for lines, language in zip(text, corpus.languages, strict=True)
    )
    return sources, targets


def _strip_word(word: str) -> str:
    word = word.lower() if word.isascii() else normalize_text(word).lower()
    return re.sub(r"^\W+|\W+$", "", word) or word
