"""Checks the fields of an options dataclass against their annotations and bounds, with pydantic."""

import operator
from dataclasses import field, fields
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

lazy from pydantic import Field, TypeAdapter, ValidationError

from nmt_lightning.errors import UserError


def declare_option(default: Any, **bounds: float) -> Any:
    """Return a dataclass field with pydantic's bounds `gt`, `ge`, `lt` or `le`."""
    return field(default=default, metadata=bounds)


def validate_fields(options: Any) -> None:
    """Raise `UserError` for an invalid field, and convert the others to their declared types. For `__post_init__`."""
    vars(options).update(_validate_values(type(options), vars(options)))


def parse_options[Options](options_class: type[Options], values: dict[str, Any], complete: bool = False) -> Options:
    """Return `options_class(**values)`. With `complete`, only the fields that default to None may be missing."""
    defaults = {item.name: item.default for item in fields(options_class)}  # type: ignore[arg-type]
    if unknown := [name for name in values if name not in defaults]:
        raise UserError(f"unknown option {unknown[0]}={values[unknown[0]]!r}")
    if complete and (missing := [name for name in defaults if name not in values and defaults[name] is not None]):
        raise UserError(f"missing option {missing[0]}")
    return options_class(**_validate_values(options_class, values))


def validate_value(name: str, value: Any, annotation: Any, **bounds: Any) -> Any:
    """Return `value` as an instance of `annotation`, within pydantic's `bounds`, or raise `UserError`."""
    if _is_valid_as_is(value, annotation, bounds):
        return value
    try:
        return TypeAdapter(Annotated[annotation, Field(**bounds)]).validate_python(value)
    except ValidationError as error:
        cause = error.errors()[0]["msg"].replace("Input should", "must")
        raise UserError(f"invalid {name}={value!r}: {cause}") from None


def _validate_values(options_class: Any, values: dict[str, Any]) -> dict[str, Any]:
    annotations, validated = get_type_hints(options_class, include_extras=True), {}
    for item in (item for item in fields(options_class) if item.name in values):
        bounds = {name: limit for name, limit in item.metadata.items() if name in ("gt", "ge", "lt", "le")}
        validated[item.name] = validate_value(item.name, values[item.name], annotations[item.name], **bounds)
    return validated


def _is_valid_as_is(value: Any, annotation: Any, bounds: dict[str, Any]) -> bool:
    """The fast path for scalars. It keeps pydantic's import, about 0.1 s, out of loading a checkpoint."""
    annotation = getattr(annotation, "__value__", annotation)  # of a `type` statement
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Union:
        return any(_is_valid_as_is(value, argument, bounds) for argument in arguments)
    if origin is Literal:
        return value in arguments
    if annotation not in (type(value), {int: float, dict: dict[str, Any]}.get(type(value))):
        return False
    return value is None or all(getattr(operator, name)(value, limit) for name, limit in bounds.items())
