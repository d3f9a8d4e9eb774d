"""Reads config files and command-line flags as flat options, such as `("model.recipe.learning_rate", 0.001)`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import yaml

from nmt_lightning.errors import UserError
from nmt_lightning.files import find_yaml, read_yaml
from nmt_lightning.migrations import migrate_config
from nmt_lightning.registry import TrustCode, is_class_path, require_trust
from nmt_lightning.run_directory import RunDirectory

type Option = tuple[str, Any]  # the value of a flag is still a string

MODEL_CLASS = "model.class_path"
SECTIONS = ("model", "data", "trainer", "model.recipe", "model.sampling", "model.search")
#: Options whose text can resemble a class path, and is never imported.
TEXT_OPTIONS = re.compile(
    r"out|init_from|ckpt_path|trainer\.default_root_dir|data\.(source|config|revision|columns|cache_dir|synthetic)"
)


@dataclass(frozen=True)
class ConfigLayer:
    """What one party sets: a scale, a row, or the command line. Within each field, later items win."""

    files: Sequence[Path] = ()
    options: Sequence[Option] = ()

    @classmethod
    def from_options(cls, options: Iterable[Option]) -> Self:
        """The key `config` names a file, or a list of files."""
        files: list[Path] = []
        flat_options: list[Option] = []
        for key, value in options:
            if key == "config":
                files += [find_yaml(str(name), "configs") for name in (value if isinstance(value, list) else [value])]
            else:
                flat_options += flatten_options({key: value})
        return cls(files, flat_options)

    @classmethod
    def from_arguments(cls, arguments: Iterable[str]) -> Self:
        """Parse `--key=value`, `--key value` and `-c FILE`."""
        options, remaining = [], iter(arguments)
        for argument in remaining:
            flag, equals, value = ("--config" if argument == "-c" else argument).partition("=")
            if not flag.startswith("--"):
                raise UserError(f"unexpected argument {argument!r}; write options as --section.key=value")
            if not equals and (value := next(remaining, "--")).startswith("--"):
                raise UserError(f"{flag} needs a value")
            options.append((flag.removeprefix("--"), value))
        return cls.from_options(options)

    def select_stored_run(self) -> Self:
        """Make the directory of a stored config its `ckpt_path`: the paths in that file may now hold other runs."""
        directories = [path.parent for path in self.files if RunDirectory(path.parent).is_stored_config(path)]
        if not directories or dict(self.options).keys() & {"out", "ckpt_path"}:
            return self
        return replace(self, options=[*self.options, ("ckpt_path", str(directories[-1]))])

    def read_files(self, trust_code: TrustCode) -> list[Option]:
        """Return the options in `files`. The `config.yaml` of a run names external classes only with `trust_code`."""
        options = []
        for path in self.files:
            file_options = list(flatten_options(read_yaml(path), directory=path.parent))
            if RunDirectory(path.parent).is_stored_config(path):
                require_trust(find_class_paths(file_options), path, trust_code)
                file_options = list(migrate_config(dict(file_options)).items())
            options += file_options
        return options


def flatten_options(config: Mapping[str, Any], prefix: str = "", directory: Path = Path()) -> Iterator[Option]:
    for name, value in config.items():
        key = re.sub(r"^model\.init_args\b", "model", f"{prefix}{name}")
        if not re.fullmatch(r"[\w.-]+\+?", key):  # it becomes a flag, where `=` would start a value
            raise UserError(f"{key!r} is not the name of an option")
        if key in SECTIONS:
            yield from flatten_options(_read_section(key, value, directory), f"{key}.", directory)
        else:
            yield key, value


def _read_section(key: str, value: Any, directory: Path) -> Mapping[str, Any]:
    """A section is a mapping, its YAML text or a YAML file. Other text is the model's class or the data's source."""
    if isinstance(value, str):
        if value.lstrip().startswith("{"):
            with suppress(yaml.YAMLError):
                value = yaml.safe_load(value)
        elif value.endswith((".yaml", ".yml")):
            value = read_yaml(directory / value)
        elif key in ("model", "data"):
            value = {"class_path" if key == "model" else "source": value}
    if not isinstance(value, dict | None):
        raise UserError(f"{key} must be a YAML mapping of options, not {value!r}")
    return value or {}


def find_class_paths(options: Iterable[Option]) -> list[str]:
    """Return every string in `options` that jsonargparse or a registry could import."""
    names = []
    for key, value in options:
        if not TEXT_OPTIONS.fullmatch(key) or "class_path" in str(value):
            names += [text for text in _find_strings(value) if re.fullmatch(r"[^\W\d][^\s/]*", text)]
    return list(dict.fromkeys(filter(is_class_path, names)))


def _find_strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _find_strings(item)
    elif isinstance(value, str):
        yield value.strip()
        with suppress(yaml.YAMLError, ValueError):  # jsonargparse parses a string as YAML
            if (parsed := yaml.safe_load(value)) != value:
                yield from _find_strings(parsed)
