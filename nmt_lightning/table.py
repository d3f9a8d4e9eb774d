"""A table's definition (`sweeps/tables/*.yaml`): its rows' options, the paper's figures and the paper's claims."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from nmt_lightning.errors import UserError
from nmt_lightning.files import find_yaml, get_packaged_directory, read_yaml
from nmt_lightning.metrics.registry import check_measure
from nmt_lightning.registry import require_trust
from nmt_lightning.search.options import RERANKING_OPTIONS

Scale = Literal["demo", "small", "paper"]
SCALES: tuple[Scale, ...] = get_args(Scale)
Options = dict[str, Any]  # `nmt fit` options by their dotted names; `config` is a list of files
SNAPSHOTS = "/snapshots"  # after a row's name: the last checkpoints of its training, instead of its model
BEFORE_UNK = "/before-unk"  # after a row's name in a claim: its output before unknown-word replacement
FORBID_UNKNOWN_KEYS = with_config(ConfigDict(extra="forbid"))


@FORBID_UNKNOWN_KEYS
@dataclass
class Row:
    """A run for each seed. It trains a network, unless it has `model_of`, `backtranslate_with` or `system`."""

    options: Options = field(default_factory=dict)
    at: dict[Scale, Options] = field(default_factory=dict)  # further options at one scale
    swap_languages: bool = False  # train from the table's target language into its source language
    seed_offset: int = 0  # added to the run's seed
    synthetic_from: str | None = None  # train on that stage's back-translations too
    model_of: str | list[str] | None = None  # decode with that row's model, or with the ensemble of several
    rerank_with: str | list[str] | None = None  # and rerank the whole beam with these
    backtranslate_with: str | None = None  # translate the monolingual text with that row's model
    system: str | None = None  # the name or class path of a `System`
    system_args: dict[str, Any] = field(default_factory=dict)
    search: dict[str, Any] = field(default_factory=dict)  # short for the options `model.search.*`
    stage: bool = False  # it only serves other rows: it never sees the test set, and is not shown
    label: str | None = None
    paper: dict[str, float | str] = field(default_factory=dict)  # by column

    def __post_init__(self) -> None:
        self.stage = self.stage or bool(self.backtranslate_with)
        self.options = self.options | {f"model.search.{key}": value for key, value in self.search.items()}
        keys = [key for options in (self.options, *self.at.values()) for key in options]
        if sum(map(bool, (self.model_of, self.backtranslate_with, self.synthetic_from, self.system))) > 1:
            raise ValueError("a row can have only one of model_of, backtranslate_with, synthetic_from and system")
        if self.rerank_with and not self.model_of:
            raise ValueError("rerank_with needs model_of")
        if self.system_args and not self.system:
            raise ValueError("system_args needs system")
        if self.rerank_with and (
            penalties := {key.removeprefix("model.search.") for key in keys} & RERANKING_OPTIONS.keys()
        ):
            raise ValueError(f"rerank_with ranks by log-probability per token, and so takes no {min(penalties)}")
        if "seed_everything" in keys:
            raise ValueError("a row takes its seed from the sweep; use seed_offset")
        keys += [name for name in ("swap_languages", "seed_offset") if getattr(self, name)]
        if self.model_of and (ignored := [key for key in keys if not key.startswith("model.search")]):
            raise ValueError(f"a row with model_of trains nothing, so {ignored[0]} would have no effect")
        if self.system and (ignored := [key for key in keys if key.startswith(("model", "trainer"))]):
            raise ValueError(f"a row with system trains no network, so {ignored[0]} would have no effect")

    @property
    def members(self) -> list[str]:
        return _to_list(self.model_of)

    @property
    def rerankers(self) -> list[str]:
        return _to_list(self.rerank_with)


@FORBID_UNKNOWN_KEYS
@dataclass
class Claim:
    """`row` scores better than `than` on `measure`."""

    text: str
    row: str
    than: str
    measure: str = "bleu"
    long_only: bool = False  # on the sentences of more than 30 source words

    @property
    def rows(self) -> list[str]:
        return [name.removesuffix(BEFORE_UNK) for name in (self.row, self.than)]


@FORBID_UNKNOWN_KEYS
@dataclass
class Table:
    title: str = "Comparison"
    columns: list[str] = field(default_factory=lambda: ["ppl", "bleu"])
    by_length: list[str] = field(default_factory=list)  # the measures to print by source length
    by_beam: list[str] = field(default_factory=list)  # those to chart against the beam size
    chart_first: bool = False  # the length charts precede the table, and are written as images beside it
    paper_setting: str | None = None  # the corpus and protocol of the paper's figures
    paper_test: str | None = None  # sacreBLEU's name for the paper's test set, scored the paper's way at paper scale
    notes: list[str] = field(default_factory=list)
    notes_at: dict[Scale, list[str]] = field(default_factory=dict)
    scales: dict[Scale, Options] = field(default_factory=dict)
    rows: dict[str, Row] = field(default_factory=dict)
    claims: list[Claim] = field(default_factory=list)

    def get_row(self, name: str) -> Row:
        if name not in self.rows:
            raise UserError(f"unknown row {name!r}; this table has {', '.join(self.rows) or 'none'}")
        return self.rows[name]

    def get_trained_rows(self, name: str) -> set[str]:
        """Return the rows that train the models with which row `name` decodes or reranks."""
        row = self.get_row(name)
        model_rows = [model.removesuffix(SNAPSHOTS) for model in row.members + row.rerankers]
        return set().union(*map(self.get_trained_rows, model_rows)) or {name}


def load_table(name: str | None, trust_code: bool = True) -> Table:
    """Load a built-in table or a user's file. Pass `trust_code=False` if a stored file supplied `name`."""
    if name is None:
        return Table()
    path = find_yaml(name, "sweeps/tables")
    table = _read_table(path)
    measures = {
        "column": [*table.columns, *table.by_beam, *(key for row in table.rows.values() for key in row.paper)],
        "by_length": table.by_length,
        "claim": [claim.measure for claim in table.claims],
    }
    require_trust((measure for names in measures.values() for measure in names), path, trust_code)
    try:
        for usage, names in measures.items():
            for measure in names:
                check_measure(measure, usage)  # type: ignore[arg-type]
        for claim in table.claims:
            if any(table.get_row(row).stage for row in claim.rows):
                raise UserError(f"the claim {claim.text!r} names a stage, which has no score")
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    return table


def _read_table(path: Path, extending_paths: Sequence[Path] = ()) -> Table:
    """`extending_paths` are the files that extend `path`."""
    if path.resolve() in extending_paths:
        raise UserError(f"{path} extends itself")
    contents = {key: value for key, value in read_yaml(path).items() if value is not None or key.startswith("paper_")}
    base_name = contents.pop("extends", None)
    if isinstance(contents.get("rows"), dict):
        contents["rows"] = {name: {} if row is None else row for name, row in contents["rows"].items()}
    try:
        table = TypeAdapter(Table).validate_python(contents)
    except ValidationError as error:
        details = error.errors()[0]
        message = details["msg"].removeprefix("Value error, ")
        raise UserError(f"{path}: {'.'.join(map(str, details['loc']))}: {message}") from None
    _resolve_config_paths(table, path)
    if base_name is None:
        return table
    base = _read_table(find_yaml(str(base_name), "sweeps/tables", path.parent), [*extending_paths, path.resolve()])
    table.rows = base.rows | table.rows
    return replace(base, **{key: getattr(table, key) for key in [*contents, "rows"]})


def _resolve_config_paths(table: Table, path: Path) -> None:
    """A config is looked up beside the table that names it, and then among the built-in ones."""
    is_builtin = path.resolve().parent == get_packaged_directory("sweeps/tables").resolve()
    directory = get_packaged_directory("configs") if is_builtin else path.parent
    row_options = [options for row in table.rows.values() for options in (row.options, *row.at.values())]
    for options in [*table.scales.values(), *row_options]:
        if "config" in options:
            try:
                options["config"] = [find_yaml(str(name), "configs", directory) for name in _to_list(options["config"])]
            except UserError as error:
                raise UserError(f"{path}: config {error}") from None


def _to_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
