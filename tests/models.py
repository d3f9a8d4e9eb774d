"""Tiny networks. Each of `ALL_ARCHITECTURES` runs all tests in networks/test_invariants.py."""

import random

import torch

from nmt_lightning.attention.registry import BUILTIN_ATTENTIONS
from nmt_lightning.data.tokenizers import WordTokenizer
from nmt_lightning.inference.checkpoint import Model, write_checkpoint
from nmt_lightning.networks.options import (
    CoverageOptions,
    LuongOptions,
    RNNencdecOptions,
    RNNsearchOptions,
    SutskeverOptions,
)
from nmt_lightning.testing import VOCABULARY_SIZE, build_random_network

TINY = {"embedding_size": 18, "hidden_size": 20, "dropout": 0.0}
NEURAL = "neural-coverage"

ALL_ARCHITECTURES = {
    **{
        f"{window}-{name}": LuongOptions(attention=name, window=window, window_radius=2, **TINY)
        for name in BUILTIN_ATTENTIONS
        for window in ("global", "local-m", "local-p")
    },
    "luong-paper": LuongOptions(
        layers=3, window="local-p", tie_embeddings="none", initialization="paper", output_bias=False, **TINY
    ),
    "luong-bidirectional": LuongOptions(
        layers=2, encoder="bidirectional", tie_embeddings="all", attention_args={"scale": 0.25}, **TINY
    ),
    "luong-unfed-gru": LuongOptions(encoder="forward", input_feeding=False, cell="gru", **TINY),
    "luong-rnn": LuongOptions(cell="rnn", **TINY),
    "luong-none": LuongOptions(attention="none", tie_embeddings="none", **TINY),
    **{f"sutskever-{cell}": SutskeverOptions(cell=cell, layers=2, **TINY) for cell in ("lstm", "gru", "rnn")},
    **{f"rnnencdec-{cell}": RNNencdecOptions(cell=cell, **TINY) for cell in ("lstm", "gru", "rnn")},
    **{f"rnnsearch-{cell}": RNNsearchOptions(cell=cell, **TINY) for cell in ("lstm", "gru", "rnn")},
    "linguistic": CoverageOptions(attention="linguistic-coverage", **TINY),
    "fertility": CoverageOptions(attention="linguistic-coverage", attention_args={"fertility": True}, **TINY),
    "neural-d1": CoverageOptions(attention=NEURAL, attention_args={"gated": False, "dimension": 1}, **TINY),
    "neural-gated-d1": CoverageOptions(attention=NEURAL, attention_args={"dimension": 1}, **TINY),
    "neural-gated-d10": CoverageOptions(**TINY),
}


def make_random_network(options, dtype=torch.float64, vocabulary=VOCABULARY_SIZE, seed=0):
    return build_random_network(options, dtype, vocabulary, seed)


def make_random_model(options, dtype=torch.float64, seed=0, source="abcdefgh", target="abcdefgh"):
    """Each language has 8 tokens, by default a to h."""
    tokenizers = (WordTokenizer(list(tokens), "en") for tokens in (source, target))
    return Model(make_random_network(options, dtype, seed=seed), *tokenizers, "en-de")


def save_model(model, path):
    write_checkpoint(model.to_checkpoint(), path)
    return path


def make_random_sentences(lengths, seed=0):
    generator = random.Random(seed)
    return [[generator.randrange(4, VOCABULARY_SIZE) for _ in range(length)] for length in lengths]


def move_batch(batch, device):
    return batch._make(part.to(device) if torch.is_tensor(part) else part for part in batch)
