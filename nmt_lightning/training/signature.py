"""Declares a model's options as parameters of its module's constructor, for jsonargparse and `help`."""

from collections.abc import Callable
from dataclasses import MISSING, fields
from inspect import Parameter, Signature, signature
from typing import Any, get_type_hints

from docstring_parser import DocstringStyle, parse


def build_constructor(module_class: Any, base_constructor: Callable[..., None], options_class: Any) -> Any:
    """Return an `__init__` with the signature of `base_constructor`, whose `**options` are replaced by the fields."""

    def __init__(self: Any, *arguments: Any, **keywords: Any) -> None:
        super(module_class, self).__init__(*arguments, **keywords)

    *parameters, _ = signature(base_constructor).parameters.values()
    annotations = get_type_hints(options_class)
    for item in fields(options_class):
        default = item.default if item.default_factory is MISSING else item.default_factory()
        default = Parameter.empty if default is MISSING else default
        parameters.append(
            Parameter(item.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotations[item.name])
        )
    descriptions = {
        parameter.arg_name: " ".join((parameter.description or "").split())
        for cls in reversed(options_class.__mro__[:-1])
        for parameter in parse(cls.__doc__ or "", DocstringStyle.GOOGLE).params
    }
    __init__.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    __init__.__doc__ = "\nArgs:\n" + "".join(f"    {name}: {text}\n" for name, text in descriptions.items())
    __init__.__module__, __init__.__qualname__ = module_class.__module__, f"{module_class.__qualname__}.__init__"
    return __init__
