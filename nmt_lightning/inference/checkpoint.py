"""The checkpoint format: Lightning's, plus one entry with all that translation needs besides the weights."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import torch

from nmt_lightning.data.tokenizers import Tokenizer, load_tokenizer
from nmt_lightning.errors import UserError
from nmt_lightning.files import write_atomically
from nmt_lightning.migrations import migrate_checkpoint
from nmt_lightning.networks.architectures import MODELS, build_network, get_architecture_name
from nmt_lightning.networks.base import ModelOptions, SequenceModel
from nmt_lightning.registry import TrustCode, require_trust
from nmt_lightning.run_directory import RunDirectory
from nmt_lightning.search.options import SearchOptions
from nmt_lightning.validation import parse_options

FORMAT_VERSION = 2
ENTRY = "nmt_lightning"
WEIGHT_PREFIX = "network."


@dataclass(frozen=True, kw_only=True)
class CheckpointEntry:
    """The schema of `checkpoint[ENTRY]`, in types that `torch.load(weights_only=True)` accepts."""

    format_version: int
    architecture: str  # the name of a built-in model, or a class path
    options: dict[str, Any]
    source_tokenizer: dict[str, Any]
    target_tokenizer: dict[str, Any]
    pair: str
    search: dict[str, Any]
    dictionary: dict[str, Any]
    synthetic: bool  # whether the model was trained on the demo corpus
    measured_delay: int | None


@dataclass
class Model:
    """A network with its vocabularies and default search options."""

    network: SequenceModel
    source_tokenizer: Tokenizer
    target_tokenizer: Tokenizer
    pair: str
    search: SearchOptions = field(default_factory=SearchOptions)
    dictionary: dict[str, str] = field(default_factory=dict)  # for unknown-word replacement
    is_demo: bool = False  # trained on the built-in corpus
    measured_delay: int | None = None
    name: str = ""  # the path that it was loaded from, for messages

    @property
    def target_vocabulary(self) -> list[str]:
        return self.target_tokenizer.get_tokens(range(len(self.target_tokenizer)))

    @property
    def alignment_delay(self) -> int:
        """Target token t is aligned by the attention of step t + this."""
        return self.network.alignment_delays[0] if self.measured_delay is None else self.measured_delay

    def to_entry(self) -> dict[str, Any]:
        entry = CheckpointEntry(
            format_version=FORMAT_VERSION,
            architecture=get_architecture_name(self.network.options),
            options=asdict(self.network.options),
            source_tokenizer=self.source_tokenizer.state_dict(),
            target_tokenizer=self.target_tokenizer.state_dict(),
            pair=self.pair,
            # Unset options are omitted, so adding an option changes no model's fingerprint.
            search={name: value for name, value in asdict(self.search).items() if value is not None},
            dictionary=self.dictionary,
            synthetic=self.is_demo,
            measured_delay=self.measured_delay,
        )
        return dict(vars(entry))

    def to_checkpoint(self) -> dict[str, Any]:
        return {ENTRY: self.to_entry(), "state_dict": self.network.state_dict(prefix=WEIGHT_PREFIX)}

    def fingerprint(self) -> str:
        """Return the SHA-256 of the weights and the checkpoint entry."""
        digest = hashlib.sha256(repr(self.to_entry()).encode())
        for weight in self.network.state_dict().values():
            digest.update(weight.float().cpu().numpy().tobytes())
        return digest.hexdigest()

    @classmethod
    def from_checkpoint(
        cls,
        checkpoint: dict[str, Any],
        name: str = "",
        trust_code: TrustCode = False,
        model_class: type[SequenceModel] | None = None,
    ) -> Self:
        """`checkpoint` is from `read_checkpoint`. If given, `model_class` must match it, and needs no trust."""
        entry, origin = checkpoint[ENTRY], name or "the checkpoint"
        if model_class is None:
            require_trust([entry["architecture"]], origin, trust_code)
            with _prefix_errors(origin):
                model_class = MODELS.resolve_class(entry["architecture"])
        options = parse_model_options(entry, model_class, origin)
        require_trust(options.get_extension_names(), origin, trust_code)
        try:
            source, target = load_tokenizer(entry["source_tokenizer"]), load_tokenizer(entry["target_tokenizer"])
            weights = checkpoint["state_dict"]
        except (KeyError, TypeError) as error:
            raise UserError(f"{origin} is damaged ({error!r})") from None
        with _prefix_errors(origin), torch.random.fork_rng(devices=[]):  # the caller's random state is preserved
            search = parse_options(SearchOptions, entry["search"], complete=True)
            network = build_network(options, len(source), len(target))
        try:
            network.load_state_dict(
                {key.removeprefix(WEIGHT_PREFIX): weights[key] for key in weights if key.startswith(WEIGHT_PREFIX)}
            )
        except RuntimeError as error:
            raise UserError(f"{origin} does not match its model's code: {' '.join(str(error).split())}") from None
        fields = {key: entry[key] for key in ("pair", "dictionary", "measured_delay")}
        return cls(network.eval(), source, target, search=search, is_demo=entry["synthetic"], name=name, **fields)


def parse_model_options(entry: dict[str, Any], model_class: type[SequenceModel], origin: str) -> ModelOptions:
    """Return the options of a checkpoint that must hold a `model_class`. Nothing is imported."""
    if entry["architecture"] != (expected := get_architecture_name(model_class.Options)):
        raise UserError(f"{origin} has architecture={entry['architecture']}, not {expected}")
    with _prefix_errors(origin):
        return parse_options(model_class.Options, entry["options"], complete=True)


def get_weight_signature(options: ModelOptions) -> dict[str, Any]:
    """Under other values of these, weights of the right shapes would load and silently compute another function."""
    return {"architecture": get_architecture_name(options), **options.get_weight_signature()}


def require_compatible(
    models: Sequence[Model], purpose: str, get_properties: Callable[[Model], dict[str, Any]]
) -> None:
    """Raise `UserError` for the first model that differs from `models[0]` in one of its properties."""
    for number, model in enumerate(models[1:], 2):
        actual = get_properties(model)
        for name, expected in get_properties(models[0]).items():
            if expected != actual[name]:
                names = f"{models[0].name or 'model 1'} and {model.name or f'model {number}'}"
                values = "" if isinstance(expected, list | dict) else f" ({expected}, {actual[name]})"
                raise UserError(f"{names} cannot {purpose}: they differ in {name}{values}")


def get_checkpoint_path(path: str | Path, name: str | None = None) -> Path:
    """Return `path` if it is a file, and otherwise the model, or the file `name`, of that run directory."""
    if not Path(path).is_dir():
        return Path(path)
    return Path(path, name) if name else RunDirectory(path).model


def require_checkpoint(path: str | Path) -> Path:
    if (members := RunDirectory(path).members).is_dir():
        raise UserError(f"{path} holds several models; name a checkpoint in {members}")
    if not (file := get_checkpoint_path(path)).is_file():
        raise UserError(f"{file}: no such checkpoint")
    return file


def get_member_paths(path: str | Path) -> list[Path]:
    """Return the ensemble members of a run directory, or `[path]` if it has none."""
    return _list_checkpoints(RunDirectory(path).members) or [Path(path)]


def get_reranker_paths(path: str | Path) -> list[Path]:
    return _list_checkpoints(RunDirectory(path).rerankers)


def _list_checkpoints(directory: Path) -> list[Path]:
    return sorted(directory.glob("*.ckpt"), key=lambda file: (len(file.name), file.name))


def read_checkpoint(path: str | Path, map_location: Any = "cpu") -> dict[str, Any]:
    """`path` is a checkpoint, or a run directory that holds one. Nothing in the file is executed."""
    file = require_checkpoint(path)
    try:
        checkpoint = torch.load(file, map_location=map_location, weights_only=True)
    except Exception as error:  # torch raises a different type for each form of corruption
        raise UserError(f"{file} is damaged or not a checkpoint ({type(error).__name__})") from error
    return validate_checkpoint(checkpoint, str(file))


def validate_checkpoint(checkpoint: Any, origin: str) -> dict[str, Any]:
    """Return `checkpoint` in the current format, or raise `UserError`."""
    if not isinstance(checkpoint, dict) or ENTRY not in checkpoint:
        raise UserError(f"{origin} is not a checkpoint of nmt-lightning")
    try:
        version = checkpoint[ENTRY]["format_version"]
        checkpoint = checkpoint if version > FORMAT_VERSION else migrate_checkpoint(checkpoint, ENTRY)
    except (KeyError, TypeError) as error:
        raise UserError(f"{origin} is damaged ({error!r})") from None
    if version > FORMAT_VERSION:
        raise UserError(f"{origin} has format {version} and this release reads up to {FORMAT_VERSION}; upgrade it")
    with _prefix_errors(origin):
        return {**checkpoint, ENTRY: vars(parse_options(CheckpointEntry, checkpoint[ENTRY], complete=True))}


def write_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    with write_atomically(path) as temporary, temporary.open("wb") as stream:
        try:
            torch.save(checkpoint, stream)
        except RuntimeError as error:  # on a full disk, torch raises its failure to close the archive, not the OSError
            raise (error.__context__ if isinstance(error.__context__, OSError) else error) from None


@contextmanager
def _prefix_errors(origin: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{origin}: {error}") from None
