"""Escapes and bracketed classes: everything that stands for one character."""

import operator
import re

from equivalence.model.pattern import Dialect
from equivalence.patterns.cursor import Cursor, Kind
from equivalence.patterns.dialects import ASCII_CLASSES, ENGINES, FANCY, named_class
from equivalence.patterns.folding import fold, refuse_long_folds
from equivalence.patterns.groups import complement, union
from equivalence.patterns.properties import posix_set, property_set
from equivalence.patterns.syntax import Chars
from equivalence.unicode.charset import CODE_POINTS, SCALARS, CharSet

_CONTROLS = {"t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r", "a": "\a", "e": "\x1b"}
_NO_CONTROL = {Dialect.JAVASCRIPT: "ae", Dialect.RE2: "e", Dialect.PYTHON: "e"}
_X2, _U4, _U8 = "x([0-9a-fA-F]{2})", "u([0-9a-fA-F]{4})", "U([0-9a-fA-F]{8})"
_X_BRACED, _U_BRACED = r"x\{([0-9a-fA-F]{1,8})\}", r"u\{([0-9a-fA-F]{1,8})\}"
_HEX_ESCAPES = {
    Dialect.TIKTOKEN: (_X2, _U4, _U8, _X_BRACED, _U_BRACED),
    Dialect.TOKENIZERS: (_X2, _U4, _U8, _X_BRACED, _U_BRACED),
    Dialect.ONIGURUMA: ("x([0-7][0-9a-fA-F])", _U4, _X_BRACED),
    Dialect.PYTHON: (_X2, _U4, _U8),
    Dialect.JAVASCRIPT: (_X2, _U4, _U_BRACED),
    Dialect.RE2: (_X2, _X_BRACED),
    Dialect.DOTNET: (_X2, _U4),
}
_CONSTRUCTS = {
    **dict.fromkeys("123456789k", "the back-reference"),
    "X": "the grapheme cluster",
    "R": "the line break",
    "G": "the anchor",
    "K": "the reset",
    "g": "the subroutine call",
    "Q": "the quotation",
}
_OPERATORS = {"&&": operator.and_, "--": operator.sub, "~~": operator.xor}


def escape(cursor: Cursor, *, bracketed: bool) -> str | CharSet:
    """Reads what follows a backslash.

    Returns a character, which is not yet case-folded, or a set, which is folded as the dialect folds it.
    """
    dialect = cursor.dialect
    for form in _HEX_ESCAPES[dialect]:
        if found := cursor.match(form):
            code = int(found[1], 16)
            if code >= CODE_POINTS or chr(code) not in SCALARS:
                raise cursor.error(f"`\\{found[0]}` is not a Unicode scalar value")
            return chr(code)
    if dialect is Dialect.ONIGURUMA and (found := cursor.match(r"x[0-9a-fA-F]{2}(\\x[89abAB][0-9a-fA-F])*")):
        try:
            return bytes.fromhex(found[0][1:].replace("\\x", "")).decode()
        except ValueError:
            raise cursor.error(f"the bytes `\\{found[0]}` are not one UTF-8 character") from None
    if cursor.match("0(?![0-9])"):
        if dialect in FANCY:
            raise cursor.error("fancy-regex has no `\\0`. Write `\\x00`")
        return "\0"
    letter = cursor.next("an escaped character")
    if letter in "sdwhSDWH":
        members = named_class(cursor, letter.lower(), bracketed=bracketed)
        if dialect in ASCII_CLASSES:
            members = fold(cursor, members)
        return complement(members) if letter.isupper() else members
    if letter in "pP":
        return _property(cursor, letter, bracketed=bracketed)
    if letter in _CONTROLS and letter not in _NO_CONTROL.get(dialect, ""):
        return _CONTROLS[letter]
    if letter == "b" and bracketed and dialect is not Dialect.RE2:
        return "\b"
    if letter in "<>" and dialect in FANCY and not bracketed:
        raise cursor.refusal(f"the word edge `\\{letter}`")
    if letter.isascii() and letter.isalnum():
        raise cursor.refusal(f"{_CONSTRUCTS.get(letter, 'the escape')} `\\{letter}`")
    return letter


def _property(cursor: Cursor, letter: str, *, bracketed: bool) -> str | CharSet:
    dialect, negated, start = cursor.dialect, letter == "P", cursor.at - 2
    if found := cursor.match(r"\{(\^?)([^}]*)\}"):
        negated, name = negated != bool(found[1]), found[2]
    elif dialect is Dialect.ONIGURUMA and cursor.peek() != "{":
        return letter
    elif dialect not in (Dialect.JAVASCRIPT, Dialect.DOTNET) and (found := cursor.match("[A-Za-z]")):
        name = found[0]
    else:
        raise cursor.error(f"`\\{letter}` needs a name in braces, such as `\\{letter}{{L}}`")
    members = union(frozenset({property_set(cursor, name)}))
    if dialect is Dialect.JAVASCRIPT:
        return fold(cursor, complement(members) if negated else members)
    if dialect is Dialect.PYTHON and "i" in cursor.flags:
        members = _python_folded(cursor, name, members, start, bracketed=bracketed)
    elif dialect is not Dialect.ONIGURUMA:
        members = fold(cursor, members)
    return complement(members) if negated else members


def _python_folded(cursor: Cursor, name: str, members: CharSet, start: int, *, bracketed: bool) -> CharSet:
    """A property's members under `(?i)` in the `regex` package. Refuses the cases whose result is not certain.

    `regex` folds a property only when it is one of several members of a class. U+0345 then counts as a letter,
    because it folds to iota. `regex` may also turn alternatives into a class, unless they are repeated.
    """
    if name in ("N", "Nd", "P", "Z"):
        return members
    if name == "L":
        first = re.search(r"(?<![\[\\])\[\^?\Z", cursor.pattern.source[max(start - 3, 0) : start])
        if bracketed and not (first and cursor.peek() == "]"):
            return fold(cursor, members)
        if cursor.peek(1 + bracketed).endswith(("+", "*")):
            return members
    raise cursor.refusal(f"case-insensitive matching of the property `{name}`")


def bracket(cursor: Cursor, *, nested: bool = False) -> CharSet:
    """Reads a class after its `[`, and returns its members."""
    start, dialect = cursor.at - 1, cursor.dialect
    cursor.descend()
    negated = cursor.take("^")
    parts: list[tuple[int, int]] = []
    members = _union(cursor, parts)
    while symbol := _operator(cursor):
        cursor.take(symbol)
        count = len(parts)
        members = _OPERATORS[symbol](members, _union(cursor, parts))
        if not count or (count == len(parts) and dialect not in FANCY):
            raise cursor.refusal(f"the class operator `{symbol}` with an empty side")
    cursor.take("]")
    cursor.depth -= 1
    # tokenizers 1.0 translates such a class as if it ended at its first `]`.
    if dialect is Dialect.TOKENIZERS and re.match(r"(?s)\[\^?\].*(\\[wWbB]|[$^{])", cursor.since(start)):
        raise cursor.refusal("a `]` that comes first in such a class (write `\\]`)")
    # Oniguruma folds a class once it is complete; the others fold each member.
    if dialect is Dialect.ONIGURUMA and not nested:
        refuse_long_folds(cursor, members=None if negated else members)
        members = fold(cursor, members)
    members = complement(members) if negated else members
    cursor.note(Kind.CLASS, start, Chars(members), *parts)
    return members


def _operator(cursor: Cursor) -> str | None:
    symbol = cursor.peek(2)
    known = symbol in _OPERATORS if cursor.dialect in FANCY else symbol == "&&" and cursor.dialect in ENGINES
    return symbol if known else None


def _union(cursor: Cursor, parts: list[tuple[int, int]]) -> CharSet:
    dialect = cursor.dialect
    ranges: list[tuple[int, int]] = []
    sets: set[CharSet] = set()
    # A `]` that comes first is a member, except in JavaScript.
    while not _operator(cursor) and (cursor.peek() != "]" or not (parts or dialect is Dialect.JAVASCRIPT)):
        start = cursor.at
        first = last = _member(cursor)
        first_end = cursor.at
        ambiguous = start == first_end - 1 and first in ("]", "-") and dialect in FANCY
        if not _operator(cursor) and cursor.match(r"-(?=[^\]])"):
            if _operator(cursor) == "&&":
                raise cursor.refusal("a `-` before `&&` (write `\\-`)")
            last = _member(cursor)
            if isinstance(first, CharSet) or isinstance(last, CharSet) or ambiguous:
                if dialect not in (Dialect.PYTHON, Dialect.RE2) or isinstance(first, str):
                    raise cursor.refusal("a range that starts or ends at a class, `]` or `-` (write `\\-`)")
                cursor.at, last = first_end, first
            elif first > last:
                raise cursor.error(f"the range from {first!a} to {last!a} runs backwards")
        if isinstance(first, CharSet):
            sets.add(first)
        elif isinstance(last, str):
            ranges.append((ord(first), ord(last)))
        parts.append((start, cursor.at))
    members = CharSet.of_ranges(ranges)
    if dialect is not Dialect.ONIGURUMA:
        members = fold(cursor, members)
    return union(frozenset({members, *sets}))


def _member(cursor: Cursor) -> str | CharSet:
    dialect = cursor.dialect
    if dialect not in (Dialect.JAVASCRIPT, Dialect.DOTNET) and (found := cursor.match(r"\[:(\^?)(\w+):\]")):
        members = posix_set(cursor, found[2])
        if dialect is not Dialect.ONIGURUMA:
            members = fold(cursor, members)
        return complement(members) if found[1] else members
    if dialect is Dialect.DOTNET and cursor.pattern.source.startswith(("-[", "[:"), cursor.at):
        raise cursor.refusal("class subtraction, or a POSIX class")
    character = cursor.next("the `]` of a class")
    if character == "\\":
        return escape(cursor, bracketed=True)
    if character == "[" and dialect in ENGINES:
        return bracket(cursor, nested=True)
    if character == "[" and dialect is Dialect.DOTNET and cursor.pattern.source[cursor.at - 2] == "-":
        raise cursor.refusal("class subtraction")
    return character
