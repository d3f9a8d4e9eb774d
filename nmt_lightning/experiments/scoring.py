"""Scores a system on the test set. A `Translator` also gets the scores that need its probabilities or attention."""

import math
import platform
import timeit
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import torch

from nmt_lightning.alignment.from_attention import get_strongest_links
from nmt_lightning.alignment.links import format_links, parse_gold
from nmt_lightning.data.aligned import get_aligner_links
from nmt_lightning.data.corpus import Corpus
from nmt_lightning.data.tokenizers import UNK
from nmt_lightning.errors import UserError
from nmt_lightning.experiments.paper_test import compute_tokenized_bleu, load_paper_test
from nmt_lightning.files import write_lines
from nmt_lightning.inference.translator import Translator
from nmt_lightning.languages import get_bleu_tokenizer, get_language_code, parse_pair
from nmt_lightning.metrics.aer import Links, aer, aer_counts, saer_counts
from nmt_lightning.metrics.clusters import assign_clusters, format_ranges
from nmt_lightning.metrics.counts import bleu_counts, bleu_score
from nmt_lightning.metrics.summary import summarise
from nmt_lightning.networks.architectures import get_architecture_name
from nmt_lightning.report.attention_sample import sample_lines, write_attention
from nmt_lightning.run_directory import RunDirectory, RunResult
from nmt_lightning.systems.base import Predictor

LIBRARIES = ("nmt-lightning", "torch", "lightning", "sacrebleu")


@contextmanager
def disable_tf32() -> Iterator[None]:
    """Run CUDA's float32 matmuls and cuDNN operators in IEEE float32, and restore the settings on exit."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    # Reading `allow_tf32` raises once `fp32_precision` has been set; writing it updates both interfaces.
    previous = matmul.fp32_precision == "tf32", cudnn.rnn.fp32_precision == "tf32"  # type: ignore[attr-defined]
    matmul.allow_tf32 = cudnn.allow_tf32 = False
    try:
        yield
    finally:
        matmul.allow_tf32, cudnn.allow_tf32 = previous


@disable_tf32()
def score_run(
    result: RunResult,
    directory: RunDirectory,
    predictor: Predictor,
    corpus: Corpus,
    measures: Sequence[str] = (),
    paper_test: str | None = None,
    timed: bool = False,
) -> RunResult:
    """Write the test outputs to `directory`, and return `result` with the scores and their provenance."""
    sources, references = corpus.get_text("test")
    hypotheses, before_unk = _translate_lines(predictor, sources)
    write_lines(directory.sources, sources)
    write_lines(directory.references, references)
    write_lines(directory.hypotheses, hypotheses)
    write_lines(directory.before_unk, before_unk)
    if (ranges := corpus.get_sentence_ranges("test")) is not None:
        write_lines(directory.ranges, format_ranges(ranges))
    scores: dict[str, Any] = {"bleu_before_unk": _compute_bleu(before_unk, references, corpus.pair)}
    links, device = None, torch.device("cpu")
    if isinstance(predictor, Translator):
        if timed:  # the search above has compiled the kernels and packed the weights
            pass_count, seconds = timeit.Timer(lambda: predictor.search(sources)).autorange()
            scores["search_seconds"] = seconds / pass_count
        scores |= _score_translator(predictor, corpus)
        links, device = _write_alignments(directory, predictor, sources, hypotheses), predictor.device
        result = replace(
            result,
            architecture=get_architecture_name(predictor.model.network.options),
            members=len(predictor.models),
            rerankers=len(predictor.rerankers),
            search=vars(predictor.resolve_search_options()),
            precision=predictor.precision,
        )
    clusters = assign_clusters(ranges)
    scores |= summarise(hypotheses, [references], sources, links, clusters=clusters, metrics=measures, pair=corpus.pair)
    if paper_test is not None:
        sources, references = load_paper_test(paper_test, corpus.pair)
        for key, lines in zip(("", "_before_unk"), _translate_lines(predictor, sources), strict=True):
            scores[f"tokenised_bleu{key}"] = compute_tokenized_bleu(lines, references, parse_pair(corpus.pair)[1])
        scores["paper_test_sentences"] = len(sources)
    identity = {"name": corpus.name, "pair": corpus.pair, "key": corpus.key}
    return replace(
        result,
        scores=scores,
        corpus={**identity, "synthetic": corpus.is_demo, "concatenate": corpus.concatenate},
        versions={"python": platform.python_version(), **{library: version(library) for library in LIBRARIES}},
        hardware=_describe_hardware(device),
    )


def _translate_lines(predictor: Predictor, sources: list[str]) -> tuple[list[str], list[str]]:
    """Return the output after and before unknown-word replacement, from one search."""
    if isinstance(predictor, Translator):
        best = [translations[0] for translations in predictor.search(sources)]
        return [translation.text for translation in best], [translation.with_unknown for translation in best]
    hypotheses = [line.replace("\n", " ") for line in predictor.translate(sources)]
    if len(hypotheses) != len(sources):
        raise UserError(f"{type(predictor).__name__}.translate returned {len(hypotheses)} lines for {len(sources)}")
    return hypotheses, hypotheses


def _write_alignments(
    directory: RunDirectory, translator: Translator, sources: list[str], hypotheses: list[str]
) -> Sequence[Links] | None:
    if not translator.has_attention:
        return None
    attention = translator.attention(sources, hypotheses)
    language = get_language_code(parse_pair(translator.model.pair)[0])
    write_attention(directory, {line: attention[line] for line in sample_lines(sources, language=language)})
    links = list(map(get_strongest_links, attention))
    write_lines(directory.links, map(format_links, links))
    return links


def _score_translator(translator: Translator, corpus: Corpus) -> dict[str, Any]:
    sources, references = corpus.get_text("test")
    networks = [model.network for model in [*translator.models, *translator.rerankers]]
    return {
        "parameters": sum(parameter.numel() for network in networks for parameter in network.parameters()),
        "ppl": math.exp(-np.concatenate(translator.score(sources, references)).mean(dtype=np.float64)),
        **score_without_unknown(translator, sources, references),
        **_score_alignments(translator, corpus),
    }


def _compute_bleu(hypotheses: list[str], references: list[str], pair: str) -> float:
    return bleu_score(bleu_counts(hypotheses, [references], get_bleu_tokenizer(parse_pair(pair)[1])).sum(0))


def score_without_unknown(translator: Translator, sources: list[str], references: list[str]) -> dict[str, Any]:
    """Bahdanau's "No UNK": only the pairs without an unknown word on either side, decoded with UNK forbidden."""
    model = translator.model
    if not model.target_tokenizer.whole_words:
        return {}
    encoded = zip(model.source_tokenizer.encode(sources), model.target_tokenizer.encode(references), strict=True)
    indices = [index for index, (source, reference) in enumerate(encoded) if UNK not in source + reference]
    hypotheses = translator.translate([sources[index] for index in indices], unknown="forbid")
    bleu = _compute_bleu(hypotheses, [references[index] for index in indices], model.pair) if indices else None
    return {"bleu_no_unk": bleu, "no_unk_sentences": len(indices)}


def _score_alignments(translator: Translator, corpus: Corpus) -> dict[str, float]:
    """Return the AER and SAER of the attention under forced decoding and the EM aligner's AER, given gold links."""
    lines = corpus.get_gold_links("test")
    if lines is None:
        return {}
    gold = parse_gold(lines, "test.gold")
    scores = {"aligner_aer": aer(aer_counts(get_aligner_links(corpus), gold))}
    if translator.has_attention:
        attention = translator.attention(*corpus.get_text("test"))
        scores["aer"] = aer(aer_counts(list(map(get_strongest_links, attention)), gold))
        scores["saer"] = aer(saer_counts(attention, gold))
    return scores


def _describe_hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} CPU ({torch.backends.cpu.get_cpu_capability()}), {torch.get_num_threads()} thread(s)"
