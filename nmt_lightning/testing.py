"""The invariants of every `SequenceModel`. Each of `MODEL_CHECKS` takes the options of a small model.

@pytest.mark.parametrize("check", MODEL_CHECKS)
def test_my_model(check):
    check(MyModel.Options(hidden_size=8))
"""

import tempfile
from pathlib import Path

import torch
from torch.testing import assert_close

from nmt_lightning.data.batching import make_batch, pad
from nmt_lightning.data.tokenizers import SPECIAL_TOKENS, WordTokenizer
from nmt_lightning.inference.checkpoint import Model, write_checkpoint
from nmt_lightning.inference.translator import Translator
from nmt_lightning.networks.architectures import build_network
from nmt_lightning.networks.base import ModelOptions, SequenceModel
from nmt_lightning.search.beam import beam_search
from nmt_lightning.search.options import SearchOptions

TOKENS = list("abcdefgh")
VOCABULARY_SIZE = len(SPECIAL_TOKENS) + len(TOKENS)
SOURCES = [[6, 5, 8, 5, 11, 11, 10], [7], [5, 11, 4]]
TARGETS = [[4, 5, 5, 9], [6, 8], [8, 7, 4, 6, 10, 10, 9]]


def build_random_network(
    options: ModelOptions, dtype: torch.dtype = torch.float64, vocabulary_size: int = VOCABULARY_SIZE, seed: int = 0
) -> SequenceModel:
    """Return a model in evaluation mode, with weights and biases large enough for every term to affect the result."""
    torch.manual_seed(seed)
    network = build_network(options, vocabulary_size, vocabulary_size).to(dtype)
    for parameter in network.parameters():
        torch.nn.init.uniform_(parameter, -0.4, 0.4)
    return network.eval()


@torch.no_grad()
def check_padding_invariance(options: ModelOptions) -> None:
    """A sentence's scores and hypotheses do not depend on padding, or on the other sentences of its batch."""
    network, search = build_random_network(options), SearchOptions(beam=3, max_length_ratio=0, max_length_extra=6)
    sources, targets = [SOURCES[0] * 8, SOURCES[2]], [TARGETS[2], TARGETS[1]]
    expected = network.score_targets(make_batch(sources[1:], targets[1:]))[0][0]
    actual = network.score_targets(make_batch(sources, targets))[0][1, : len(expected)]
    assert_close(actual, expected, rtol=0, atol=1e-9, msg=lambda text: f"padding changes the scores. {text}")
    alone, batched = (beam_search(network, *pad(batch), search, 3)[-1] for batch in (sources[1:], sources))
    assert [hypothesis[:2] for hypothesis in batched] == [hypothesis[:2] for hypothesis in alone], (
        "padding changes the tokens or the attention of search"
    )


@torch.no_grad()
def check_search_equals_forced_decoding(options: ModelOptions) -> None:
    """`step` with a reordered state gives what `score_targets` gives. A wrong cache or causal mask fails this."""
    network, order = build_random_network(options), -1 if options.right_to_left else 1
    beams = beam_search(network, *pad(SOURCES), SearchOptions(beam=4, max_length_extra=3), 4)
    for source, beam in zip(SOURCES, beams, strict=True):
        targets = [hypothesis.token_ids[::order] for hypothesis in beam]
        scores, attention = network.score_targets(make_batch([source] * len(beam), targets))
        expected = scores.new_tensor([hypothesis.log_probability for hypothesis in beam])
        assert_close(scores.sum(1), expected, rtol=0, atol=1e-9, msg=lambda text: f"search scores differ. {text}")
        assert (attention is not None) == network.has_attention, "has_attention differs from what the model returns"
        for weights, hypothesis in zip(attention, beam, strict=True) if attention is not None else ():
            length = len(hypothesis.token_ids)
            assert weights.shape[1] == len(source), f"attention has {weights.shape[1]} columns, not {len(source)}"
            assert weights[:length].argmax(1).tolist()[::order] == hypothesis.attended_positions[:length], (
                "attention differs"
            )


def check_loss_and_gradients(options: ModelOptions) -> None:
    """The unsmoothed loss is the negative forced score, and every parameter gets a gradient, as DDP requires."""
    network, batch = build_random_network(options), make_batch(SOURCES, TARGETS)
    expected = -network.score_targets(batch)[0].sum()
    assert_close(network.compute_loss(batch), (expected, expected), msg=lambda text: f"the loss differs. {text}")
    network.train().compute_loss(batch, 0.1)[0].backward()
    for name, parameter in network.named_parameters():
        has_gradient = parameter.grad is not None and parameter.grad.isfinite().all()
        assert has_gradient or not parameter.requires_grad, f"{name} has no finite gradient"


def check_checkpoint_round_trip(options: ModelOptions) -> None:
    """A saved model loads with the same options and translations, and decodes in this machine's fastest precision."""
    tokenizer, lines = WordTokenizer(TOKENS, "en"), ["a b c d", "h"]
    model = Model(build_random_network(options, torch.float32), tokenizer, tokenizer, "en-de")
    with tempfile.TemporaryDirectory() as directory:
        write_checkpoint(model.to_checkpoint(), path := Path(directory, "model.ckpt"))
        loaded = Translator.load(path, "cpu", "fp32", trust_code=True)
    assert loaded.model.network.options == options, f"the options load as {loaded.model.network.options}"
    assert loaded.search(lines, 2) == Translator(model, "fp32").search(lines, 2), "the translations differ"
    Translator(loaded.model).translate(lines)


MODEL_CHECKS = (
    check_padding_invariance,
    check_search_equals_forced_decoding,
    check_loss_and_gradients,
    check_checkpoint_round_trip,
)
