"""The `chrono` initialization, and a user's attention."""

import pytest
import torch
from torch.testing import assert_close

from nmt_lightning.attention import Attention
from nmt_lightning.attention.registry import ATTENTIONS
from nmt_lightning.networks.architectures import build_network
from nmt_lightning.networks.initialization import MAX_GATE_BIAS
from nmt_lightning.networks.options import LuongOptions, RNNsearchOptions
from nmt_lightning.training import Recipe

SIZES = {"embedding_size": 16, "hidden_size": 8, "initialization": "chrono"}
EXPECTED_BIASES = torch.linspace(0, MAX_GATE_BIAS, 8)


def make_initialized_network(options):
    torch.manual_seed(0)
    network = build_network(options, 2000, 2000).eval()
    network.reset_parameters()
    return network


@pytest.mark.parametrize("tie_embeddings", ["none", "all"])
def test_the_mean_embedding_biases_only_the_lstms_forget_gates(tie_embeddings):
    network = make_initialized_network(LuongOptions(tie_embeddings=tie_embeddings, **SIZES))
    input_weights = network.encoder.layers[0][0].layer.weight_ih_l0, network.decoder.first.input.weight
    for module, weight in zip((network.encoder, network.decoder), input_weights, strict=True):
        mean_gates = (module.embedding(torch.arange(2000)) @ weight.T).mean(0)
        assert_close(mean_gates, torch.cat([torch.zeros(8), EXPECTED_BIASES, torch.zeros(16)]), rtol=0, atol=0.08)


def test_the_grus_update_gate_biases_are_negative_and_evenly_spaced():
    network = make_initialized_network(RNNsearchOptions(**SIZES))
    for cell in (*(direction.layer for direction in network.encoder.layers[0]), network.decoder.cell):
        assert_close(cell.input.bias, torch.cat([-EXPECTED_BIASES, torch.zeros(16)]))


def test_the_predicted_window_starts_in_the_middle():
    attention = make_initialized_network(LuongOptions(window="local-p", **SIZES)).decoder.attention
    lengths = torch.tensor([10, 3])[:, None, None]
    assert attention.compute_position(torch.randn(2, 1, 8), None, lengths).flatten().tolist() == [5, 1.5]


class SteeredAttention(Attention):
    def __init__(self, query_size, value_size):
        super().__init__(query_size, value_size)
        self.query = torch.nn.Linear(query_size, value_size, bias=False)

    def initialize_parameters(self, initialization):
        self.initialization = initialization
        self.query.weight.fill_(7)

    def get_steering_parameters(self):
        return [self.query.weight]


@pytest.mark.parametrize(
    ("options_class", "initialization", "expected"),
    [
        (LuongOptions, "modern", "modern"),
        (LuongOptions, "chrono", "chrono"),
        (LuongOptions, "paper", "luong"),
        (RNNsearchOptions, "paper", "bahdanau"),
    ],
)
def test_a_users_attention_sets_its_weights_and_steering_parameters(
    options_class, initialization, expected, monkeypatch
):
    monkeypatch.setitem(ATTENTIONS.builtins, "steered", SteeredAttention)
    options = options_class(attention="steered", window="local-m", **SIZES | {"initialization": initialization})
    network = make_initialized_network(options)
    attention = network.decoder.attention.inner
    assert attention.initialization == expected and (attention.query.weight == 7).all()
    assert set(Recipe().make_optimizer(network, fused=False).param_groups[1]["params"]) == {attention.query.weight}
