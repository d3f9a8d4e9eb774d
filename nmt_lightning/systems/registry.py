"""Builds the `System` of a table row, or of a stored run."""

import inspect
from typing import Any

from nmt_lightning.errors import UserError
from nmt_lightning.registry import Registry, require_trust
from nmt_lightning.run_directory import RunDirectory
from nmt_lightning.systems.base import Predictor, System
lazy from nmt_lightning.systems.neural import BacktranslationSystem, EnsembleSystem, TrainedSystem
lazy from nmt_lightning.table import Row

SYSTEMS = Registry("system", System, {})


def build_system(row: Row) -> System:
    if row.system:
        return _instantiate_system(row.system, row.system_args)
    if row.model_of:
        return EnsembleSystem(row.members, row.rerankers)
    if row.backtranslate_with:
        return BacktranslationSystem(row.backtranslate_with)
    return TrainedSystem(row.synthetic_from)


def load_stored_predictor(directory: RunDirectory, trust_code: bool) -> Predictor | None:
    """Return the predictor of a run whose row had `system`, or None for a run of networks."""
    settings = {} if directory.model.exists() else directory.read_settings()
    if not (name := settings.get("system")):
        return None
    require_trust([name], directory.settings, trust_code)
    return _instantiate_system(name, settings["system_args"]).load_predictor(directory)


def _instantiate_system(name: str, arguments: dict[str, Any]) -> System:
    system_class = SYSTEMS.resolve_class(name)
    try:
        inspect.signature(system_class).bind(**arguments)
    except TypeError as error:
        raise UserError(f"system_args of {name}: {error}") from None
    return system_class(**arguments)
