"""Digests of the source code of users' classes, so that editing one invalidates what it made."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

from nmt_lightning.registry import TRUSTED_PACKAGES

_LIBRARY_DIRECTORIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


def compute_source_digests(classes: Iterable[type]) -> dict[str, str]:
    """Return a digest by file name for the modules of `classes` and, transitively, the user's modules that they import.

    Comments and formatting do not affect a digest. Imported libraries are not included.
    """
    digests = {}
    pending = [sys.modules.get(cls.__module__) for cls in classes]
    while pending:
        module = pending.pop()
        if module is None or not (path := _get_source_path(module)):
            continue
        if (name := f"{module.__name__.replace('.', '/')}.py") in digests:
            continue
        tree = ast.parse(path.read_bytes())
        digests[name] = hashlib.sha256(ast.unparse(tree).encode()).hexdigest()[:20]
        pending += filter(_is_user_module, map(sys.modules.get, _find_imports(tree, module)))
    return dict(sorted(digests.items()))


def _get_source_path(module: ModuleType) -> Path | None:
    path = Path(getattr(module, "__file__", None) or "")
    return path if path.suffix == ".py" and not f"{module.__name__}.".startswith(TRUSTED_PACKAGES) else None


def _is_user_module(module: ModuleType | None) -> bool:
    path = module and _get_source_path(module)
    return bool(path and "site-packages" not in path.parts and not any(map(path.is_relative_to, _LIBRARY_DIRECTORIES)))


def _find_imports(tree: ast.AST, module: ModuleType) -> Iterator[str]:
    """Yield the module names in the top-level imports. Whether others have run depends on the process."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                parent = resolve_name("." * node.level + (node.module or ""), module.__package__)
                yield from (parent, *(f"{parent}.{alias.name}" for alias in node.names))
