"""Estimates the CPU training time of a paper-scale model, before any data is fetched."""

import logging
import math
import time

import torch

from nmt_lightning.networks.architectures import build_network
from nmt_lightning.networks.base import ModelOptions, SequenceModel
from nmt_lightning.ops.hardware import has_fast_bf16, tune_process
from nmt_lightning.training.datamodule import TranslationDataModule

logger = logging.getLogger("nmt_lightning")

TOKENS_PER_SENTENCE = 25  # WMT14 English-German has 110M German words in 4.5M pairs
WMT14_PAIRS = {("de", "en"): 4_508_785, ("en", "fr"): 40_836_715}


def warn_of_cost(options: ModelOptions, data: TranslationDataModule, epochs: int | None, steps: int) -> None:
    """`epochs` and `steps` are the trainer's limits. The estimate counts only the matmuls with weights."""
    if not options.is_paper_scale:
        return
    network = build_meta_network(options, data.settings.vocab_size)
    parameter_count = sum(parameter.numel() for parameter in network.parameters())
    # A multiplication and an addition for each weight and token: once forward, and twice backward.
    tokens_per_second = _measure_flops() / (6 * count_matmul_weights(network))
    token_count = _count_training_tokens(data, epochs, steps)
    extent = "for one run" if math.isfinite(token_count) else "for each million sentence pairs in each epoch"
    hours = (token_count if math.isfinite(token_count) else 1e6 * TOKENS_PER_SENTENCE) / tokens_per_second / 3600
    cost = f"{hours / 24:,.0f} days" if hours > 48 else f"{hours:.2g} hours"
    logger.warning(
        f"No GPU is in use. With {parameter_count / 1e6:.0f}M parameters this CPU trains at about "
        f"{tokens_per_second:,.0f} target tokens/s at best, which is {cost} or more {extent}. "
        "The small scale is made for CPUs."
    )


def count_matmul_weights(network: torch.nn.Module) -> int:
    """Count the parameters outside embedding layers. A tied output matrix is one of them."""
    layers = [module for module in network.modules() if not isinstance(module, torch.nn.Embedding)]
    return sum(parameter.numel() for layer in layers for parameter in layer.parameters(recurse=False))


def build_meta_network(options: ModelOptions, vocabulary_size: int) -> SequenceModel:
    """Return a network whose parameters have shapes and no storage."""
    with torch.device("meta"):
        return build_network(options, vocabulary_size, vocabulary_size)


def _count_training_tokens(data: TranslationDataModule, epochs: int | None, steps: int) -> float:
    """Return infinity if the count depends on the size of a corpus that is not yet known."""
    first, second = sorted(data.settings.languages)
    pairs = WMT14_PAIRS.get((first, second), math.inf) if data.settings.source == "wmt/wmt14" else math.inf
    tokens_per_example = TOKENS_PER_SENTENCE * (1 + data.settings.concatenate) / 2
    batch_tokens = data.batch_sentences * tokens_per_example if data.batch_sentences else data.batch_tokens
    by_epochs = epochs * pairs * TOKENS_PER_SENTENCE if epochs and epochs > 0 else math.inf
    return min(by_epochs, steps * batch_tokens if steps >= 0 else math.inf)


def _measure_flops() -> float:
    tune_process()
    dtype = torch.bfloat16 if has_fast_bf16(torch.device("cpu")) else torch.float32
    matrix, seconds = torch.ones(1024, 1024, dtype=dtype), []
    for _ in range(5):
        start_time = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - start_time)
    return 2 * len(matrix) ** 3 / min(seconds)
