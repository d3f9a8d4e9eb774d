"""Text to token ids and back: SentencePiece subwords, Moses tokens, whitespace-separated tokens or characters."""

import heapq
import io
import re
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from itertools import accumulate
from typing import Any, Self

lazy import regex  # type: ignore[import-untyped]
lazy from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from nmt_lightning.data import moses
from nmt_lightning.data.text import (
    SPACE_SYMBOL,
    clean_text,
    has_clusters,
    mask_clusters,
    normalize_text,
    split_graphemes,
    unmask_clusters,
)
from nmt_lightning.errors import UserError
from nmt_lightning.languages import UNSPACED_CHARACTER, split_words

PAD, UNK, BOS, EOS = range(4)
# "UNK" is one token for sacreBLEU, where "<unk>" would be three.
SPECIAL_TOKENS = ("<pad>", "UNK", "<s>", "</s>")
MAX_SENTENCE_TOKENS = 10_000
# SentencePiece removes its own special tokens from the training text.
RESERVED_TOKEN = re.compile("<(pad|unk|/?s)>")

# SentencePiece reads each grapheme cluster as one character of Unicode's private use plane 16.
_FIRST_MASK, _UNKNOWN_MASK = 0x100000, 0x10FFFD
# A space next to a character of an unspaced script.
_OPTIONAL_SPACE = rf"(?<={UNSPACED_CHARACTER}\p{{GCB=Extend}}*) | (?={UNSPACED_CHARACTER})"
_SPACE_AFTER_SENTENCE = re.compile("(?<=[\u3002\uff01\uff1f]) ")


def moses_tokenize(lines: Iterable[str], language: str, split_hyphens: bool = False) -> list[list[str]]:
    """Return the tokens of Moses's `tokenizer.perl -no-escape` for each line in NFC, with whole grapheme clusters."""
    return WordTokenizer([], moses.get_rule_language(language), split_hyphens).split(list(lines))


class Tokenizer(ABC):
    """A vocabulary and the rules that split text into its tokens. Text never encodes to PAD, BOS or EOS.

    Input is normalized to NFC. Grapheme clusters are not split, unless `version` is 1 and the vocabulary was learned
    from split clusters.
    """

    whole_words: bool
    algorithm: str  # the value of --data.tokenizer

    def __init__(self, ordinary_tokens: Sequence[str], language: str, version: int = 2) -> None:
        self.language, self.version = language, version
        self._set_vocabulary(ordinary_tokens)
        self._normalize_line = normalize_text
        # Only a combining character forms a cluster with itself.
        initials = {token[:1] for token in ordinary_tokens}
        self._keeps_graphemes = version > 1 or not any(has_clusters(2 * initial) for initial in initials)

    def __len__(self) -> int:
        return len(self._tokens)

    @abstractmethod
    def split(self, lines: Sequence[str]) -> list[list[str]]:
        """Return the tokens of each line. An out-of-vocabulary token keeps its text."""

    @abstractmethod
    def join(self, tokens: Sequence[str]) -> str:
        """Return the detokenized line."""

    def state_dict(self) -> dict[str, Any]:
        """Return the argument of `load_tokenizer`, in types that `torch.load(weights_only=True)` accepts."""
        return {"kind": self.algorithm, "words": self._tokens[len(SPECIAL_TOKENS) :], "language": self.language}

    def get_ids(self, tokens: Iterable[str]) -> list[int]:
        return [self._token_ids.get(token, UNK) for token in tokens]

    def get_tokens(self, token_ids: Iterable[int]) -> list[str]:
        return [self._tokens[token_id] for token_id in token_ids]

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        """Return the token ids of each line, without BOS or EOS."""
        return [self.get_ids(tokens) for tokens in self.split(lines)]

    def get_word_indices(self, line: str, language: str | None = None) -> list[int]:
        """Return, for each token of `line`, the index in `split_words(line, language)` of its first character.

        `language` is that of `line`, which a joint vocabulary does not store. Without it, whitespace separates words.
        """
        words = split_words(line, language)
        word_ends = list(accumulate(len(self._normalize_line(word)) for word in words))
        token_starts = list(accumulate(map(self._get_token_length, self.split([line])[0]), initial=0))[:-1]
        return [min(bisect_right(word_ends, start), len(words) - 1) for start in token_starts]

    def copy_with_counts(self, counts: Mapping[str, int], vocab_size: int) -> Self:
        """Return a copy whose vocabulary is the most frequent tokens, with ties in code point order."""
        tokenizer, ordinary_count = copy(self), vocab_size - len(SPECIAL_TOKENS)
        tokenizer._set_vocabulary(heapq.nsmallest(ordinary_count, counts, key=lambda token: (-counts[token], token)))
        return tokenizer

    def copy_for_version(self, version: int) -> Self:
        """Return the tokenizer that encodes a corpus of `version`. Version 1 has no NFC and ignores clusters."""
        tokenizer = copy(self)
        if version == self.version == 1:
            tokenizer._normalize_line, tokenizer._keeps_graphemes = clean_text, False
        return tokenizer

    def _set_vocabulary(self, ordinary_tokens: Sequence[str]) -> None:
        self._tokens = [*SPECIAL_TOKENS, *ordinary_tokens]
        self._token_ids = {token: token_id for token_id, token in enumerate(ordinary_tokens, len(SPECIAL_TOKENS))}

    def _escape_line(self, line: str) -> str:
        return self._normalize_line(line).replace(SPACE_SYMBOL, "_")

    def _get_token_length(self, token: str) -> int:
        """Return the number of characters of the line, other than spaces, that `token` represents."""
        return len(token.removeprefix(SPACE_SYMBOL))


class WhitespaceTokenizer(Tokenizer):
    """For pretokenized text, such as linearized parse trees."""

    whole_words = True
    algorithm = "whitespace"

    def split(self, lines: Sequence[str]) -> list[list[str]]:
        return [self._normalize_line(line).split() for line in lines]

    def join(self, tokens: Sequence[str]) -> str:
        return clean_text(" ".join(tokens))

    def _get_token_length(self, token: str) -> int:
        return len(token)


class CharacterTokenizer(Tokenizer):
    """Grapheme clusters, with `SPACE_SYMBOL` before each word."""

    whole_words = False
    algorithm = "char"

    def split(self, lines: Sequence[str]) -> list[list[str]]:
        split_word = split_graphemes if self._keeps_graphemes else list
        return [
            [token for word in self._escape_line(line).split() for token in (SPACE_SYMBOL, *split_word(word))]
            for line in lines
        ]

    def join(self, tokens: Sequence[str]) -> str:
        return clean_text("".join(tokens).replace(SPACE_SYMBOL, " "))


class WordTokenizer(Tokenizer):
    """Moses tokens, as in the papers. With `split_hyphens`, `well-known` is `well @-@ known`.

    With `unspaced_language`, each character of an unspaced script is a token, and an adjacent space is `SPACE_SYMBOL`.
    """

    whole_words = True
    algorithm = "word"

    def __init__(
        self,
        words: Sequence[str],
        language: str,
        split_hyphens: bool = False,
        unspaced_language: str | None = None,
        version: int = 1,
    ) -> None:
        super().__init__(words, language, version)
        self.split_hyphens, self.unspaced_language = split_hyphens, unspaced_language

    def split(self, lines: Sequence[str]) -> list[list[str]]:
        texts = map(self._separate_characters if self.unspaced_language else self._normalize_line, lines)
        return [moses.tokenize_line(text, self.language, self.split_hyphens, self._keeps_graphemes) for text in texts]

    def join(self, tokens: Sequence[str]) -> str:
        text = moses.detokenize_line(" ".join(tokens).split(), self.language)
        text = regex.sub(_OPTIONAL_SPACE, "", text) if self.unspaced_language else text
        return clean_text(text.replace(SPACE_SYMBOL, " "))  # also one that was copied from an unspaced source

    def state_dict(self) -> dict[str, Any]:
        state = {**super().state_dict(), "split_hyphens": self.split_hyphens}
        if self.version > 1:
            state |= {"unspaced_language": self.unspaced_language, "version": self.version}
        return state

    def _separate_characters(self, line: str) -> str:
        # Without a token for the space between sentences, `--data.concatenate` can join token ids or text.
        text = _SPACE_AFTER_SENTENCE.sub("", self._escape_line(line))
        return " ".join(split_words(regex.sub(_OPTIONAL_SPACE, f" {SPACE_SYMBOL} ", text), self.unspaced_language))

    def _get_token_length(self, token: str) -> int:
        return 0 if self.unspaced_language and token == SPACE_SYMBOL else moses.get_token_length(token)


class SubwordTokenizer(Tokenizer):
    """SentencePiece without its NFKC normalization, which would change `m²` and `…`.

    `clusters` are the grapheme clusters of several code points that `model` treats as single characters.
    """

    whole_words = False

    def __init__(self, model: bytes, language: str, clusters: Sequence[str] = (), version: int = 1) -> None:
        self._model, self._masks = model, _assign_masks(clusters)
        self._processor = SentencePieceProcessor(model_proto=model)
        ordinary_ids = list(range(len(SPECIAL_TOKENS), self._processor.get_piece_size()))
        clusters_by_mask = dict(enumerate(clusters, _FIRST_MASK))
        tokens = [token.translate(clusters_by_mask) for token in self._processor.id_to_piece(ordinary_ids)]
        super().__init__(tokens, language, version)
        # BPE's scores are ranks, and the unigram model's are log-probabilities.
        self.algorithm = "bpe" if all(map(float.is_integer, self._processor.get_score(ordinary_ids))) else "unigram"

    @classmethod
    def train(
        cls, lines: Iterable[str], language: str, vocab_size: int, algorithm: str = "bpe", version: int = 2
    ) -> Self:
        """Learn a `bpe` or `unigram` model of at most `vocab_size` tokens, including the special ones."""
        normalize_line = normalize_text if version > 1 else clean_text
        texts = [normalize_line(line).replace(SPACE_SYMBOL, "_") for line in lines]
        clusters: list[str] = []
        options: dict[str, Any] = {}
        if version > 1:
            words = (word for text in texts if has_clusters(text) for word in text.split())
            counts = Counter(grapheme for word in words for grapheme in split_graphemes(word) if len(grapheme) > 1)
            clusters = [cluster for cluster, _ in counts.most_common(_UNKNOWN_MASK - _FIRST_MASK)]
            masks = _assign_masks(clusters)
            texts = [_mask_line(text, masks)[0] if has_clusters(text) else text for text in texts]
            # These names cannot occur in normalized text, so no `RESERVED_TOKEN` is removed from it.
            options = {f"{name}_piece": f"<{name} >" for name in ("pad", "unk", "bos", "eos")}
            # Masks belong to no script. Where they are frequent, they must be able to merge with letters.
            options["split_by_unicode_script"] = counts.total() < len(texts)
        model = io.BytesIO()
        try:
            SentencePieceTrainer.train(
                sentence_iterator=iter(texts),
                model_writer=model,
                model_type=algorithm,
                vocab_size=vocab_size,
                hard_vocab_limit=False,
                character_coverage=0.99999,
                normalization_rule_name="identity",
                pad_id=PAD,
                unk_id=UNK,
                bos_id=BOS,
                eos_id=EOS,
                num_threads=2,  # the model's bytes depend on the thread count
                minloglevel=2,
                **options,
            )
        except RuntimeError as error:
            if required := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
                raise UserError(
                    f"--data.vocab_size={vocab_size} is too small: the characters of this text require {required[1]}"
                ) from None
            raise UserError(f"SentencePiece cannot train on this text: {clean_text(str(error))}") from None
        return cls(model.getvalue(), language, clusters, version)

    def split(self, lines: Sequence[str]) -> list[list[str]]:
        masked_lines = [self._prepare_line(line) for line in lines]
        sentences = self._processor.encode([text for text, _ in masked_lines], out_type=str)
        for tokens, (_, originals) in zip(sentences, masked_lines, strict=True):
            if originals:
                texts = unmask_clusters(map(self._get_token_length, tokens), originals)
                tokens[:] = [
                    SPACE_SYMBOL * (t[0] == SPACE_SYMBOL) + text for t, text in zip(tokens, texts, strict=True)
                ]
        return sentences

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        return self._processor.encode([self._prepare_line(line)[0] for line in lines])

    def join(self, tokens: Sequence[str]) -> str:
        return clean_text("".join(tokens).replace(SPACE_SYMBOL, " "))

    def state_dict(self) -> dict[str, Any]:
        state = {"kind": "subword", "model": self._model, "language": self.language}
        return state | {"clusters": list(self._masks), "version": self.version} if self.version > 1 else state

    def _prepare_line(self, line: str) -> tuple[str, list[str]]:
        text = self._escape_line(line)
        return _mask_line(text, self._masks) if self._keeps_graphemes and has_clusters(text) else (text, [])


def _assign_masks(clusters: Sequence[str]) -> dict[str, str]:
    return {cluster: chr(code_point) for code_point, cluster in enumerate(clusters, _FIRST_MASK)}


def _mask_line(line: str, masks: Mapping[str, str]) -> tuple[str, list[str]]:
    return mask_clusters(line, lambda cluster: masks.get(cluster) or chr(_UNKNOWN_MASK))


def load_tokenizer(state: Mapping[str, Any]) -> Tokenizer:
    """Return the tokenizer whose `state_dict` is `state`."""
    arguments = dict(state)
    match arguments.pop("kind"):
        case "subword":
            return SubwordTokenizer(**arguments)
        case "word":
            return WordTokenizer(**arguments)
        case "whitespace":
            return WhitespaceTokenizer(state["words"], state["language"])
        case "char":
            return CharacterTokenizer(state["words"], state["language"])
        case unknown:
            raise UserError(f"unknown tokenizer type {unknown!r}; upgrade nmt-lightning")
