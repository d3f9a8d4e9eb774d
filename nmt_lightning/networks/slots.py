"""The beam slots that hold a hypothesis. Recurrent and output layers run on those rows only."""

from typing import Any

from torch import Tensor

from nmt_lightning import ops


class ActiveSlots:
    """From mask [B, K] with N true entries. Without a mask, as in training, packing and unpacking do nothing."""

    def __init__(self, mask: Tensor | None = None) -> None:
        self.shape = () if mask is None else mask.shape
        self.indices = None if mask is None or mask.all() else mask.flatten().nonzero()[:, 0]

    def pack(self, tree: Any) -> Any:
        """Each tensor [B, K, ...] -> [N, 1, ...], or unchanged if all slots are active."""
        if (indices := self.indices) is None:
            return tree
        return ops.map_tensors(lambda tensor: tensor.flatten(0, 1).index_select(0, indices)[:, None], tree)

    def unpack(self, tree: Any) -> Any:
        """The inverse of `pack`, with zeros in the inactive slots."""
        if (indices := self.indices) is None:
            return tree

        def scatter_rows(tensor: Tensor) -> Tensor:
            dense = tensor.new_zeros(*self.shape, *tensor.shape[2:])
            dense.flatten(0, 1).index_copy_(0, indices, tensor[:, 0])
            return dense

        return ops.map_tensors(scatter_rows, tree)


ALL_SLOTS = ActiveSlots()
