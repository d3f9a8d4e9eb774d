"""The fallbacks for private torch operators."""

import importlib
import re
from collections import namedtuple
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from nmt_lightning import ops
from nmt_lightning.ops import backend
from nmt_lightning.ops.cells import GRUCell, LSTMCell
from nmt_lightning.ops.hardware import has_fast_int8
from nmt_lightning.ops.int8 import Int8Weight

BACKEND_PATH = Path(backend.__file__)
OPERATOR_PATHS = re.findall(r'_find_operator\("(\w+)\.(\w+)"\)', BACKEND_PATH.read_text())


class NamespaceWithout:
    """A namespace of `torch.ops` that lacks one operator."""

    def __init__(self, namespace, missing_name):
        self.namespace, self.missing_name, self.was_requested = namespace, missing_name, False

    def __getattr__(self, name):
        if name == self.missing_name:
            self.was_requested = True
            raise AttributeError(name)
        return getattr(self.namespace, name)


def compute_results():
    """Call every function of the backend. oneDNN's linear runs in fp32, which needs no bf16 hardware."""
    torch.manual_seed(0)
    rows, weight = torch.randn(3, 32, requires_grad=True), torch.randn(32, 32)
    outputs = [ops.tanh(rows), ops.additive_scores(rows[None], weight[None], weight[0])]
    for cell in (GRUCell(32, 32), LSTMCell(32, 32)):
        outputs += cell(cell.input(rows), (rows, rows)[: cell.state_tensor_count])
    results = [torch.autograd.grad(output.sum(), rows, retain_graph=True) for output in outputs]
    with torch.no_grad():
        for addend in (None, weight[:1], weight[:3]):
            results += [
                backend.onednn_linear(rows, matrix, addend) for matrix in (weight, backend.pack_weight(weight, 3))
            ]
        results.append(Int8Weight(weight).matmul(rows, weight[0]))
    return results, backend.has_onednn_bf16() and torch.cpu.get_capabilities().get("avx512_bf16", False)


@pytest.mark.skipif(not has_fast_int8(torch.device("cpu")), reason="this CPU has no AVX2")
@pytest.mark.parametrize(("namespace", "name"), OPERATOR_PATHS)
def test_results_are_equal_without_a_private_operator(monkeypatch, namespace, name):
    assert hasattr(getattr(torch.ops, namespace), name), "this torch lacks the operator, so the slower fallback runs"
    expected = compute_results()
    try:
        with monkeypatch.context() as patch:
            patch.setattr(torch.ops, namespace, replacement := NamespaceWithout(getattr(torch.ops, namespace), name))
            importlib.reload(backend)
        assert replacement.was_requested
        assert_close(compute_results(), expected)
    finally:
        importlib.reload(backend)


def test_only_the_backend_uses_private_torch_names():
    pattern = re.compile(r"\btorch(\.\w+)*\.(_[a-zA-Z]|ops\b)|from torch\S* import _")
    paths = BACKEND_PATH.parents[1].rglob("*.py")
    assert [path for path in paths if pattern.search(path.read_text())] == [BACKEND_PATH]


def test_map_tensors_preserves_containers_and_other_values():
    State, tensor = namedtuple("State", ["layers", "extra"]), torch.ones(2)
    actual = ops.map_tensors(len, State((tensor, [tensor]), {"key": tensor, "none": None, "text": "abc"}))
    assert (type(actual), actual) == (State, ((2, [2]), {"key": 2, "none": None, "text": "abc"}))
