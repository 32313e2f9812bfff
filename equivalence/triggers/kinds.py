"""The kinds of character and of added token that a trigger can name, and the characters that are tried for them.

Known-difference files store these names, so a name never changes its meaning.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from equivalence.inputs.derived.classes import LOOK_ALIKES
from equivalence.model import AddedToken
from equivalence.unicode import tables
from equivalence.unicode.charset import CODE_POINTS, SCALARS, CharSet

UNICODE_VERSION = 16

ANY = "character"
SURROGATE = "lone surrogate"

# In a name, `{s}` marks where the plural's ending goes.
_CATEGORIES = {
    "letter{s}": "L",
    "lower-case letter{s}": "Ll",
    "upper-case letter{s}": "Lu",
    "title-case letter{s}": "Lt",
    "caseless letter{s}": "Lo Lm",
    "combining mark{s}": "M",
    "digit{s}": "Nd",
    "numeric character{s}": "N",
    "non-digit numeral{s}": "Nl No",
    "alphanumeric character{s}": "L N",
    "punctuation mark{s}": "P",
    "symbol{s}": "S",
    "punctuation mark{s} or symbol{s}": "P S",
    "control character{s}": "Cc",
    "format character{s}": "Cf",
    "private-use character{s}": "Co",
    "unassigned code point{s}": "Cn",
}
_SCRIPTS = ("Han", "Hiragana", "Katakana", "Hangul", "Cyrillic", "Greek", "Arabic", "Devanagari", "Thai")
_RANGES = {
    "{}": (0, CODE_POINTS),
    "ASCII {}": (0, 0x80),
    "non-ASCII {}": (0x80, CODE_POINTS),
    "2-byte {}": (0x80, 0x800),
    "3-byte {}": (0x800, 0x10000),
    "4-byte {}": (0x10000, CODE_POINTS),
}

TOKEN_KINDS: Mapping[str, Callable[[AddedToken], bool]] = {
    "added token": lambda _: True,
    "special token": lambda token: token.special,
    "added token that is not special": lambda token: not token.special,
    "added token with lstrip": lambda token: token.lstrip,
    "added token with rstrip": lambda token: token.rstrip,
    "added token with single_word": lambda token: token.single_word,
    "added token that is normalized": lambda token: token.normalized,
    "special token with lstrip": lambda token: token.special and token.lstrip,
    "special token with rstrip": lambda token: token.special and token.rstrip,
}

# The characters that are tried first. They are ordered so that any prefix is as varied as possible.
BROAD = (
    "a1 .A\n\u00e9\u4e2d\U0001f600z7\t!Q\u0301\u0663\u00a0\u00c9_'\r-\0\U00020bb7\u20acse0,\u0431\u3002\u00bd"
)


class Kind(NamedTuple):
    members: CharSet
    plural: str


@cache
def kinds() -> dict[str, Kind]:
    """Every kind of character by its name. Of two names for the same set, only the plainer is kept."""

    def category(names: str) -> CharSet:
        spans = (span for name in names.split() for span in tables.category(name, UNICODE_VERSION).ranges())
        return CharSet.of_ranges(spans)

    plain = {
        "character{s}": SCALARS,
        **{name: category(names) for name, names in _CATEGORIES.items()},
        "whitespace character{s}": tables.WHITE_SPACE,
        "non-space character{s}": SCALARS - tables.WHITE_SPACE,
        "non-letter{s}": SCALARS - category("L"),
        "non-alphanumeric non-space character{s}": SCALARS - category("L N") - tables.WHITE_SPACE,
    }
    sets = {
        form.format(name): members & CharSet(edges)
        for form, edges in _RANGES.items()
        for name, members in plain.items()
    }
    sets |= {f"{script} character{{s}}": tables.script(script, UNICODE_VERSION) for script in _SCRIPTS}
    sets["open Hangul syllable{s}"] = CharSet.of(map(chr, range(0xAC00, 0xD7A4, 28)))
    sets[SURROGATE + "{s}"] = ~SCALARS
    names = {members: name for name, members in reversed(sets.items())}
    return {
        name.format(s=""): Kind(members, name.format(s="s"))
        for name, members in sets.items()
        if names[members] == name and len(members) > 2
    }


@cache
def probes() -> str:
    """The characters to try in one place: the broad ones, ASCII, the look-alikes, and two of each category and size."""
    sizes = [CharSet(edges) for edges in list(_RANGES.values())[3:]]
    cells = (tables.category(name, UNICODE_VERSION) & size for name in tables.CATEGORIES for size in sizes)
    scripts = (tables.script(script, UNICODE_VERSION) for script in _SCRIPTS)
    others = "".join(spread(cell, 2) for cell in (*cells, *scripts))
    ascii_characters = "".join(map(chr, range(0x80)))
    return "".join(c for c in dict.fromkeys(BROAD + ascii_characters + LOOK_ALIKES + others) if c in SCALARS)


@cache
def probes_of_kinds() -> dict[str, frozenset[str]]:
    """The probes that belong to each kind."""
    return {name: frozenset(filter(kind.members.__contains__, probes())) for name, kind in kinds().items()}


def spread(characters: CharSet, count: int, phase: float = 0.5) -> str:
    """Up to `count` members, at even distances. `phase`, from 0 to 1, shifts them all within that distance."""
    size = len(characters)
    if size <= count:
        return "".join(characters)
    places = [int((step + phase) * size / count) for step in reversed(range(count))]
    found, passed = [], 0
    for first, last in characters.ranges():
        while places and places[-1] - passed <= last - first:
            found.append(chr(first + places.pop() - passed))
        passed += last - first + 1
    return "".join(found)
