"""The mean of several checkpoints' weights, as one checkpoint."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nmt_lightning.inference.checkpoint import (
    Model,
    get_weight_signature,
    read_checkpoint,
    require_compatible,
)
from nmt_lightning.registry import TrustCode

#: What Lightning reads in `nmt validate` and `nmt test`. Optimizer state does not apply to averaged weights.
COPIED_KEYS = ("pytorch-lightning_version", "epoch", "global_step")


def average_checkpoints(paths: Sequence[str | Path], trust_code: TrustCode = False) -> dict[str, Any]:
    """All but the weights is copied from the first checkpoint. The others are read one at a time."""
    checkpoint = read_checkpoint(paths[0])
    first = Model.from_checkpoint(checkpoint, str(paths[0]), trust_code)
    checkpoint = {key: checkpoint[key] for key in COPIED_KEYS if key in checkpoint}
    totals = {name: weight.double() for name, weight in first.network.state_dict().items()}
    for path in paths[1:]:
        model = Model.from_checkpoint(read_checkpoint(path), str(path), trust_code)
        require_compatible([first, model], "be averaged", _get_averaging_properties)
        for name, weight in model.network.state_dict().items():
            totals[name] = totals[name] + weight
    first.network.load_state_dict({name: total / len(paths) for name, total in totals.items()})
    return checkpoint | first.to_checkpoint()


def _get_averaging_properties(model: Model) -> dict[str, Any]:
    return {
        **get_weight_signature(model.network.options),
        "language pair": model.pair,
        "source vocabulary": model.source_tokenizer.state_dict(),
        "target vocabulary": model.target_tokenizer.state_dict(),
    }
