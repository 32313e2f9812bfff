"""Writes a set of characters as a regex that searches long text quickly."""

import re

from equivalence.unicode.charset import ASTRAL, CharSet


def member_source(charset: CharSet) -> str:
    """A pattern for `re` that matches one member of the set.

    `re` tries the ranges above U+FFFF one by one, for every character. So the pattern first accepts all
    characters above U+FFFF, and then rejects the wrong ones by a look-behind. Ordinary text never pays that cost.
    """
    return f"(?:{_bracketed(charset | ASTRAL)}(?<!{_bracketed(ASTRAL - charset)}))"


def _bracketed(charset: CharSet) -> str:
    ranges = "".join(f"{re.escape(chr(first))}-{re.escape(chr(last))}" for first, last in charset.ranges())
    return f"[{ranges}]"
