"""The LightningModule of each model."""

from nmt_lightning import networks
from nmt_lightning.errors import UserError
from nmt_lightning.networks.architectures import ARCHITECTURES
from nmt_lightning.registry import get_class_path, import_object, is_class_path
from nmt_lightning.training.module import TranslationModule


class Sutskever(TranslationModule):
    """Sutskever et al. (2014): the encoder's final states initialize the decoder."""

    model_class = networks.SutskeverModel


class Luong(TranslationModule):
    """Luong et al. (2015): global or local attention from the current state, with input feeding."""

    model_class = networks.LuongModel


class RNNencdec(TranslationModule):
    """Cho et al. (2014), as Bahdanau ran it: the encoder's last state is an input of every step."""

    model_class = networks.RNNencdecModel


class RNNsearch(TranslationModule):
    """Bahdanau et al. (2015): attention from the previous state, over a bidirectional encoder."""

    model_class = networks.RNNsearchModel


class Coverage(TranslationModule):
    """Tu et al. (2016): RNNsearch whose attention scores depend on a coverage vector."""

    model_class = networks.CoverageModel


BUILTIN_MODULES = (Sutskever, Luong, RNNencdec, RNNsearch, Coverage)
_module_classes: dict[type, type[TranslationModule]] = {module.model_class: module for module in BUILTIN_MODULES}


def resolve_module_class(name: str) -> tuple[str, type[TranslationModule]]:
    """Return the class path that `config.yaml` stores for `--model=name`, and the module class.

    `name` is that of a built-in model, in any case, or the class path of a `SequenceModel` or a `TranslationModule`.
    """
    cls = import_object(name) if is_class_path(name) else ARCHITECTURES.get(name.lower())
    if cls is None:
        choices = ", ".join(get_module_class(model_class).__name__ for model_class in ARCHITECTURES.values())
        raise UserError(f"unknown model {name!r}; choose {choices} or a class path (my_file.MyModel)")
    if not (isinstance(cls, type) and issubclass(cls, networks.SequenceModel | TranslationModule)):
        raise UserError(f"{name} is not a subclass of nmt_lightning.networks.SequenceModel or of TranslationModule")
    module_class = cls if issubclass(cls, TranslationModule) else get_module_class(cls)
    if module_class in BUILTIN_MODULES:
        return f"nmt_lightning.training.{module_class.__name__}", module_class
    return get_class_path(cls), module_class


def get_module_class(model_class: type[networks.SequenceModel]) -> type[TranslationModule]:
    """Return the built-in module of `model_class`, or a new subclass of `TranslationModule` that trains it."""
    if model_class not in _module_classes:
        namespace = {"model_class": model_class, "__doc__": model_class.__doc__, "__module__": model_class.__module__}
        _module_classes[model_class] = type(model_class.__name__, (TranslationModule,), namespace)
    return _module_classes[model_class]
