"""Translation, scoring and alignment of text."""

import math

import numpy as np
import pytest
import torch

from nmt_lightning import Translator
from nmt_lightning.alignment.from_attention import aggregate_word_attention, get_strongest_links
from nmt_lightning.data.tokenizers import EOS, UNK
from nmt_lightning.errors import LineError, UserError
from nmt_lightning.inference import batch_decoder
from nmt_lightning.inference.checkpoint import ENTRY, FORMAT_VERSION, write_checkpoint
from nmt_lightning.networks.options import LuongOptions, RNNsearchOptions
from nmt_lightning.ops.hardware import has_fast_int8
from tests import naive
from tests.models import ALL_ARCHITECTURES, TINY, make_random_model


def make_scripted_translator(options, token_ids, attended):
    """Return a translator whose model generates `token_ids`, and at step t attends only to `attended[t]`."""
    model = make_random_model(options)
    steps = iter(zip([*token_ids, EOS], attended, strict=True))

    def attend(query, memory, attention_state):
        attend.token_id, position = next(steps)
        weights = torch.zeros_like(memory.padding, dtype=torch.float64)
        weights[..., position] = 1
        return weights @ memory.values, weights, attention_state

    model.network.decoder.attention.forward = attend
    model.network.output.forward = lambda _: 50.0 * (torch.arange(12) == attend.token_id)[None]
    model.dictionary = {"sleeps": "schläft"}
    return Translator(model, "fp32")


@pytest.mark.parametrize(
    ("options", "unknown", "expected"),
    [
        (LuongOptions(**TINY), "keep", "UNK UNK"),
        (LuongOptions(**TINY), "copy", "Zxqv sleeps"),  # by the following step's attention
        (LuongOptions(**TINY), "dictionary", "Zxqv schläft"),
        (LuongOptions(attention="location", **TINY), "copy", "a Zxqv"),  # by its own step's
        (RNNsearchOptions(**TINY), "copy", "a Zxqv"),
        (LuongOptions(right_to_left=True, **TINY), "copy", "sleeps Zxqv"),
        (RNNsearchOptions(right_to_left=True, **TINY), "copy", "Zxqv a"),
    ],
)
def test_unknown_words_are_replaced_from_the_raw_source_in_its_original_order(options, unknown, expected):
    translator = make_scripted_translator(options, [UNK, UNK], [2, 0, 1])
    ((translation,),) = translator.search(["Zxqv sleeps a"], beam=1, unknown=unknown)
    assert (translation.text, translation.with_unknown) == (expected, "UNK UNK")


def test_an_ensemble_copies_by_the_members_with_the_first_attention_models_delay():
    without_attention = make_random_model(ALL_ARCHITECTURES["sutskever-gru"])
    delayed = make_scripted_translator(LuongOptions(**TINY), [UNK, UNK], [1, 2, 1]).model
    undelayed = [make_scripted_translator(RNNsearchOptions(**TINY), [UNK, UNK], [0, 0, 0]).model for _ in range(2)]
    ensemble = Translator([without_attention, delayed, *undelayed], "fp32")
    assert ensemble.translate(["Zxqv sleeps a"], beam=1, unknown="copy") == ["a sleeps"]


def test_attention_on_eos_copies_a_source_token():
    translator = make_scripted_translator(RNNsearchOptions(**TINY), [UNK], [2, 2])
    assert translator.translate(["Zxqv sleeps"], beam=1, unknown="copy") == ["Zxqv"]


@pytest.mark.parametrize(
    ("architecture", "delay"), [("local-p-general", 1), ("global-location", 0), ("rnnsearch-gru", 0)]
)
def test_alignment_uses_the_delayed_step(architecture, delay):
    translator = Translator(make_random_model(ALL_ARCHITECTURES[architecture]), "fp32")
    _, weights = naive.decode_tokens(translator.model.network, [4, 5, 6, 7], [2, 8, 9, 10])
    expected = weights[delay : delay + 3].detach().numpy()
    np.testing.assert_allclose(translator.attention(["a b c d"], ["e f g"])[0], expected)
    assert translator.align(["a b c d", "", "a"], ["e f g", "a", ""]) == [get_strongest_links(expected), set(), set()]


def test_token_attention_is_aggregated_into_words():
    weights = np.array([[0.3, 0.3, 0.4], [0.2, 0.2, 0.6], [0.1, 0.1, 0.8]])
    matrix = aggregate_word_attention(weights, source_words=[0, 0, 1], target_words=[0, 1, 1], shape=(2, 2))
    np.testing.assert_allclose(matrix, [[0.6, 0.4], [0.3, 0.7]])
    assert get_strongest_links(matrix) == {(0, 0), (1, 1)}


def test_blank_lines_stay_blank_and_order_is_kept_at_any_batch_size():
    model, lines = make_random_model(LuongOptions(**TINY)), ["a b", "", "   ", "\u200b", "c d e f", "h"]
    expected = [Translator(model, "fp32").translate([line])[0] for line in lines]
    assert [bool(line) for line in expected] == [True, False, False, False, True, True]
    assert Translator(model, "fp32", 2).translate(lines) == Translator(model, "fp32").translate(lines) == expected
    assert Translator(model).translate([]) == []


@pytest.mark.parametrize("architecture", ["global-location", "local-m-location", "local-p-general", "neural-gated-d10"])
def test_a_very_long_line_between_short_ones(architecture):
    translator = Translator(make_random_model(ALL_ARCHITECTURES[architecture], torch.float32))
    beams = translator.search(["a", "b " * 5000, "c"], beam=2, max_length_ratio=0.02, min_length_ratio=0.015)
    assert [len(beam[0].text.split()) >= 75 for beam in beams] == [False, True, False]
    assert all(math.isfinite(beam[0].score) for beam in beams)


def test_invalid_inputs_and_checkpoints_raise_errors(tmp_path):
    translator = Translator(make_random_model(ALL_ARCHITECTURES["sutskever-lstm"]), "fp32")
    with pytest.raises(LineError, match="sentence 2: 10001 tokens"):
        translator.translate(["a", "a " * 10_001])
    with pytest.raises(TypeError, match="list of sentences"):
        translator.translate("a b")
    with pytest.raises(UserError, match="unknown=copy requires attention"):
        translator.translate(["a"], unknown="copy")
    with pytest.raises(UserError, match="no attention"):
        translator.align(["a"], ["b"])
    write_checkpoint({ENTRY: {"format_version": FORMAT_VERSION + 1}}, tmp_path / "newer.ckpt")
    write_checkpoint({"state_dict": {}}, tmp_path / "foreign.ckpt")
    write_checkpoint({ENTRY: translator}, tmp_path / "code.ckpt")
    for name, message in [
        ("newer", "upgrade"),
        ("foreign", "not a checkpoint of"),
        ("code", "not a checkpoint"),
        ("no", "no such"),
    ]:
        with pytest.raises(UserError, match=message):
            Translator.load(tmp_path / f"{name}.ckpt")


@pytest.mark.skipif(not has_fast_int8(torch.device("cpu")), reason="int8 requires AVX2")
def test_int8_stays_close_to_fp32_and_is_independent_of_the_batch(monkeypatch):
    monkeypatch.setattr(batch_decoder, "has_fast_bf16", lambda device: False)  # so that only int8 rounds
    model = make_random_model(
        LuongOptions(embedding_size=16, hidden_size=384), torch.float32
    )  # one matrix is large enough
    model.network.reset_parameters()
    lines = ["a b c d e", "h", "c c a"]
    expected, actual = (np.concatenate(Translator(model, name).score(lines, lines)) for name in ("fp32", "int8"))
    assert 1e-5 < np.abs(actual - expected).max() < 0.05
    assert Translator(model, "int8").translate(lines) == Translator(model, "int8", batch_size=1).translate(lines)
