"""The maximum source and target lengths of a training example."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nmt_lightning.data.splits import Integers
from nmt_lightning.data.tokenizers import MAX_SENTENCE_TOKENS


class LengthLimits(NamedTuple):
    """The `--data` options of these names. A side without its own limit has `max_length`."""

    max_length: int | None = None
    max_source_length: int | None = None
    max_target_length: int | None = None

    def get_token_limits(self) -> Integers:  # [2, 1]
        limits = (self.max_source_length, self.max_target_length)
        return np.minimum([[limit or self.max_length or MAX_SENTENCE_TOKENS] for limit in limits], MAX_SENTENCE_TOKENS)

    def find_long_sides(self, source_lengths: Integers, target_lengths: Integers) -> NDArray[np.bool]:  # [2, R]
        return np.stack([source_lengths, target_lengths]) > self.get_token_limits()

    def format_options(self, sides: tuple[int, ...] = (0, 1)) -> str:
        """Return the options that limit `sides`, where 0 is the source and 1 the target."""
        names = dict.fromkeys(self._fields[1 + side] if self[1 + side] else "max_length" for side in sides)
        return " and ".join(f"--data.{name}={getattr(self, name)}" for name in names if getattr(self, name))


NO_LIMITS = LengthLimits()
