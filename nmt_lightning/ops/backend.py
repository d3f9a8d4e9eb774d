"""Every private torch call of the package. Each has a fallback on public operators for a torch that lacks it."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

INT8_ZERO_POINT = 128  # inputs are unsigned, because oneDNN's kernel for signed inputs is far slower


def _find_operator(path: str) -> Any:
    """Return `torch.ops.<path>`, or None if this torch lacks it."""
    try:
        return attrgetter(path)(torch.ops)
    except AttributeError:
        return None


_sigmoid_backward = _find_operator("aten.sigmoid_backward")
_tanh_backward = _find_operator("aten.tanh_backward")
_is_bf16_supported = _find_operator("mkldnn._is_mkldnn_bf16_supported")
_linear = _find_operator("mkldnn._linear_pointwise")
_pack_weight = _linear and _find_operator("mkldnn._reorder_linear_weight")  # only `_linear` reads its layout
_int8_linear = _find_operator("onednn.qlinear_pointwise")
_pack_int8_weight = _int8_linear and _find_operator("onednn.qlinear_prepack")


def sigmoid_backward(grad: Tensor, output: Tensor, out: Tensor | None = None) -> Tensor:
    """Return grad * output * (1 - output), the gradient of a sigmoid's input."""
    if _sigmoid_backward is None:
        return torch.mul(grad, output * (1 - output), out=out)
    if out is None:
        return _sigmoid_backward.default(grad, output)
    return _sigmoid_backward.grad_input(grad, output, grad_input=out)


def tanh_backward(grad: Tensor, output: Tensor, out: Tensor | None = None) -> Tensor:
    """Return grad * (1 - output^2), the gradient of a tanh's input."""
    if _tanh_backward is None:
        return torch.mul(grad, 1 - output.square(), out=out)
    if out is None:
        return _tanh_backward.default(grad, output)
    return _tanh_backward.grad_input(grad, output, grad_input=out)


def has_onednn_bf16() -> bool:
    """Return whether oneDNN accepts bf16 on this CPU, natively or by emulation."""
    if _is_bf16_supported is None:
        return torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return _is_bf16_supported()


def pack_weight(weight: Tensor, row_count: int) -> Tensor:
    """Return weight [out, in] in the layout that `onednn_linear` reads fastest for about `row_count` input rows."""
    return weight if _pack_weight is None else _pack_weight(weight, row_count)


def onednn_linear(rows: Tensor, weight: Tensor, addend: Tensor | None) -> Tensor:
    """Return rows [N, in] W^T + addend [N, out] or [1, out]. `weight` is plain or from `pack_weight`."""
    if _linear is None:
        return torch.nn.functional.linear(rows, weight, addend)
    if addend is None or len(addend) == 1:
        return _linear.default(rows, weight, None if addend is None else addend[0], "none", [], "")
    return _linear.binary(rows, addend.contiguous(), weight, None, "add")


def build_int8_matmul(weight: Tensor, scales: Tensor) -> Callable[[Tensor], Tensor]:
    """int8 weight [out, in], scales [out] -> the function from uint8 rows [N, in] to fp32 [N, out].

    It computes (rows - INT8_ZERO_POINT) W^T * scales.
    """
    if _pack_int8_weight is None:
        float_weight = weight.float()
        return lambda rows: (rows.float().sub_(INT8_ZERO_POINT) @ float_weight.T).mul_(scales)
    packed, zero_points = _pack_int8_weight(weight, None), torch.zeros(len(weight), dtype=torch.int64)
    return lambda rows: _int8_linear(
        rows, 1.0, INT8_ZERO_POINT, packed, scales, zero_points, None, 1.0, 0, torch.float32, "none", [], ""
    )


def map_tensors(function: Callable[[Tensor], Any], tree: Any) -> Any:
    """Apply `function` to each tensor in nested tuples, lists and dicts. PyTorch's own tree map is private."""
    if isinstance(tree, Tensor):
        return function(tree)
    if isinstance(tree, dict):
        return {key: map_tensors(function, value) for key, value in tree.items()}
    if isinstance(tree, tuple | list):
        constructor = getattr(tree, "_make", type(tree))  # `_make` builds a named tuple
        return constructor([map_tensors(function, item) for item in tree])
    return tree
