"""A Hugging Face dataset, from the Hub or a local repository. `datasets` is imported only when one is read."""

import csv
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

lazy import datasets
lazy from huggingface_hub import HfApi, constants, errors

from nmt_lightning.data.cache import compute_listing_digest
from nmt_lightning.data.readers.base import CorpusReader, Pair, select_splits
from nmt_lightning.data.readers.columns import require_columns
from nmt_lightning.data.readers.parquet import BATCH_ROWS, read_arrow_pairs
from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.data.text import remove_line_feeds
from nmt_lightning.errors import UserError
from nmt_lightning.files import compute_file_digest

HUB_PREFIX = "hf://datasets/"
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")

_HUB_TIMEOUT_SECONDS = 5
_OFFLINE_HINT = "give --data a local file or directory, or demo"


class HuggingFaceReader(CorpusReader):
    is_read_in_place = True

    def __init__(self, settings: CorpusSettings) -> None:
        super().__init__(settings)
        if not sys.stderr.isatty():
            datasets.disable_progress_bars()
        if self.path.is_dir():
            # `datasets` caches a local repository by name, and would serve stale rows.
            cache_directory = settings.cache / "datasets" / compute_listing_digest(self.path)
            loaded = _load_dataset(str(self.path.resolve()), settings, {"cache_dir": str(cache_directory)})
        else:
            self.name = settings.location.removeprefix(HUB_PREFIX)
            _check_hub(self.name, settings.revision)
            loaded = _load_dataset(self.name, settings, {"revision": settings.revision} if settings.revision else {})
        self._datasets = {split: loaded[name] for split, name in select_splits(loaded, settings.location).items()}
        self.splits = list(self._datasets)
        schema = self._datasets["train"].data.schema.empty_table().flatten().schema
        names = [field.name for field in schema if str(field.type) in ("string", "large_string", "string_view")]
        self._columns = require_columns(names, settings, settings.location)

    @classmethod
    def accepts_location(cls, location: str) -> bool:
        """`owner/name` is a mistyped path if the directory `owner` exists."""
        path = Path(location).expanduser()
        is_hub_id = location.startswith(HUB_PREFIX) or (bool(HUB_ID.fullmatch(location)) and not path.parent.is_dir())
        return is_hub_id or (bool(location) and path.is_dir())

    def read_pairs(self, split: str) -> Iterator[Pair]:
        pairs = read_arrow_pairs(self._datasets[split].with_format("arrow").iter(BATCH_ROWS), self._columns)
        return ((remove_line_feeds(source), remove_line_feeds(target)) for source, target in pairs)

    def compute_fingerprint(self) -> object:
        digests = {
            split: [compute_file_digest(Path(file["filename"])) for file in dataset.cache_files]
            for split, dataset in self._datasets.items()
        }
        return [self._columns, digests]


def _load_dataset(path: str, settings: CorpusSettings, options: dict[str, Any]) -> Any:
    try:
        config, builder = _find_builder(path, settings, options)
        if builder.name == "csv":  # pandas would read `null` as a missing value, and a TSV's `"` as a quote
            quoting = csv.QUOTE_NONE if builder.config.sep == "\t" else csv.QUOTE_MINIMAL
            options = {**options, "keep_default_na": False, "quoting": quoting}
        return datasets.load_dataset(path, config, **options)
    except ConnectionError:
        raise _make_connection_error(path) from None
    except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
        cause = " ".join(str(error.__cause__ or error).split())[:400]
        raise UserError(f"--data {settings.location}: cannot load the dataset for {settings.pair}: {cause}") from None


def _find_builder(path: str, settings: CorpusSettings, options: dict[str, Any]) -> tuple[str | None, Any]:
    """Return `settings.config`, or else the configuration named after the pair in either order, and its builder."""
    for config in () if settings.config else (settings.pair, "-".join(reversed(settings.languages))):
        try:
            # Unlike listing the configurations, this also works offline on a dataset downloaded earlier.
            return config, datasets.load_dataset_builder(path, config, **options)
        except ValueError:
            continue
    return settings.config, datasets.load_dataset_builder(path, settings.config, **options)


def _check_hub(name: str, revision: str | None) -> None:
    """Make one request with a short timeout, because `load_dataset` can retry for minutes."""
    if constants.HF_HUB_OFFLINE:
        return
    try:
        HfApi().dataset_info(name, revision=revision, timeout=_HUB_TIMEOUT_SECONDS)
    except errors.RevisionNotFoundError:
        raise UserError(f"{name} has no revision {revision!r} on the Hugging Face Hub") from None
    except errors.RepositoryNotFoundError, errors.HFValidationError:
        raise UserError(
            f"{name} is neither a local path nor a Hugging Face dataset that you can access; {_OFFLINE_HINT}"
        ) from None
    except Exception as error:  # the type depends on huggingface_hub's HTTP library
        raise _make_connection_error(name) from error


def _make_connection_error(name: str) -> UserError:
    return UserError(
        f"{name} is not a local path, and the Hugging Face Hub cannot be reached; {_OFFLINE_HINT} "
        "(HF_HUB_OFFLINE=1 uses a copy downloaded earlier)"
    )
