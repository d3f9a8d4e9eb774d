"""The options that a fine-tuning run inherits from its initial checkpoint."""

from dataclasses import asdict
from typing import Any

from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.data.tokenizers import WordTokenizer
from nmt_lightning.errors import UserError
from nmt_lightning.inference.checkpoint import Model, get_weight_signature
from nmt_lightning.networks.architectures import get_architecture_name
from nmt_lightning.networks.base import ModelOptions
lazy from nmt_lightning.training.architectures import resolve_module_class  # which imports this module


def get_data_options(model: Model) -> dict[str, Any]:
    """Return the corpus settings that describe the model's vocabularies."""
    source, target = model.source_tokenizer, model.target_tokenizer
    return {
        "pair": model.pair,
        "tokenizer": source.algorithm,
        "vocab_size": max(len(source), len(target)),
        "joint": source.state_dict() == target.state_dict(),
        **({"split_hyphens": source.split_hyphens} if isinstance(source, WordTokenizer) else {}),
    }


def get_inherited_config(model: Model) -> dict[str, Any]:
    """Return the `model` and `data` sections of a config that describes `model`."""
    class_path, _ = resolve_module_class(get_architecture_name(model.network.options))
    init_args = {**asdict(model.network.options), "search": asdict(model.search)}
    return {"model": {"class_path": class_path, "init_args": init_args}, "data": get_data_options(model)}


def require_same_network(saved: ModelOptions, requested: ModelOptions, advice: str) -> None:
    requested_values = get_weight_signature(requested)
    for name, value in get_weight_signature(saved).items():
        if value != requested_values[name]:
            raise UserError(f"the checkpoint has {name}={value}, not {requested_values[name]}; {advice}")


def require_same_tokenization(model: Model, settings: CorpusSettings) -> None:
    for name, value in get_data_options(model).items():
        requested = getattr(settings, name)
        if requested < value if name == "vocab_size" else requested != value:  # vocab_size is only an upper limit
            raise UserError(
                f"the checkpoint has data.{name}={value}, not {requested}; fine-tuning keeps its vocabularies"
            )
