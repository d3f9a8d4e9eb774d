"""Aligns the English and French XML of one Canadian Act or regulation by the labels of its provisions."""

import re
from collections import Counter
from collections.abc import Iterator

from lxml import etree  # type: ignore[import-untyped]

from nmt_lightning.data.text import clean_text
from nmt_lightning.errors import UserError

MIN_ENGLISH_WORDS, MAX_ENGLISH_WORDS = 3, 80
# French characters per English character. The versions are drafted in parallel, and may divide a sentence differently.
MIN_LENGTH_RATIO, MAX_LENGTH_RATIO = 0.7, 1.6

# These have the same label in both languages. The items of a list may be numbered differently.
_SECTION_TAGS = {"Section", "Subsection"}
_LIST_ITEM_TAGS = {"Paragraph", "Subparagraph", "Clause", "Subclause", "Subsubclause"}
_CONTINUATION_TAG_PREFIX = "Continued"  # the rest of a sentence, after its list
_ANNOTATION_TAGS = ("MarginalNote", "HistoricalNote", "Footnote", "FootnoteRef")
# Text with any other child (a repeal notice, an image, a form field, an entity reference) is excluded.
_INLINE_TAGS = {
    *("XRefExternal", "XRefInternal", "DefinedTermEn", "DefinedTermFr", "DefinitionRef"),
    *("Emphasis", "Language", "Sup", "Sub"),
}


def parse_body(xml: bytes, filename: str) -> etree._Element:
    """Return the document's `Body` without annotations; it is empty if there is none. Entities are not expanded."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        body = etree.fromstring(xml, parser).find("Body")
    except etree.XMLSyntaxError as error:
        raise UserError(f"{filename}:{error.lineno or 1}: not well-formed XML ({clean_text(error.msg)})") from None
    if body is None:
        return etree.Element("Body")
    etree.strip_elements(body, *_ANNOTATION_TAGS, with_tail=False)
    return body


def align_provisions(english: etree._Element, french: etree._Element) -> Iterator[tuple[str, str]]:
    """Yield the (English, French) text pairs of two corresponding elements and their descendants.

    Text and list items are paired only if both elements have the same sequence of child tags and labels.
    """
    english_keys, french_keys = [_get_key(child) for child in english], [_get_key(child) for child in french]
    if english_keys != french_keys:
        french_sections = _index_sections(french, french_keys)
        for key, english_section in _index_sections(english, english_keys).items():
            if key in french_sections:
                yield from align_provisions(english_section, french_sections[key])
        return
    for (tag, _), english_child, french_child in zip(english_keys, english, french, strict=True):
        if tag == "Text":
            pair = _get_text(english_child), _get_text(french_child)
            if _is_plausible_translation(*pair):
                yield pair
        elif tag in _SECTION_TAGS or tag in _LIST_ITEM_TAGS or tag.startswith(_CONTINUATION_TAG_PREFIX):
            yield from align_provisions(english_child, french_child)


def _get_key(element: etree._Element) -> tuple[str, str]:
    """Return the tag and the label. Parentheses are removed, because English `(a)` is French `a)`."""
    label = next(element.iterchildren("Label"), None)
    return str(element.tag), "" if label is None else re.sub(r"[()\s]", "", "".join(label.itertext()))


def _index_sections(parent: etree._Element, keys: list[tuple[str, str]]) -> dict[tuple[str, str], etree._Element]:
    """Return the sections and subsections of `parent` by key, without those whose key is ambiguous."""
    counts = Counter(keys)
    return {key: child for key, child in zip(keys, parent, strict=True) if key[0] in _SECTION_TAGS and counts[key] == 1}


def _get_text(element: etree._Element) -> str:
    if any(child.tag not in _INLINE_TAGS for child in element.iterdescendants()):
        return ""
    return clean_text("".join(element.itertext()))


def _is_plausible_translation(english: str, french: str) -> bool:
    return (
        MIN_ENGLISH_WORDS <= len(english.split()) <= MAX_ENGLISH_WORDS
        and MIN_LENGTH_RATIO <= len(french) / len(english) <= MAX_LENGTH_RATIO
        and english != french
    )
