"""The corpora that `--data.source` selects by name."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from nmt_lightning.data import laws
from nmt_lightning.data.readers.base import CorpusReader, Pair
from nmt_lightning.data.readers.directory import DirectoryReader
from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.errors import UserError
from nmt_lightning.languages import get_language_code
lazy from nmt_lightning.data.demo import generate


class DemoReader(CorpusReader):
    is_demo = is_read_in_place = True

    def __init__(self, settings: CorpusSettings) -> None:
        super().__init__(settings)
        codes = tuple(map(get_language_code, settings.languages))
        if set(codes) != {"en", "de"}:
            raise UserError(f"the demo corpus has en-de and de-en, not {settings.pair}; name another with --data")
        self._rows = {
            split: [
                (row.source, row.target, row.links)
                if codes[0] == "en"
                else (row.target, row.source, re.sub(r"(\d+)([-p])(\d+)", r"\3\2\1", row.links))
                for row in examples
            ]
            for split, examples in generate().items()
        }
        self.name, self.splits = "demo", list(self._rows)

    @classmethod
    def accepts_location(cls, location: str) -> bool:
        return location == "demo"

    def read_pairs(self, split: str) -> Iterator[Pair]:
        return ((source, target) for source, target, _ in self._rows[split])

    def get_gold_links(self, split: str) -> list[str]:
        return [links for _, _, links in self._rows[split]]

    def compute_fingerprint(self) -> object:
        return hashlib.sha256(json.dumps(self._rows).encode()).hexdigest()


class LawsReader(DirectoryReader):
    """Canada's Acts and regulations, from a checkout of their repository or else a download."""

    def __init__(self, settings: CorpusSettings) -> None:
        if set(map(get_language_code, settings.languages)) != set(laws.LANGUAGES):
            raise UserError(
                f"{settings.location} has en-fr and fr-en, not {settings.pair}; "
                "pass --pair en-fr (--data.pair=en-fr to `nmt fit`)"
            )
        checkout = None if settings.source == laws.NAME else Path(settings.location).expanduser()
        super().__init__(replace(settings, source=str(laws.prepare_laws(settings.cache, checkout))))
        self.name = laws.NAME

    @classmethod
    def accepts_location(cls, location: str) -> bool:
        directory = Path(location).expanduser()
        return location == laws.NAME or (laws.is_checkout(directory) and not any(directory.glob("train.*")))
