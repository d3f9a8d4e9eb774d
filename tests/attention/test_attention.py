"""Hand-computed weights, and the choice of an attention by name."""

import math

import pytest
import torch
from torch.testing import assert_close

from nmt_lightning import ops
from nmt_lightning.attention import Attention, Memory
from nmt_lightning.attention.registry import ATTENTIONS, build_attention
from nmt_lightning.data.batching import make_batch
from nmt_lightning.errors import UserError
from nmt_lightning.networks.options import LuongOptions
from tests.models import TINY, make_random_network, make_random_sentences


class CustomForward(Attention):
    def __init__(self, query_size, value_size, size=1):
        super().__init__(query_size, value_size)
        self.vector = torch.nn.Parameter(torch.ones(size))

    def forward(self, query, memory, attention_state):
        weights = (~memory.padding).float()
        return weights @ memory.values, weights, attention_state


def compute_uniform_weights(window, length, step_count=1, name="dot", **arguments):
    """Return the weights of each step when all scores are 0, and p_t = S / 2 for local-p."""
    attention = build_attention(name, arguments, window, 2, 32, 32)
    values = torch.zeros(1, length + 2, 32)
    memory = Memory(values, attention.keys(values), torch.arange(length + 2)[None, None] >= length)
    attention_state, history = attention.start(memory), []
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16), ops.matmul_context(values.device):
        for _ in range(step_count):
            _, weights, attention_state = attention(torch.zeros(1, 1, 32), memory, attention_state)
            history.append(weights[0, 0, :length].tolist())
    return history


def test_local_p_is_not_renormalized():
    expected = [0, *(math.exp(-((s - 3.5) ** 2) / 2) / 5 for s in range(1, 6)), 0]
    assert compute_uniform_weights("local-p", 7) == [pytest.approx(expected)]


def test_local_m_is_truncated_at_the_boundaries_and_clamped_to_the_last_token():
    first, second, *_, past_the_end = compute_uniform_weights("local-m", 6, step_count=9)
    assert first == pytest.approx([1 / 3] * 3 + [0] * 3)
    assert second == pytest.approx([1 / 4] * 4 + [0] * 2)
    assert past_the_end == pytest.approx([0] * 3 + [1 / 3] * 3)


def test_positions_above_256_are_exact_under_bf16():
    assert torch.tensor(compute_uniform_weights("local-m", 400, step_count=302)[-1]).nonzero()[:, 0].tolist() == [
        *range(299, 304)
    ]
    assert torch.tensor(compute_uniform_weights("local-p", 603)[0]).nonzero()[:, 0].tolist() == [*range(299, 304)]


def test_location_gives_no_weight_beyond_its_positions():
    assert compute_uniform_weights("global", 6, name="location", positions=4) == [[0.25] * 4 + [0, 0]]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("window", ["local-m", "local-p"])
def test_low_precision_is_finite_at_extreme_lengths(dtype, window):
    network = make_random_network(LuongOptions(window=window, cell="gru", **TINY), torch.float32).train()
    with torch.autocast("cpu", dtype):
        loss, _ = network.compute_loss(make_batch(make_random_sentences([1, 300]), make_random_sentences([40, 5])))
    (loss / 47).backward()
    assert loss.isfinite() and all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize(
    ("name", "arguments", "window", "message"),
    [
        ("genral", {}, "global", "unknown attention 'genral'"),
        ("missing_file.Mine", {}, "global", "cannot import"),
        ("torch.nn.Linear", {}, "global", "not a subclass"),
        ("general", {"sclae": 1}, "global", "sclae"),
        ("none", {}, "local-p", "attention is none"),
        ("dot", {}, "global", "query_size=4 must equal value_size=8"),
        ("general", {}, "local_m", "window='local_m': must be 'global', 'local-m' or 'local-p'"),
        ("general", {"scale": "big"}, "global", "scale='big': must be a valid number"),
        ("general", {"scale": math.nan}, "global", "scale must be finite"),
        ("concat", {"size": -1}, "global", "size=-1: must be greater than 0"),
        ("concat", {"size": 2.5}, "global", "size=2.5: must be a valid integer"),
        ("location", {"positions": 0}, "global", "positions=0: must be greater than 0"),
        ("linguistic-coverage", {"fertility": "maybe"}, "global", "fertility='maybe': must be a valid boolean"),
        ("linguistic-coverage", {"max_fertility": 0}, "global", "max_fertility=0: must be greater than 0"),
        ("neural-coverage", {"dimension": None}, "global", "dimension=None: must be a valid integer"),
        ("neural-coverage", {"dimension": -3}, "global", "dimension=-3: must be greater than 0"),
        ("custom", {"size": -1}, "global", "attention=custom with attention_args={'size': -1}: "),
        ("custom", {"size": "big"}, "global", "attention=custom with attention_args={'size': 'big'}: "),
        ("custom", {}, "local-m", "CustomForward overrides forward"),
        ("custom", {}, "local-p", "CustomForward overrides forward"),
    ],
)
def test_invalid_options_raise_one_line(monkeypatch, name, arguments, window, message):
    monkeypatch.setitem(ATTENTIONS.builtins, "custom", CustomForward)
    with pytest.raises(UserError, match=message) as error:
        build_attention(name, arguments, window, 2, 4, 8)
    assert "\n" not in str(error.value)


def test_a_custom_forward_is_used_with_a_global_window(monkeypatch):
    monkeypatch.setitem(ATTENTIONS.builtins, "custom", CustomForward)
    assert compute_uniform_weights("global", 2, name="custom") == [[1, 1]]


def reset_parameters(name, window, initialization):
    """Set all parameters to 1 and call the hook -> those that changed, and whether it consumed random numbers."""
    attention = build_attention(name, {}, window, 2, 32, 32).requires_grad_(False)
    for parameter in attention.parameters():
        parameter.fill_(1)
    rng_state = torch.manual_seed(0).get_state()
    attention.initialize_parameters(initialization)
    changed = {key: parameter for key, parameter in attention.named_parameters() if (parameter != 1).any()}
    return changed, not torch.equal(rng_state, torch.get_rng_state())


@pytest.mark.parametrize("name", ATTENTIONS.builtins)
def test_modern_and_chrono_only_center_the_predicted_window(name):
    for window, initialization in [("global", "modern"), ("global", "chrono"), ("local-p", "modern")]:
        assert reset_parameters(name, window, initialization) == ({}, False)
    assert_close(reset_parameters(name, "local-p", "chrono"), ({"vector.weight": torch.zeros(1, 32)}, False))


def test_the_papers_initializations_do_not_recurse():
    def get_deviations(window, initialization):
        changed, _ = reset_parameters("neural-coverage", window, initialization)
        return {key: parameter.std().item() for key, parameter in changed.items()}

    expected = {"vector": 0, "from_weight.weight": 0, "query.weight": 1e-3, "key.weight": 1e-3, "coverage.weight": 1e-3}
    assert get_deviations("global", "bahdanau") == pytest.approx(expected, rel=0.2)
    assert get_deviations("global", "luong") == pytest.approx({"vector": 0.1 / math.sqrt(3)}, rel=0.2)
    assert get_deviations("local-p", "bahdanau") == get_deviations("local-p", "luong") == {}


@pytest.mark.parametrize(
    ("name", "window", "expected"),
    [
        ("general", "global", ["key.weight"]),
        ("general", "local-p", ["hidden.weight", "vector.weight"]),
        ("general", "local-m", []),
        ("concat", "global", []),
    ],
)
def test_steering_parameters_exclude_the_inner_attention(name, window, expected):
    attention = build_attention(name, {}, window, 2, 4, 4)
    names = {parameter: key for key, parameter in attention.named_parameters()}
    assert [names[parameter] for parameter in attention.get_steering_parameters()] == expected
