"""Detects text that the figure renderer has no font for."""

import logging
import unicodedata
from functools import cache
from pathlib import Path

import vl_convert

logger = logging.getLogger("nmt_lightning")

_CJK_SCRIPTS = {"CJK", "HIRAGANA", "KATAKANA", "HANGUL", "BOPOMOFO"}
_UNASSIGNED = "\u0378"  # no font has this code point, so it is drawn as the missing-glyph box


def warn_of_missing_fonts(text: str, path: Path, font_family: str) -> None:
    """Log what to install if a script of `text` would be drawn as boxes in the figure `path`."""
    letters = sorted(character for character in set(text) if character.isalpha() and not character.isascii())
    samples = {unicodedata.name(letter, "").partition(" ")[0]: letter for letter in reversed(letters)}  # by script
    missing = {
        script: letter
        for script, letter in samples.items()
        if _render_character(letter, font_family) == _render_character(_UNASSIGNED, font_family)
    }
    if missing:
        packages = sorted({"fonts-noto-cjk" if script in _CJK_SCRIPTS else "fonts-noto-core" for script in missing})
        logger.warning(
            f"{path}: no installed font has characters such as {' '.join(missing.values())}, so they are drawn as "
            f"boxes; install the Noto fonts (on Debian or Ubuntu: apt-get install {' '.join(packages)})"
        )


@cache
def _render_character(character: str, font_family: str) -> bytes:
    text = f'<text y="16" font-size="16" font-family="{font_family}">{character}</text>'
    return vl_convert.svg_to_png(f'<svg xmlns="http://www.w3.org/2000/svg" width="24" height="24">{text}</svg>')
