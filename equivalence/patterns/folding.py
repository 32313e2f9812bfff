"""Case-insensitive matching, done by adding the other cases to each set of characters."""

from collections import defaultdict
from functools import cache, lru_cache

from equivalence.model.pattern import Dialect
from equivalence.patterns.cursor import Cursor
from equivalence.patterns.dialects import ascii_set
from equivalence.unicode import tables
from equivalence.unicode.charset import CharSet

_DOTTED_I = {"i": "\u0130", "\u0130": "i", "I": "\u0131", "\u0131": "I"}
# .NET compares lower-case forms, so the long s does not match s. What `i` matches depends on the culture.
_DOTNET_CERTAIN = ascii_set("\0HJhj\x7f")


@cache
def _cases(version: int) -> dict[str, list[str]]:
    """For each character that has other cases, all of its cases."""
    by_fold = defaultdict(list)
    for character, folded in tables.simple_folds(version).items():
        by_fold[folded].append(character)
    return {each: [folded, *others] for folded, others in by_fold.items() for each in (folded, *others)}


@lru_cache(maxsize=1024)
def _closure(members: CharSet, version: int) -> CharSet:
    cases = _cases(version)
    present = members if len(members) < len(cases) else filter(members.__contains__, cases)
    return members | CharSet.of(other for character in present for other in cases.get(character, ()))


def fold(cursor: Cursor, members: CharSet) -> CharSet:
    """What `members` matches under the flags in force."""
    if "i" not in cursor.flags:
        return members
    folded = _closure(members, cursor.version)
    if cursor.dialect is Dialect.PYTHON:
        return folded | CharSet.of(other for one, other in _DOTTED_I.items() if one in members)
    if cursor.dialect is Dialect.DOTNET:
        if members - _DOTNET_CERTAIN:
            raise cursor.refusal("case-insensitive matching of `i` or beyond ASCII")
        return folded - CharSet.of("\u017f")
    return folded


@cache
def _long_folds(version: int) -> dict[str, str]:
    return {character: folded for character, folded in tables.full_folds(version).items() if len(folded) > 1}


def refuse_long_folds(cursor: Cursor, *, members: CharSet | None = None, text: str = "") -> None:
    """Refuses a case-insensitive Oniguruma pattern in which one character folds to several.

    Oniguruma matches `ss` with `ß` and the reverse, but only where its optimiser happens to notice them.
    """
    if cursor.dialect is not Dialect.ONIGURUMA or "i" not in cursor.flags:
        return
    simple = tables.simple_folds(cursor.version)
    text = "".join(simple.get(character, character) for character in text)
    for character, folded in _long_folds(cursor.version).items():
        if (members and character in members) or text.endswith((character, folded)):
            raise cursor.refusal(f"case folding of one character to several ({character!a} to {folded!a})")
