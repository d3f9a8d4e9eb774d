"""Finds the source and target among column names, JSON keys, language attributes or file extensions."""

import re
from collections.abc import Sequence

from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.errors import UserError
from nmt_lightning.languages import get_language_code

COLUMNS_HINT = "check the language pair (--data.pair), or name two columns with --data.columns=[SOURCE,TARGET]"

_SIDE_NAMES = ({"source", "src"}, {"target", "tgt", "trg"})
_MAX_NAME_WORDS = 3


def find_language(tag: str, names: Sequence[str]) -> int | None:
    """Return the index of `tag` in `names`, or else of the only name of its language (`zh`, `zho` for `zh-CN`)."""
    if tag in names:
        return names.index(tag)
    subtags = _split_name(tag)
    indices = [index for index, name in enumerate(names) if _split_name(name) == subtags]
    indices = indices or [index for index, name in enumerate(names) if _is_same_language(name, tag)]
    return indices[0] if len(indices) == 1 else None


def find_columns(names: Sequence[str], settings: CorpusSettings) -> tuple[int, int] | None:
    """Return the indices of the source and target in `names`, in which a nested column is `translation.en`."""
    names = [name.strip() for name in names]
    if settings.columns:
        return _pair_indices([_find_named_column(str(column), names) for column in settings.columns])
    names = [name.removeprefix("translation.") for name in names]
    language_words = [{tag.lower()} for tag in settings.languages]
    by_language = _pair_indices([find_language(tag, names) for tag in settings.languages])
    if by_language := by_language or _pair_indices([_find_word(words, names) for words in language_words]):
        return by_language
    return _pair_indices([_find_word(words, names) for words in order_sides(_SIDE_NAMES, settings)])


def require_columns(names: Sequence[str], settings: CorpusSettings, location: str) -> tuple[str, str]:
    """Return the names of the source and target columns."""
    if indices := find_columns(names, settings):
        return names[indices[0]], names[indices[1]]
    expected = " and ".join(map(repr, settings.columns or settings.languages))
    raise UserError(f"{location} has no text columns {expected} (it has {', '.join(names) or 'none'}); {COLUMNS_HINT}")


def order_sides[T](sides: tuple[T, T], settings: CorpusSettings) -> tuple[T, T]:
    """Apply `settings.swap_columns` to two columns that no language identifies."""
    return (sides[1], sides[0]) if settings.swap_columns else sides


def _find_named_column(column: str, names: Sequence[str]) -> int | None:
    for candidates in (names, [name.removeprefix("translation.") for name in names]):
        if (index := find_language(column, candidates)) is not None:
            return index
    return int(column) - 1 if column.isdecimal() and 1 <= int(column) <= len(names) else None


def _find_word(words: set[str], names: Sequence[str]) -> int | None:
    """Return the index of the only name that is one of `words`, or else the only one that contains one (`text_en`)."""
    for max_words in (1, _MAX_NAME_WORDS):
        indices = [i for i, parts in enumerate(map(_split_name, names)) if len(parts) <= max_words and words & {*parts}]
        if len(indices) == 1:
            return indices[0]
    return None


def _pair_indices(indices: list[int | None]) -> tuple[int, int] | None:
    source, target = indices
    return None if source is None or target is None or source == target else (source, target)


def _split_name(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _is_same_language(name: str, tag: str) -> bool:
    """Return whether both have one language code, and no different regions or scripts (`pt-BR`, `pt-PT`)."""
    if not re.fullmatch(r"[A-Za-z]{2,12}([-_][A-Za-z0-9]{2,4}){0,2}", name):
        return False
    subtag_pairs = [(first, second) for first in _split_name(name)[1:] for second in _split_name(tag)[1:]]
    if any(len(first) == len(second) and first != second for first, second in subtag_pairs):
        return False
    return get_language_code(tag) is not None and get_language_code(name) == get_language_code(tag)
