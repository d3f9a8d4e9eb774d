"""Builds an attention module from its options."""

import inspect
from annotationlib import Format
from typing import Any, Literal

from nmt_lightning.attention.base import Attention
from nmt_lightning.attention.coverage import LinguisticCoverage, NeuralCoverage
from nmt_lightning.attention.local import LocalMonotonic, LocalPredictive
from nmt_lightning.attention.scores import Concat, Dot, General, Location
from nmt_lightning.errors import UserError
from nmt_lightning.registry import Registry
from nmt_lightning.validation import validate_value

BUILTIN_ATTENTIONS: dict[str, type[Attention]] = {
    "dot": Dot,
    "general": General,
    "concat": Concat,
    "location": Location,
    "linguistic-coverage": LinguisticCoverage,
    "neural-coverage": NeuralCoverage,
}
ATTENTIONS = Registry("attention", Attention, BUILTIN_ATTENTIONS)
Window = Literal["global", "local-m", "local-p"]


def build_attention(
    name: str, arguments: dict[str, Any], window: Window, radius: int, query_size: int, value_size: int
) -> Attention | None:
    """Return the attention `name`, constructed with `arguments` and restricted to `window`; None for "none"."""
    validate_value("window", window, Window)
    if name == "none":
        if window != "global" or arguments:
            option = f"attention_args={arguments}" if arguments else f"window={window}"
            raise UserError(f"{option} requires attention, but attention is none")
        return None
    attention_class = ATTENTIONS.resolve_class(name)
    try:
        signature = inspect.signature(attention_class, annotation_format=Format.FORWARDREF)
        signature.bind(query_size, value_size, **arguments)
        if attention_class.__module__.startswith("nmt_lightning."):  # a user's class may have any annotations
            parameters = signature.parameters
            arguments = {
                key: validate_value(key, value, parameters[key].annotation) for key, value in arguments.items()
            }
    except (TypeError, UserError) as error:
        raise UserError(f"attention_args of {name}: {error}") from None
    try:
        attention = attention_class(query_size, value_size, **arguments)
    except (TypeError, ValueError, RuntimeError) as error:
        if not arguments and not isinstance(error, UserError):
            raise  # a bug in a custom class, whose author needs the traceback
        cause = str(error).partition("\n")[0]
        raise UserError(f"attention={name} with attention_args={arguments}: {cause}") from error
    if window == "global":
        return attention
    return (LocalMonotonic if window == "local-m" else LocalPredictive)(query_size, value_size, attention, radius)
