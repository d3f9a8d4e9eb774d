"""Reads a W&B sweep: to build the command lines that its agent would, without an account, or to add options to it."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nmt_lightning.errors import UserError
from nmt_lightning.files import find_yaml, read_yaml


@dataclass
class Sweep:
    path: Path
    parameters: dict[str, list[Any]]  # `row`, `seed`, and any `nmt fit` option
    command: list[str]  # the arguments of `nmt run`, with the macro ${args}

    def get_arguments(self, cell: dict[str, Any], run_options: list[str], fit_options: list[str]) -> list[str]:
        """Return the arguments of `nmt run` for one value of each parameter, with the user's after the sweep's."""
        return _append_options(_substitute_cell(self.command, cell), run_options, fit_options)

    def get_cells(self, **overrides: list[Any]) -> list[dict[str, Any]]:
        """Return the grid in seed order, so that an interrupted table has every row before it has every seed."""
        grid = {"seed": [1], **self.parameters, **overrides}
        return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def load_sweep(name: str) -> Sweep:
    path = find_yaml(name, "sweeps")
    contents = read_yaml(path)
    if contents.get("method") != "grid":
        raise UserError(f"{path}: only a sweep with `method: grid` runs locally; give this one to `nmt sweep`")
    parameters = {key: _get_values(specification) for key, specification in _get_parameters(contents, path).items()}
    for key, values in parameters.items():
        if not values:
            raise UserError(f"{path}: parameter {key} needs a `value` or a list of `values`")
        if None in values:
            raise UserError(
                f"{path}: parameter {key} has a null, which an agent passes as None; write 'null' in quotes"
            )
    return Sweep(path, parameters, _get_run_arguments(contents, path))


def build_sweep_config(
    path: Path, run_options: list[str], fit_options: list[str], seed_count: int | None
) -> dict[str, Any]:
    """Return the sweep in `path`, of any method, with the user's options in its command."""
    contents = read_yaml(path)
    contents["command"] = _append_options(_get_command(contents, path), run_options, fit_options)
    contents["parameters"] = _get_parameters(contents, path)
    if seed_count:
        contents["parameters"]["seed"] = {"values": list(range(1, seed_count + 1))}
    return contents


def get_first_arguments(contents: dict[str, Any], path: Path) -> list[str]:
    """Return the arguments of `nmt run` for the first value of each parameter. Distributions are omitted."""
    cell = {key: values[0] for key, item in contents["parameters"].items() if (values := _get_values(item))}
    return _substitute_cell(_get_run_arguments(contents, path), cell)


def replace_run_option(arguments: list[str], name: str, value: str) -> list[str]:
    remaining = [argument for argument in arguments if not argument.startswith(f"--{name}=")]
    return _append_options(remaining, [f"--{name}={value}"], [])


def split_arguments(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Return the arguments before and after `--`."""
    index = arguments.index("--") if "--" in arguments else len(arguments)
    return arguments[:index], arguments[index + 1 :]


def _get_parameters(contents: dict[str, Any], path: Path) -> dict[str, dict[str, Any]]:
    parameters = contents.get("parameters") or {}
    if not isinstance(parameters, dict) or not all(isinstance(item, dict) for item in parameters.values()):
        raise UserError(f"{path}: `parameters` must give each name its `values` or a distribution")
    return parameters


def _get_values(specification: dict[str, Any]) -> list[Any]:
    values = specification.get("values", [specification["value"]] if "value" in specification else [])
    return values if isinstance(values, list) else []


def _get_command(contents: dict[str, Any], path: Path) -> list[str]:
    command = contents.get("command")
    if not isinstance(command, list) or "run" not in command or "${args}" not in command:
        raise UserError(f"{path}: the command must be [${{env}}, nmt, run, ..., ${{args}}]")
    return list(map(str, command))


def _get_run_arguments(contents: dict[str, Any], path: Path) -> list[str]:
    command = _get_command(contents, path)
    return [_resolve_table_path(argument, path.parent) for argument in command[command.index("run") + 1 :]]


def _substitute_cell(command: list[str], cell: dict[str, Any]) -> list[str]:
    swept = [f"--{key}={value}" for key, value in cell.items()]  # by Python's `str`, as the agent writes them
    return [argument for item in command for argument in (swept if item == "${args}" else [item])]


def _append_options(arguments: list[str], run_options: list[str], fit_options: list[str]) -> list[str]:
    before, after = split_arguments(arguments)
    return [*before, *run_options, *(["--", *after, *fit_options] if after or fit_options else [])]


def _resolve_table_path(argument: str, directory: Path) -> str:
    """An agent runs in the sweep's directory, and this process may not."""
    table = directory / argument.removeprefix("--table=")
    return f"--table={table}" if argument.startswith("--table=") and table.suffix and table.is_file() else argument
