"""Row padding, for fewer distinct shapes: oneDNN's kernel for each costs a small model a third of its first epoch."""

import torch
from torch import Tensor


def count_padding_rows(row_count: int, dtype: torch.dtype) -> int:
    """Return the number of zero rows that round `row_count` up to the row multiple of a low-precision `dtype`."""
    if dtype == torch.uint8:
        return -row_count % (16 if row_count <= 256 else 64)
    return -row_count % 32 if row_count > 128 and dtype.itemsize == 2 else 0


def pad_rows(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """matrix [N, D] -> [N + padding, D] in `dtype`."""
    row_count = matrix.shape[0]
    if not (padding := count_padding_rows(row_count, dtype)):
        return matrix.to(dtype)
    padded = matrix.new_empty(row_count + padding, matrix.shape[1], dtype=dtype)
    padded[:row_count] = matrix
    padded[row_count:].zero_()
    return padded
