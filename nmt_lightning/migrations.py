"""Converts what earlier releases stored to the current formats, in memory. No other module knows an old format."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

#: Lightning keys the state of a callback by its class name.
_CALLBACK_NAMES = {"KeepModel": "BestModelCheckpoint", "Progress": "TrainingMetricsCallback"}


def migrate_checkpoint(checkpoint: dict[str, Any], entry_key: str) -> dict[str, Any]:
    migrated = {**checkpoint, entry_key: _migrate_entry(checkpoint[entry_key])}
    if "callbacks" in checkpoint:
        migrated["callbacks"] = {_CALLBACK_NAMES.get(key, key): state for key, state in checkpoint["callbacks"].items()}
    return migrated


def _migrate_entry(entry: dict[str, Any]) -> dict[str, Any]:
    if entry["format_version"] > 1:
        return entry
    options = {"right_to_left": False, **entry["options"]}
    search = {"length_form": "power", "coverage_penalty": 0.0, **entry["search"]}
    return {**entry, "format_version": 2, "options": options, "search": search}


#: The value of a setting that a run's release did not record. It is equal to any value.
UNRECORDED = "<unrecorded>"
#: How a run was made if its format-1 `settings.json` lacks the key.
_ADDED_SETTINGS: dict[str, Any] = {
    "snapshots": 0,
    "data.concatenate": 1,
    "data.hold_out": 0.0,
    "data.synthetic_ratio": 1.0,
    "model.recipe.softmax_candidates": 0,
    "model.right_to_left": False,
    "model.search.length_form": "power",
    "model.search.coverage_penalty": 0.0,
    "model_of": UNRECORDED,
    "code": UNRECORDED,
}
#: The defaults that format 1 left out of `model.attention_args`.
_ATTENTION_DEFAULTS: dict[str, dict[str, Any]] = {
    "none": {},
    "dot": {"scale": 1.0},
    "general": {"scale": 1.0},
    "concat": {"size": None},
    "location": {"positions": 50},
    "linguistic-coverage": {"fertility": False, "max_fertility": 2, "size": None},
    "neural-coverage": {"gated": True, "dimension": 10, "size": None},
}


def migrate_settings(stored: dict[str, Any]) -> dict[str, Any]:
    settings = {key: value for key, value in stored.items() if key != "format_version"}
    if "format_version" in stored:
        return settings
    settings = _ADDED_SETTINGS | {key: None if value == [] else value for key, value in settings.items()}
    if isinstance(settings.get("trainer.devices"), int):  # from a file; a flag always gave a string
        settings["trainer.devices"] = str(settings["trainer.devices"])
    if "model.attention" in settings:
        defaults = _ATTENTION_DEFAULTS.get(settings["model.attention"])
        arguments = settings["model.attention_args"]
        settings["model.attention_args"] = UNRECORDED if defaults is None else defaults | arguments
    return settings


def migrate_config(options: dict[str, Any]) -> dict[str, Any]:
    """`options` are those of a stored `config.yaml`. Add the values with which its release prepared the data."""
    if "trainer.fast_dev_run" not in options:  # a run writes every option, so this file was written by hand
        return options
    added: dict[str, Any] = {"val_size": 0, "test_size": 0, "tokenizer_version": 1, "max_excluded_fraction": 1.0}
    if "data.reader" not in options and _is_dataset_directory(Path(str(options.get("data.source"))).expanduser()):
        added["reader"] = "huggingface"
    return {f"data.{name}": value for name, value in added.items()} | options


def _is_dataset_directory(path: Path) -> bool:
    """Release 0.2.0 passed a directory to `datasets` if it had such files and no `train.<language>`."""
    suffixes = {".parquet", ".arrow", ".jsonl", ".json", ".csv", ".tsv"}
    has_text = any(not suffixes.intersection(file.suffixes) for file in path.glob("train.*"))
    return not has_text and any(suffixes.intersection(file.suffixes) for file in path.rglob("*"))


def has_finished_training(settings: Path, last_checkpoint: Path, read_checkpoint: Callable[[Path], Any]) -> bool:
    """Return whether a run without `training.json` has finished. Runs with format-1 settings never wrote that file."""
    if "format_version" in json.loads(settings.read_bytes()):
        return False
    if not last_checkpoint.exists():
        return True
    batches = read_checkpoint(last_checkpoint)["loops"]["fit_loop"]["epoch_loop.batch_progress"]["total"]
    return batches["ready"] == batches["completed"]  # only the last save is not at the start of a batch
