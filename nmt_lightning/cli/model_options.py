"""The options of the commands that load a trained model."""

import argparse
import dataclasses
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

from docstring_parser import parse_from_object

from nmt_lightning.cli.flags import add_trust_flag
from nmt_lightning.files import require_separate_output
from nmt_lightning.search.options import SearchOptions
lazy from nmt_lightning.inference.translator import Translator
lazy from nmt_lightning.ops.hardware import tune_process


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "models", nargs="+", metavar="MODEL", help="a run's directory or a checkpoint; several are an ensemble"
    )
    parser.add_argument("--batch-size", type=int, metavar="N", help="sentences decoded at once")
    parser.add_argument("--device", help="cpu, cuda, cuda:1, ... (default: a GPU if there is one)")
    parser.add_argument(
        "--precision", choices=["int8", "bf16", "fp32"], help="of the matmuls (default: the fastest here)"
    )
    add_trust_flag(parser)


def add_pair_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--src", required=True, metavar="F", help="the source sentences")
    parser.add_argument(
        "--tgt", required=True, metavar="F", help="their translations, which the model is made to produce"
    )


def add_search_options(parser: argparse.ArgumentParser) -> None:
    """Add `--rerank`, and a flag for each field of `SearchOptions`."""
    parser.add_argument(
        "--rerank", action="append", metavar="MODEL", help="a model that helps choose from the whole beam; repeatable"
    )
    group = parser.add_argument_group("search (the defaults are those in the first checkpoint)")
    helps = {parameter.arg_name: parameter.description for parameter in parse_from_object(SearchOptions).params}
    for field in dataclasses.fields(SearchOptions):
        value_type, *_ = arguments = get_args(field.type) or (field.type,)
        choices = arguments if isinstance(value_type, str) else None
        group.add_argument(
            f"--{field.name.replace('_', '-')}",
            type=str if choices else value_type,
            choices=choices,
            metavar=None if choices else "N",
            help=helps[field.name],
        )


def get_search_options(options: argparse.Namespace) -> dict[str, Any]:
    return _get_set_options(options, (field.name for field in dataclasses.fields(SearchOptions)))


def check_output_path(output: str | Path, models: Iterable[str], *inputs: str) -> None:
    """Raise `UserError` if `output` is one of `inputs`, or a file that loading `models` reads."""
    checkpoints = [file for model in models for file in (Path(model), *Path(model).rglob("*.ckpt"))]
    require_separate_output(output, [*checkpoints, *inputs])


def load_translator(options: argparse.Namespace) -> Translator:
    tune_process()
    translator = Translator.load(
        options.models, **_get_set_options(options, ("batch_size", "device", "precision", "rerank", "trust_code"))
    )
    if translator.model.is_demo:
        logging.getLogger("nmt_lightning").info("This model knows only the built-in synthetic corpus.")
    return translator


def _get_set_options(options: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}
