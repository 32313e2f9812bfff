"""Writes a set of characters as a pattern for `re`."""

import re
from functools import lru_cache

from equivalence.unicode.charset import ASTRAL, CharSet


@lru_cache(maxsize=256)
def bracketed(charset: CharSet) -> str:
    """A character class that matches one member of the set."""
    ranges = "".join(f"{re.escape(chr(first))}-{re.escape(chr(last))}" for first, last in charset.ranges())
    return f"[{ranges}]" if ranges else r"[^\s\S]"


def member_source(charset: CharSet) -> str:
    """A pattern that matches one member of the set, and searches long text quickly.

    `re` tries the ranges above U+FFFF one by one, for every character. So the pattern first accepts all
    characters above U+FFFF, and then rejects the wrong ones by a look-behind. Ordinary text never pays that cost.

    Do not repeat it with `*+`. Before Python 3.11.5, that keeps a character which the look-behind has rejected.
    """
    return f"(?:{bracketed(charset | ASTRAL)}(?<!{bracketed(ASTRAL - charset)}))"
