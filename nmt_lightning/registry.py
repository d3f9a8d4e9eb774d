"""Resolves the name or class path of an extension, and decides whether a stored file may name a class."""

import pkgutil
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from nmt_lightning.errors import UserError

#: Whether a stored file may name any class, or the class paths that it may name.
type TrustCode = bool | Collection[str]

TRUSTED_PACKAGES = ("nmt_lightning.", "lightning.pytorch.")


class Registry[Base]:
    """The subclasses of `base`: `builtins` by name, and any other by its class path."""

    def __init__(self, extension_type: str, base: type[Base], builtins: Mapping[str, type[Base]]) -> None:
        self.extension_type, self.base, self.builtins = extension_type, base, builtins

    def resolve_class(self, name: str) -> type[Base]:
        """Return the class for `name`. A name from a stored file must have passed `require_trust`."""
        if name in self.builtins:
            return self.builtins[name]
        if not is_class_path(name):
            choices = ", ".join([*self.builtins, "a class path such as my_file.MyClass"])
            raise UserError(f"unknown {self.extension_type} {name!r}; the choices are {choices}")
        extension = import_object(name)
        if not (isinstance(extension, type) and issubclass(extension, self.base)):
            raise UserError(f"{name} is not a subclass of {get_class_path(self.base)}")
        return extension


def is_class_path(name: str) -> bool:
    return "." in name or ":" in name


def get_class_path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def import_object(class_path: str) -> Any:
    """Import `module.Class` from `sys.path` or, failing that, from the working directory."""
    sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(class_path)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"cannot import {class_path!r} ({error}); run from its directory or set PYTHONPATH") from None
    finally:
        sys.path.pop()


def require_trust(names: Iterable[str], origin: str | Path, trust_code: TrustCode) -> None:
    """Raise `UserError` if the stored file `origin` names an external class that `trust_code` does not allow."""
    if trust_code is True:
        return
    for name in names:
        if is_class_path(name) and name not in (trust_code or ()) and not _is_trusted_class(name):
            module = name.partition(":")[0] if ":" in name else name.rpartition(".")[0]
            raise UserError(
                f"{origin} names {name}, and loading it would run the module {module}; "
                "if you trust that code, pass --trust-code (in Python, trust_code=True)"
            )


def _is_trusted_class(class_path: str) -> bool:
    """Check the defining module too: an attribute chain can reach any library that a trusted module imports."""
    if not class_path.startswith(TRUSTED_PACKAGES):
        return False
    value = import_object(class_path)
    return isinstance(value, type) and value.__module__.startswith(TRUSTED_PACKAGES)
