"""Finding the members of a set in long text."""

import re

from equivalence.unicode.charset import CODE_POINTS, CharSet

_ASTRAL = CharSet((0x10000, CODE_POINTS))


def member_source(charset: CharSet) -> str:
    """Source for `re` that matches one member.

    `re` tries the ranges above U+FFFF one by one, for every character. Letting all of those through a first
    class, and looking back at what it let through, spares ordinary text that cost.
    """
    return f"(?:{_bracketed(charset | _ASTRAL)}(?<!{_bracketed(_ASTRAL - charset)}))"


def _bracketed(charset: CharSet) -> str:
    ranges = "".join(f"{re.escape(chr(first))}-{re.escape(chr(last))}" for first, last in charset.ranges())
    return f"[{ranges}]"
