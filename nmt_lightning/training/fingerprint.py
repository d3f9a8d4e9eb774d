"""What decides a run's result, so that runs that differ in it never share a directory or a table row."""

import hashlib
import inspect
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from lightning.pytorch import Trainer

from nmt_lightning.attention.registry import ATTENTIONS
from nmt_lightning.errors import UserError
from nmt_lightning.migrations import UNRECORDED
from nmt_lightning.registry import import_object
from nmt_lightning.run_directory import RunDirectory
from nmt_lightning.source_digest import compute_source_digests
from nmt_lightning.training.config_layers import find_class_paths

#: Locations and display options. The corpus key stands for the options that select the text.
FINGERPRINT_EXCLUDED_KEYS = {
    *("out", "checkpoint_seconds"),
    *(f"data.{key}" for key in ("source", "reader", "config", "revision", "columns", "val_size", "test_size")),
    *("data.swap_columns", "data.tokenizer_version", "data.max_excluded_fraction"),
    *("data.cache_dir", "data.workers", "trainer.accelerator", "trainer.default_root_dir", "trainer.logger"),
    *(f"trainer.{key}" for key in ("enable_model_summary", "enable_progress_bar", "log_every_n_steps", "profiler")),
}
#: The keys whose values are digests, and the description of a difference in each.
DIGEST_DESCRIPTIONS = {
    "corpus": "another corpus or vocabulary",
    "data.synthetic": "other synthetic pairs (--data.synthetic)",
    "init_from": "other starting weights (--init_from)",
}


class RunFingerprint(dict[str, Any]):
    """The contents of `settings.json`: JSON values by dotted key."""

    @classmethod
    def from_config(cls, config: dict[str, Any], classes: Iterable[type] = ()) -> Self:
        """`classes` decide the result too, and `config` does not name them."""
        settings = _flatten_config(config)
        named_classes: list[Any] = []
        if (attention := settings.get("model.attention", "none")) != "none" and "model.attention_args" in settings:
            named_classes.append(ATTENTIONS.resolve_class(attention))
            defaults = get_default_arguments(named_classes[-1])
            settings["model.attention_args"] = defaults | settings["model.attention_args"]
        for class_path in find_class_paths(settings.items()):
            if re.search(r"[.:][A-Z]\w*$", class_path):  # importing the file name `train.tsv` would run train.py
                with suppress(UserError):
                    named_classes.append(import_object(class_path))
        settings["code"] = compute_source_digests(filter(inspect.isclass, [*classes, *named_classes])) or None
        return cls(json.loads(json.dumps(settings, default=lambda value: type(value).__name__)))

    def describe_difference(self, stored: dict[str, Any]) -> str | None:
        """Return how the run with the fingerprint `stored` differs, or None. Lightning may have gained options."""
        defaults = {f"trainer.{name}": value for name, value in get_default_arguments(Trainer).items()}
        for key, value in self.items():
            stored_value = stored.get(key, stored.get(f"{key}.class_path", defaults.get(key)))
            if stored_value in (value, UNRECORDED):
                continue
            if key == "code":
                changed_files = {name for name, _ in (value or {}).items() ^ (stored_value or {}).items()}
                return f"another version of {', '.join(sorted(changed_files))}"
            return DIGEST_DESCRIPTIONS.get(key, f"{key}={stored_value}, not {value}")
        return None

    def check_directory(self, directory: RunDirectory) -> None:
        """Raise `UserError` if `directory` holds another run, or files that this run would overwrite."""
        if not directory.settings.exists():
            if existing := [
                path for path in (*directory.glob("*.ckpt"), directory.result, directory.config) if path.exists()
            ]:
                raise UserError(f"{existing[0]} is not from a run with known settings; choose another --out")
        elif directory.has_outputs and (difference := self.describe_difference(directory.read_settings())):
            raise UserError(
                f"{directory} holds a run made with {difference}; choose another --out or delete that directory"
            )

    def find_default_directory(self, prefix: str) -> RunDirectory:
        """Return `runs/<prefix>-<digest>`. A new option changes the digest, so an existing equal run is preferred."""
        digest = hashlib.sha256(json.dumps(self, sort_keys=True).encode()).hexdigest()
        default = RunDirectory("runs", f"{prefix}-{digest[:8]}")
        for directory in map(RunDirectory, (default, *sorted(Path("runs").glob(f"{prefix}-{'[0-9a-f]' * 8}")))):
            with suppress(UserError):
                if directory.settings.exists() and not self.describe_difference(directory.read_settings()):
                    return directory
        return default


def get_default_arguments(cls: type) -> dict[str, Any]:
    parameters = inspect.signature(cls).parameters.values()
    return {parameter.name: parameter.default for parameter in parameters if parameter.default is not parameter.empty}


def _flatten_config(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, value in config.items():
        if (key := prefix + name) in FINGERPRINT_EXCLUDED_KEYS:
            continue
        if isinstance(value, dict) and not name.endswith(("attention_args", "system_args")):
            settings |= _flatten_config(value, prefix if name == "init_args" else f"{key}.")
        else:
            settings[key] = value
    return settings
