"""A translation memory in TMX, parsed incrementally."""

import zlib
from collections.abc import Iterator
from functools import lru_cache

lazy from lxml import etree  # type: ignore[import-untyped]

from nmt_lightning.data.readers.base import FileReader, Pair
from nmt_lightning.data.readers.columns import find_language
from nmt_lightning.data.text import clean_text
from nmt_lightning.errors import UserError

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
# Inline elements that contain the original document's formatting codes.
_CODE_TAGS = [f"{{*}}{name}" for name in ("bpt", "ept", "it", "ph", "ut")]


class TmxReader(FileReader):
    """An entity reference stays as written, and no DTD is loaded. A unit with neither language is skipped."""

    extensions = ("tmx",)

    def read_pairs(self, split: str) -> Iterator[Pair]:
        languages = self.settings.languages
        seen_tags: set[str] = set()
        has_pair = False
        for unit in self._read_units():
            variants = list(unit.iterchildren("{*}tuv"))
            tags = tuple([variant.get(_XML_LANG) or variant.get("lang", "") for variant in variants])
            source, target = _find_variants(languages, tags)
            seen_tags.update(tags)
            if source != target:
                has_pair |= None not in (source, target)
                yield _get_text(variants, source), _get_text(variants, target)
        if not has_pair:
            raise UserError(
                f"{self.path} has no unit in both {' and '.join(languages)} "
                f"(it has {', '.join(sorted(seen_tags)) or 'no <tuv> element'}); choose two languages with --data.pair"
            )

    def _read_units(self) -> Iterator[etree._Element]:
        try:
            with self.open_binary() as stream:
                options = {"resolve_entities": False, "no_network": True, "remove_comments": True, "remove_pis": True}
                for _, unit in etree.iterparse(stream, tag="{*}tu", **options):
                    yield unit
                    while unit.getprevious() is not None:
                        del unit.getparent()[0]
        except etree.XMLSyntaxError as error:
            raise UserError(f"{self.path}:{error.lineno or 1}: not well-formed XML ({clean_text(error.msg)})") from None
        except (OSError, EOFError, zlib.error) as error:
            raise UserError(f"{self.path}: {error}") from None


@lru_cache
def _find_variants(languages: tuple[str, str], tags: tuple[str, ...]) -> list[int | None]:
    return [find_language(language, tags) for language in languages]


def _get_text(variants: list[etree._Element], index: int | None) -> str:
    segment = None if index is None else next(variants[index].iterchildren("{*}seg"), None)
    if segment is None:
        return ""
    if not len(segment):
        return segment.text or ""
    etree.strip_elements(segment, *_CODE_TAGS, with_tail=False)
    return "".join(segment.itertext())
