"""The text-level interface of a trained model or an ensemble."""

import dataclasses
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from nmt_lightning.alignment.from_attention import aggregate_word_attention, get_strongest_links
from nmt_lightning.data.tokenizers import MAX_SENTENCE_TOKENS, UNK, Tokenizer
from nmt_lightning.errors import LineError, UserError
from nmt_lightning.inference.batch_decoder import BatchDecoder, Precision, TokenIds
from nmt_lightning.inference.checkpoint import (
    Model,
    get_member_paths,
    get_reranker_paths,
    read_checkpoint,
    require_compatible,
)
from nmt_lightning.languages import parse_pair, split_words
from nmt_lightning.ops.hardware import choose_device
from nmt_lightning.registry import TrustCode
from nmt_lightning.search.beam import Hypothesis, require_nbest
from nmt_lightning.search.ensemble import average_probabilities
from nmt_lightning.search.options import RERANKING_OPTIONS, SearchOptions
from nmt_lightning.search.reranking import compute_joint_score

Paths = str | Path | Sequence[str | Path]
BATCH_SIZE = 256


class Translation(NamedTuple):
    text: str
    with_unknown: str  # the text before unknown-word replacement
    log_probability: float
    score: float  # after the penalties, and after reranking
    capped: bool  # truncated by the length limit
    rerank: tuple[float, ...] = ()  # its log-probability under each reranker


class Translator:
    """`Translator.load(path).translate(["A dog runs."])`

    Several models are an ensemble. `model` is the first, whose search defaults apply. The `rerank` models rescore the
    whole beam. No weights may change while a Translator uses them: it caches their low-precision copies.
    """

    def __init__(
        self,
        model: Model | Sequence[Model],
        precision: Precision = "auto",
        batch_size: int = BATCH_SIZE,
        rerank: Sequence[Model] = (),
    ) -> None:
        self.models = [model] if isinstance(model, Model) else list(model)
        if not self.models:
            raise UserError("Translator requires at least one model")
        self.model, self.rerankers = self.models[0], list(rerank)
        require_compatible(self.models, "form an ensemble", _get_ensemble_properties)
        require_compatible([self.model, *rerank], "rerank each other", lambda model: {"language pair": model.pair})
        self.precision, self.batch_size = precision, batch_size
        self.device = self.model.network.device
        self._batch_decoder = BatchDecoder(self.device, precision, batch_size)
        self._attention_model_indices = _get_attention_model_indices(self.models)
        self._alignment_model = self.models[min(self._attention_model_indices, default=0)]

    @classmethod
    def load(
        cls,
        path: Paths,
        device: str = "auto",
        precision: Precision = "auto",
        batch_size: int = BATCH_SIZE,
        rerank: Paths = (),
        trust_code: TrustCode = False,
    ) -> Self:
        """A path is a checkpoint, or a run directory with all its members and rerankers.

        `auto` is a GPU if there is one, and the fastest precision. `trust_code` is True, or the class paths outside
        this package that the checkpoints may import.
        """

        def load_models(paths: Paths, get_files: Callable[[str | Path], list[Path]]) -> list[Model]:
            paths = [paths] if isinstance(paths, str | PathLike) else paths
            files = [file for path in paths for file in get_files(path)]
            models = [Model.from_checkpoint(read_checkpoint(file), str(file), trust_code) for file in files]
            for model in models:
                model.network.to(choose_device(device))
            return models

        rerankers = load_models(path, get_reranker_paths) + load_models(rerank, get_member_paths)
        return cls(load_models(path, get_member_paths), precision, batch_size, rerankers)

    @property
    def has_attention(self) -> bool:
        return bool(self._attention_model_indices)

    def translate(self, lines: Sequence[str], **options: Any) -> list[str]:
        """Return one line for each line; a blank one stays blank. `options` override the model's `SearchOptions`."""
        return [translations[0].text for translations in self.search(lines, **options)]

    def translate_token_ids(self, sources: TokenIds) -> list[str]:
        """`translate` for sentences that the source tokenizer has already encoded."""
        tokenizer = self._alignment_model.source_tokenizer
        tokens = [tokenizer.get_tokens(token_ids) for token_ids in sources]
        beams = self._search_tokens(
            [tokenizer.join(sentence) for sentence in tokens], tokens, 1, self.resolve_search_options()
        )
        return [translations[0].text for translations in beams]

    def search(self, lines: Sequence[str], nbest: int = 1, **options: Any) -> list[list[Translation]]:
        """Return up to `nbest` translations of each line, best first."""
        search = self.resolve_search_options(**options)
        require_nbest(nbest, search)
        return self._search_tokens(lines, split_sentences(self._alignment_model.source_tokenizer, lines), nbest, search)

    def resolve_search_options(self, **options: Any) -> SearchOptions:
        search = dataclasses.replace(self.model.search, **(RERANKING_OPTIONS | options if self.rerankers else options))
        if (search.replaces_unknown or search.coverage_penalty) and not self.has_attention:
            name = "coverage_penalty" if search.coverage_penalty else "unknown"
            raise UserError(f"{name}={getattr(search, name)} requires attention, but the model has none")
        return search

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> list[NDArray]:
        """Return the log-probability of each token of each target in reading order, and of EOS."""
        scores_by_model = [
            self._batch_decoder.score_targets(model.network, *self._encode_pairs(model, sources, targets))
            for model in self.models
        ]
        scores_by_pair = zip(*scores_by_model, strict=True)
        return [average_probabilities(list(map(torch.from_numpy, scores))).numpy() for scores in scores_by_pair]

    def attention(self, sources: Sequence[str], targets: Sequence[str]) -> list[NDArray]:
        """Return, for each pair, the weights [target words, source words] of forced decoding.

        Words are those of `languages.split_words`, in their original order. An ensemble's are its members' mean.
        """
        if not self.has_attention:
            raise UserError("alignment requires attention, but the model has no attention")
        models = [model for model in self.models if model.network.has_attention]
        weights_by_model = [self._compute_word_attention(model, sources, targets) for model in models]
        return [np.mean(matrices, 0) for matrices in zip(*weights_by_model, strict=True)]

    def align(self, sources: Sequence[str], targets: Sequence[str]) -> list[set[tuple[int, int]]]:
        """Return, for each pair, 0-based (source word, target word) links, by each target word's highest weight."""
        return [get_strongest_links(matrix) for matrix in self.attention(sources, targets)]

    def _search_tokens(
        self, lines: Sequence[str], source_tokens: list[list[str]], nbest: int, search: SearchOptions
    ) -> list[list[Translation]]:
        """`source_tokens` are the alignment model's tokens of `lines`."""
        token_ids = [self._alignment_model.source_tokenizer.get_ids(tokens) for tokens in source_tokens]
        sources = [
            token_ids if model is self._alignment_model else _encode_lines(model.source_tokenizer, lines)
            for model in self.models
        ]
        networks = [model.network for model in self.models]
        beams = self._batch_decoder.search(
            networks, sources, self._attention_model_indices, search, search.beam if self.rerankers else nbest
        )

        rows = [row for row, beam in enumerate(beams) for _ in beam]
        hypotheses = [self._to_reading_order(hypothesis) for beam in beams for hypothesis in beam]
        translations = [
            self._to_translation(hypothesis, source_tokens[row], search)
            for row, hypothesis in zip(rows, hypotheses, strict=True)
        ]
        reranker_scores = [self._rescore(model, lines, rows, hypotheses, translations) for model in self.rerankers]
        results: list[list[Translation]] = [[] for _ in lines]
        for row, translation, *scores in zip(rows, translations, *reranker_scores, strict=True):
            if scores:
                score = compute_joint_score(translation.score, len(self.models), scores, search)
                translation = translation._replace(score=score, rerank=tuple(float(part.sum()) for part in scores))
            results[row].append(translation)
        blank = Translation("", "", 0.0, 0.0, False, (0.0,) * len(self.rerankers))
        return [sorted(beam, key=lambda translation: -translation.score)[:nbest] or [blank] for beam in results]

    def _compute_word_attention(self, model: Model, sources: Sequence[str], targets: Sequence[str]) -> list[NDArray]:
        matrices = self._batch_decoder.compute_attention(
            model.network, *self._encode_pairs(model, sources, targets), model.alignment_delay
        )
        source_language, target_language = parse_pair(model.pair)
        return [
            aggregate_word_attention(
                weights,
                model.source_tokenizer.get_word_indices(source, source_language),
                self.model.target_tokenizer.get_word_indices(target, target_language),
                (len(split_words(target, target_language)), len(split_words(source, source_language))),
            )
            for source, target, weights in zip(sources, targets, matrices, strict=True)
        ]

    def _encode_pairs(self, model: Model, sources: Sequence[str], targets: Sequence[str]) -> tuple[TokenIds, TokenIds]:
        if len(sources) != len(targets):
            raise UserError(f"there are {len(sources)} sources but {len(targets)} targets")
        return _encode_lines(model.source_tokenizer, sources), _encode_lines(self.model.target_tokenizer, targets)

    def _rescore(
        self,
        model: Model,
        lines: Sequence[str],
        rows: list[int],
        hypotheses: list[Hypothesis],
        translations: list[Translation],
    ) -> list[NDArray]:
        """A reranker with the search's target vocabulary scores the token ids; any other tokenizes their text."""
        sources = _encode_lines(model.source_tokenizer, lines)
        if model.target_vocabulary == self.model.target_vocabulary:
            targets = [hypothesis.token_ids for hypothesis in hypotheses]
        else:
            targets = model.target_tokenizer.encode([translation.text for translation in translations])
        return self._batch_decoder.score_targets(model.network, [sources[row] for row in rows], targets)

    def _to_reading_order(self, hypothesis: Hypothesis) -> Hypothesis:
        """In the result, `attended` is the source position that aligns each token."""
        order = -1 if self.model.network.options.right_to_left else 1
        attended = hypothesis.attended_positions[self._alignment_model.alignment_delay :][: len(hypothesis.token_ids)]
        return hypothesis._replace(token_ids=hypothesis.token_ids[::order], attended_positions=attended[::order])

    def _to_translation(self, hypothesis: Hypothesis, source_tokens: list[str], search: SearchOptions) -> Translation:
        tokenizer = self.model.target_tokenizer
        tokens = tokenizer.get_tokens(hypothesis.token_ids)
        text = with_unknown = tokenizer.join(tokens)
        if search.replaces_unknown and UNK in hypothesis.token_ids:
            dictionary = self._alignment_model.dictionary if search.unknown == "dictionary" else {}
            for position, token_id in enumerate(hypothesis.token_ids):
                if token_id == UNK:
                    source_token = source_tokens[hypothesis.attended_positions[position]]
                    tokens[position] = dictionary.get(source_token, source_token)
            text = tokenizer.join(tokens)
        return Translation(text, with_unknown, hypothesis.log_probability, hypothesis.score, hypothesis.capped)


def split_sentences(tokenizer: Tokenizer, lines: Sequence[str]) -> list[list[str]]:
    """Return the tokens of each line. Raise `LineError` for a line of more than `MAX_SENTENCE_TOKENS`."""
    if isinstance(lines, str):
        raise TypeError("expected a list of sentences, not one string")
    sentences = tokenizer.split(lines)
    for number, tokens in enumerate(sentences, 1):
        if len(tokens) > MAX_SENTENCE_TOKENS:
            raise LineError(number, f"{len(tokens)} tokens, over the limit of {MAX_SENTENCE_TOKENS} a sentence")
    return sentences


def _encode_lines(tokenizer: Tokenizer, lines: Sequence[str]) -> TokenIds:
    return [tokenizer.get_ids(tokens) for tokens in split_sentences(tokenizer, lines)]


def _get_ensemble_properties(model: Model) -> dict[str, Any]:
    return {
        "language pair": model.pair,
        "target vocabulary": model.target_vocabulary,
        "direction": "right to left" if model.network.options.right_to_left else "left to right",
    }


def _get_attention_model_indices(models: Sequence[Model]) -> list[int]:
    """Return the first member with attention, and the others with its source tokenizer and alignment delay."""
    layouts = {
        index: (model.source_tokenizer.state_dict(), model.alignment_delay)
        for index, model in enumerate(models)
        if model.network.has_attention
    }
    return [index for index, layout in layouts.items() if layout == layouts[min(layouts)]]
