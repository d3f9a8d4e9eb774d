"""Resolves the options of one run. docs/experiments.md states the precedence."""

import json
import re
from argparse import SUPPRESS
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, NoReturn, Self

import yaml
from jsonargparse import ArgumentParser, Namespace
from lightning.pytorch import Trainer

from nmt_lightning.errors import UserError
from nmt_lightning.inference.checkpoint import Model, get_checkpoint_path, read_checkpoint
from nmt_lightning.languages import parse_pair
from nmt_lightning.registry import TrustCode, get_class_path
from nmt_lightning.training.architectures import resolve_module_class
from nmt_lightning.training.config_layers import MODEL_CLASS, ConfigLayer, Option, find_class_paths, flatten_options
from nmt_lightning.training.datamodule import TranslationDataModule
from nmt_lightning.training.fine_tuning import get_inherited_config

DEFAULT_MODEL = "Luong"
TRAINER_DEFAULTS = {
    "trainer.max_epochs": 10,
    "trainer.gradient_clip_val": 1.0,
    "trainer.num_sanity_val_steps": 0,
    "trainer.use_distributed_sampler": False,
    "trainer.enable_checkpointing": False,
    "trainer.enable_model_summary": False,
}
NO_OPTIONS = ConfigLayer()
# What jsonargparse prints around the cause of an error in an optional value.
_ERROR_PADDING_PATTERN = re.compile(
    r"Does not validate against any of the Union subtypes\s+Subtypes:.*\s+Errors:\s+- "
    r"|- Expected a <class 'NoneType'>|Given value type:.*|Given value: (\{|Namespace|NestedArg).*"
)


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Options of the run.

    Args:
        seed_everything: The seed of the initial weights, the data order and dropout.
        out: The run's directory. By default one in runs/, named by a digest of the options.
        keep: What model.ckpt holds: the weights with the best validation BLEU, or the last.
        snapshots: Keep the weights of this many of the last validations, as snapshots/step-<n>.ckpt.
        init_from: A checkpoint or run directory to fine-tune, with its architecture and vocabularies.
        checkpoint_seconds: The interval between writes of last.ckpt. By default 100 times a write, from 10 to 1800.
        ckpt_path: The checkpoint or run directory to validate or test, or to continue training in another directory.
    """

    seed_everything: int | bool = 1
    out: str | None = None
    keep: Literal["best", "last"] = "best"
    snapshots: int = 0
    init_from: str | None = None
    checkpoint_seconds: float | None = None
    ckpt_path: str | None = None

    def __post_init__(self) -> None:
        for name, maximum in (("snapshots", 10_000), ("seed_everything", 2**32 - 1)):
            if not 0 <= getattr(self, name) <= maximum:
                raise UserError(f"--{name} must be at least 0 and at most {maximum}, not {getattr(self, name)}")


@dataclass(frozen=True, kw_only=True)
class RunConfig(RunOptions):
    """Every option of a run, type-checked and with its default filled in."""

    model_class_path: str
    module_class: Any  # a subclass of TranslationModule
    model: Namespace
    data: Namespace
    trainer: Namespace
    files: Sequence[Path]  # that were read
    pretrained: Model | None  # of `init_from`
    class_paths: Sequence[str]  # that the user's options name, and that a checkpoint of this run may therefore name

    def to_dict(self) -> dict[str, Any]:
        """Return the contents of `config.yaml`."""
        sections = yaml.safe_load(
            build_parser(self.module_class).dump(self._get_sections(), skip_unset=False, skip_validation=True)
        )
        sections["model"] = {"class_path": self.model_class_path, "init_args": sections["model"]}
        return {field.name: getattr(self, field.name) for field in fields(RunOptions)} | sections

    def instantiate_arguments(self) -> dict[str, dict[str, Any]]:
        """Return the keyword arguments of the `model`, `data` and `trainer` constructors."""
        return build_parser(self.module_class).instantiate(self._get_sections()).as_dict()

    def swap_languages(self) -> Self:
        data = self.data.clone()
        data.pair, data.columns = "-".join(parse_pair(data.pair)[::-1]), data.columns and data.columns[::-1]
        data.swap_columns = not data.swap_columns
        return replace(self, data=data)

    def _get_sections(self) -> Namespace:
        return Namespace(model=self.model, data=self.data, trainer=self.trainer).clone()


class _Parser(ArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        raise UserError(format_error(message)) from ex


def format_error(error: object) -> str:
    return " ".join(_ERROR_PADDING_PATTERN.sub("", str(error)).split())


@cache
def build_parser(module_class: type) -> ArgumentParser:
    parser = _Parser(usage=SUPPRESS, add_help=False, allow_abbrev=False)
    parser.add_class_arguments(RunOptions)
    for key, cls in (("model", module_class), ("data", TranslationDataModule), ("trainer", Trainer)):
        parser.add_class_arguments(cls, key, fail_untyped=False, instantiate=False)
    parser.set_defaults(TRAINER_DEFAULTS)
    return parser


def resolve_config(
    user: ConfigLayer,
    scale: ConfigLayer = NO_OPTIONS,
    row: Sequence[ConfigLayer] = (),
    trust_code: bool = False,
) -> RunConfig:
    """Options beat files. Among either, `row` beats `user`, which beats `scale`; a user's file beats all of `scale`."""
    scale_files, user_files = scale.read_files(trust_code), user.read_files(trust_code)
    row_files = [option for layer in row for option in layer.read_files(trust_code)]
    row_options = [option for layer in row for option in layer.options]
    user_keys = dict(user_files)
    scale_options = [option for option in scale.options if option[0] not in user_keys]
    options = [*scale_files, *user_files, *row_files, *scale_options, *user.options, *row_options]
    table_values = dict([*scale_files, *row_files, *scale.options, *row_options])
    _require_table_architecture(dict(options), table_values, defines_attention="model.attention" in dict(row_files))
    class_paths = find_class_paths(options)
    if pretrained := _load_pretrained(dict(options), trust_code or class_paths):
        options = [*flatten_options(get_inherited_config(pretrained)), *options]
    class_path, module_class = resolve_module_class(str(dict(options).get(MODEL_CLASS, DEFAULT_MODEL)))
    values = _parse_options(_drop_replaced_options(options, module_class), module_class)
    return RunConfig(
        **{field.name: values[field.name] for field in fields(RunOptions)},
        **{section: values[section] for section in ("model", "data", "trainer")},
        model_class_path=class_path,
        module_class=module_class,
        files=[path for layer in (scale, user, *row) for path in layer.files],
        pretrained=pretrained,
        class_paths=[*class_paths, class_path, get_class_path(module_class.model_class)],
    )


def _require_table_architecture(values: dict[str, Any], table_values: dict[str, Any], defines_attention: bool) -> None:
    """Raise `UserError` if `values` replace the class that a table names, or the attention of a row's file."""
    for key in table_values.keys() & [MODEL_CLASS, *["model.attention"] * defines_attention]:
        actual, expected = str(values[key]), str(table_values[key])
        if key == MODEL_CLASS:
            actual, expected = (resolve_module_class(name)[0] for name in (actual, expected))
        if actual != expected:
            raise UserError(f"the table defines this row with {key}={expected}, not {actual}; add a row instead")


def format_value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _parse_options(options: Sequence[Option], module_class: type) -> Namespace:
    values = build_parser(module_class).parse_args([f"--{key}={format_value(value)}" for key, value in options])
    for key, value in dict(options).items():
        if value is None and values.get(key) is not None:  # a string option has taken the text "null"
            raise UserError(f"{key} needs a value")
    return values


def _drop_replaced_options(options: Sequence[Option], module_class: type) -> list[Option]:
    """Omit the model's class, and the options of an earlier class that `module_class` lacks."""
    remaining = []
    current_class: type = resolve_module_class(DEFAULT_MODEL)[1]
    for key, value in options:
        if key == MODEL_CLASS:
            current_class = resolve_module_class(str(value))[1]
        elif _has_option(module_class, key) or not _has_option(current_class, key):
            remaining.append((key, value))
    return remaining


@cache
def _has_option(module_class: type, key: str) -> bool:
    return ".".join(key.split(".")[:2]) in _get_defaults(module_class)


@cache
def _get_defaults(module_class: type) -> Namespace:
    return build_parser(module_class).get_defaults(skip_validation=True)


def _load_pretrained(options: dict[str, Any], trust_code: TrustCode) -> Model | None:
    """If `init_from` no longer exists, the run's own checkpoint has the same architecture and vocabularies."""
    paths = {key: str(value) for key, value in options.items() if value not in (None, "null")}
    if not (path := paths.get("init_from")):
        return None
    run_path = paths.get("ckpt_path") or paths.get("out")
    if run_path and not Path(path).exists() and get_checkpoint_path(run_path).exists():
        path = run_path
    return Model.from_checkpoint(read_checkpoint(path), path, trust_code)
