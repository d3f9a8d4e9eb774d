"""A weight matrix in the compute dtype, and the choice of its matmul kernel."""

from functools import cached_property

import torch
from torch import Tensor

from nmt_lightning.ops.backend import onednn_linear, pack_weight
from nmt_lightning.ops.hardware import has_fast_bf16

MIN_PACKED_ELEMENTS = 2**19  # for a smaller matrix, packing costs about as much as it saves
MAX_PACKED_INPUT_ROWS = 256  # a matmul with more input rows is no faster with a packed weight


class WeightMatrix:
    """`torch.mm` makes oneDNN reorder the weight on every call. This packs a large bf16 weight once for all steps."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight  # [out, in]
        is_packable = weight.is_cpu and weight.dtype == torch.bfloat16 and weight.numel() >= MIN_PACKED_ELEMENTS
        self.uses_onednn = is_packable and has_fast_bf16(weight.device)

    @cached_property
    def transposed(self) -> WeightMatrix:
        return WeightMatrix(self.weight.T)

    @cached_property
    def _packed_weight(self) -> Tensor:
        return pack_weight(self.weight, MAX_PACKED_INPUT_ROWS)

    def matmul(self, rows: Tensor, addend: Tensor | None = None) -> Tensor:
        """Return rows [N, in] W^T + addend [N, out] or [1, out], all in the weight's dtype."""
        if self.uses_onednn and len(rows) <= MAX_PACKED_INPUT_ROWS:
            return onednn_linear(rows, self._packed_weight, addend)
        if self.uses_onednn and addend is not None:
            return onednn_linear(rows, self.weight, addend)
        return torch.mm(rows, self.weight.T) if addend is None else torch.addmm(addend, rows, self.weight.T)
