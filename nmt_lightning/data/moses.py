"""Moses tokenization and detokenization."""

# ruff: noqa: RUF001, RUF003

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

lazy from sacremoses import MosesTokenizer
lazy from sacremoses.corpus import NonbreakingPrefixes

from nmt_lightning.data.text import has_clusters, mask_clusters, unmask_clusters
from nmt_lightning.languages import get_language_code

SPLIT_HYPHEN = "@-@"

_OPENING_MARKS = frozenset("([{¿¡„‚")
# Latin, then Indic, Arabic, Armenian and Ethiopic.
_CLOSING_MARKS = frozenset(",.?!:;%)]}”²³" + "।॥" + "،؛؟٪۔" + "։՝" + "።፣፤፧")
_APOSTROPHES = frozenset("'’")
# The token after an apostrophe inside a word: "geht ' s", "don ’ t".
_CLITICS = frozenset(["s", "t", "m", "d", "n", "ll", "re", "ve"])
# The token before one: "l ’ eau", "O ' Brien".
_ELISIONS = frozenset(["c", "d", "j", "l", "m", "n", "o", "s", "t", "qu", "dell", "all"])
# Languages that quote as „so“ or »so«.
_LOW_QUOTE_LANGUAGES = frozenset(["de", "cs", "sk", "sl", "da", "is", "et", "lt", "bg"])
# Moses splits `<unk>` and `</s>` at each symbol.
_SPLIT_TAG = re.compile(r"< ?(/?[A-Za-z]+) >")


def get_rule_language(tag: str) -> str:
    """Return the language code of `tag` if Moses has rules for it, or else `tag`."""
    code = get_language_code(tag)
    return code if code and code in {"ja", "ko", *NonbreakingPrefixes().available_langs} else tag


def tokenize_line(line: str, language: str, split_hyphens: bool, keeps_graphemes: bool) -> list[str]:
    """Return the Moses tokens of `line`. With `keeps_graphemes`, a cluster is tokenized as its first code point."""
    tokenizer = _build_tokenizer(language)
    if not (keeps_graphemes and has_clusters(line)):
        return tokenizer.tokenize(line, aggressive_dash_splits=split_hyphens, escape=False)
    is_alphanumeric = tokenizer.alphanumerics.issuperset
    masked, originals = mask_clusters(line, lambda cluster: cluster if is_alphanumeric(cluster) else cluster[0])
    tokens = tokenize_line(masked, language, split_hyphens, keeps_graphemes=False)
    unmasked = unmask_clusters(map(get_token_length, tokens), originals)
    return [token if token == SPLIT_HYPHEN else text for token, text in zip(tokens, unmasked, strict=True)]


def get_token_length(token: str) -> int:
    return 1 if token == SPLIT_HYPHEN else len(token)


def detokenize_line(tokens: Sequence[str], tag: str) -> str:
    """Join `tokens` into text. Unlike sacremoses, this handles typographic quotes and German apostrophes."""
    language = get_language_code(tag)
    opening_marks, closing_marks = _get_marks(language)
    parts: list[str] = []
    open_quotes: set[str] = set()
    previous_attaches_right = True
    for previous, token, following in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        attaches_left, attaches_right = token in closing_marks or not token.strip("."), token in opening_marks
        if token == SPLIT_HYPHEN:
            token, attaches_left, attaches_right = "-", True, True
        elif _is_inside_word(previous, token, following):
            attaches_left = attaches_right = True
        elif token == "’" or (token == "'" and token not in open_quotes and language == "en" and previous[-1:] == "s"):
            attaches_left = True
        elif token in ("'", '"'):
            attaches_left, attaches_right = token in open_quotes, token not in open_quotes
            open_quotes ^= {token}
        elif language == "en":
            attaches_left |= token[:1] == "'" and token[1:].isalpha()
            attaches_right |= len(token) == 1 and unicodedata.category(token) == "Sc"
        elif language in ("fr", "it"):
            attaches_right |= token[-1:] == "'" and token[:-1].isalpha()
        parts.append(token if attaches_left or previous_attaches_right else f" {token}")
        previous_attaches_right = attaches_right
    return _SPLIT_TAG.sub(r"<\1>", "".join(parts))


def _is_inside_word(previous: str, token: str, following: str) -> bool:
    if token in _APOSTROPHES:
        return previous.isalnum() and (following in _CLITICS or previous.lower() in _ELISIONS)
    return token == "/" or (token == ":" and previous.isdigit() and following.isdigit())


@cache
def _get_marks(language: str | None) -> tuple[frozenset[str], frozenset[str]]:
    """Return the marks that attach to the following token, and those that attach to the previous one."""
    if language in _LOW_QUOTE_LANGUAGES:
        return _OPENING_MARKS | set("»›"), _CLOSING_MARKS | set("“‘«‹")
    if language == "fr":
        return _OPENING_MARKS | set("“‘"), _CLOSING_MARKS - set("?!:;%")
    return _OPENING_MARKS | set("“‘«‹"), _CLOSING_MARKS | set("»›…")


@cache
def _build_tokenizer(language: str) -> Any:
    tokenizer = MosesTokenizer(lang=language)
    # sacremoses's `islower` and `isanyalpha` rebuild a set of all Unicode letters on every call.
    letters = frozenset(tokenizer.IsAlpha)
    tokenizer.islower = frozenset(tokenizer.IsLower).issuperset
    tokenizer.isanyalpha = lambda text: not letters.isdisjoint(text)
    tokenizer.alphanumerics = frozenset(tokenizer.IsAlnum)
    return tokenizer
