"""int8 matmuls for inference on a CPU, where they are twice as fast as floating-point ones."""

import torch
from torch import Tensor

from nmt_lightning.ops.backend import INT8_ZERO_POINT, build_int8_matmul
from nmt_lightning.ops.shapes import pad_rows


class Int8Weight:
    """A matrix [out, in], quantized and packed once.

    Each weight row and each input row has its own scale, and integer sums are exact. So the result for a sequence does
    not depend on the other sequences in the batch.
    """

    def __init__(self, weight: Tensor) -> None:
        # Without VNNI, pairs of terms are added in 16 bits: 2 * 255 * 63 is the largest sum that does not saturate.
        scales = _compute_scales(weight, 127 if torch.cpu.get_capabilities().get("avx512_vnni") else 63)
        self._int8_matmul = build_int8_matmul((weight / scales).round_().to(torch.int8), scales[:, 0])

    def matmul(self, input: Tensor, addend: Tensor | None) -> Tensor:
        """Return input [..., in] W^T + addend [..., out] or [out], in fp32."""
        rows = input.reshape(-1, input.shape[-1])
        scales = _compute_scales(rows, 127)
        quantized = pad_rows((rows / scales).add_(INT8_ZERO_POINT + 0.5), torch.uint8)  # truncating x + 0.5 rounds x
        result = self._int8_matmul(quantized)[: len(rows)]
        if addend is None:
            result.mul_(scales)
        else:
            torch.addcmul(addend.reshape(-1, addend.shape[-1]), result, scales, out=result)
        return result.view(*input.shape[:-1], -1)


def _compute_scales(rows: Tensor, limit: int) -> Tensor:
    """rows [N, D] -> scales [N, 1], such that rows / scales lies in [-limit, limit]."""
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp_(min=1e-12).div_(limit)
