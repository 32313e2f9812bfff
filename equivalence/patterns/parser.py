"""Parses a pattern into its syntax tree, as the pattern's own engine reads it."""

import re
from functools import lru_cache

from equivalence.model.pattern import Dialect, Pattern
from equivalence.patterns import dialects
from equivalence.patterns.classes import bracket, escape
from equivalence.patterns.cursor import Cursor, Kind, Site
from equivalence.patterns.dialects import ATOMIC, ENGINES, FANCY, FLAGS, POSSESSIVE, TOKENIZER_JSON
from equivalence.patterns.folding import fold, refuse_long_folds
from equivalence.patterns.reclassed import Reclassed, moved
from equivalence.patterns.syntax import (
    EMPTY,
    SHORT_QUANTIFIERS,
    Atomic,
    Chars,
    Look,
    Node,
    Repeat,
    alternation,
    can_be_empty,
    concat,
    literal,
    size,
    walk,
    without_empty,
)
from equivalence.patterns.utf16 import over_scalars
from equivalence.unicode import tables
from equivalence.unicode.charset import CharSet

MAX_LENGTH = 100_000
MAX_COUNT = 100_000
MAX_NODES = 200_000

_GROUP_NAME = r"<[A-Za-z_][A-Za-z0-9_]*>"
_UNUSUAL_SPACES = tables.WHITE_SPACE | CharSet.of("\x1c\x1d\x1e\x1f")
_REFUSED_GROUPS = {"(": "a conditional", "~": "an absence operator", "|": "a branch reset"}


def parse(pattern: Pattern, version: int = 16) -> Node:
    """The tree of `pattern` under that Unicode version. A PatternError names what cannot be read."""
    if isinstance(pattern, Reclassed):
        return moved(parse(Pattern(pattern.source, pattern.dialect), version), pattern.moves)
    return _read(pattern, version)[0]


def sites(pattern: Pattern, version: int = 16) -> tuple[Site, ...]:
    """Where each construct is in the pattern, inner ones first."""
    return _read(pattern, version)[1]


@lru_cache(maxsize=512)
def _read(pattern: Pattern, version: int) -> tuple[Node, tuple[Site, ...]]:
    cursor = Cursor(pattern, version)
    if len(pattern.source) > MAX_LENGTH:
        raise cursor.error(f"it is longer than {MAX_LENGTH:,} characters")
    if re.search("[\ud800-\udfff]", pattern.source):
        raise cursor.error("it holds a lone surrogate")
    if pattern.dialect is Dialect.LITERAL:
        for character in set(pattern.source):
            cursor.note(Kind.LITERAL, 0, literal(character))
        return literal(pattern.source), ()
    node = _alternation(cursor)
    if cursor.peek():
        raise cursor.error("this `)` closes no group")
    _check_size(cursor, size(node))
    if pattern.dialect is Dialect.DOTNET:
        node = over_scalars(cursor, node)
    return node, tuple(cursor.sites)


def _check_size(cursor: Cursor, nodes: int) -> None:
    if nodes > MAX_NODES:
        raise cursor.error(f"its repeats come to more than {MAX_NODES:,} parts")


def _alternation(cursor: Cursor) -> Node:
    start = cursor.at
    options, parts = [], []
    while True:
        option_start = cursor.at
        options.append(_sequence(cursor))
        parts.append((option_start, cursor.at))
        if not cursor.take("|"):
            break
    node = alternation(options)
    return cursor.note(Kind.ALTERNATION, start, node, *parts) if len(options) > 1 else node


def _skip_comments(cursor: Cursor) -> None:
    if "x" in cursor.flags:
        cursor.match(r"(?:[ \t\n\r]|#[^\n]*)*")
        if cursor.peek() and cursor.peek() in _UNUSUAL_SPACES:
            raise cursor.refusal("whitespace other than space, tab and newline under the flag `x`")


def _sequence(cursor: Cursor) -> Node:
    items = []
    recent = ""
    _skip_comments(cursor)
    while cursor.peek() not in ("", "|", ")"):
        start = cursor.at
        if found := cursor.match(r"\(\?([a-zA-Z-]+)\)"):
            items.append(_flags_from_here(cursor, start, found[1]))
        elif cursor.dialect in dialects.ASCII_CLASSES or not cursor.match(r"\(\?#[^)\\]*\)"):
            atom = _atom(cursor)
            if isinstance(atom, str):
                recent = recent[-2:] + atom
                refuse_long_folds(cursor, text=recent)
                atom = cursor.note(Kind.LITERAL, start, Chars(fold(cursor, CharSet.of(atom))))
            items.append(_repeats(cursor, atom, start))
        _skip_comments(cursor)
    return concat(items)


def _flags_from_here(cursor: Cursor, start: int, letters: str) -> Node:
    if start and cursor.dialect is Dialect.JAVASCRIPT:
        raise cursor.error("JavaScript's flags can only be given first, as in `(?i)abc`")
    _set_flags(cursor, letters)
    cursor.note(Kind.GROUP, start, EMPTY, (cursor.at - 1, cursor.at - 1))
    if cursor.dialect is not Dialect.ONIGURUMA:
        return EMPTY
    # Oniguruma opens a group here: `a(?i)b|c` is `a(?i:b|c)`.
    cursor.descend()
    rest = _alternation(cursor)
    cursor.depth -= 1
    return rest


def _set_flags(cursor: Cursor, letters: str) -> None:
    on, _, off = letters.partition("-")
    for letter in on + off:
        if letter == "s" and cursor.dialect is Dialect.ONIGURUMA:
            raise cursor.error("Oniguruma has no flag `s`. Write `[\\s\\S]` for any character")
        if letter not in FLAGS[cursor.dialect]:
            raise cursor.refusal(f"the flag `{letter}`")
    cursor.flags = (cursor.flags | set(on)) - set(off)


def _atom(cursor: Cursor) -> Node | str:
    start = cursor.at
    if _bounds(cursor):
        raise cursor.error("there is nothing here to repeat")
    if found := cursor.match(r"[$^]|\\[AzZbB]"):
        return cursor.note(Kind.ANCHOR, start, dialects.anchor(cursor, found[0]))
    match character := cursor.next("a character"):
        case "(":
            return _group(cursor, start)
        case "[":
            return Chars(bracket(cursor))
        case ".":
            return cursor.note(Kind.NAMED_CLASS, start, dialects.dot(cursor))
        case "\\":
            escaped = escape(cursor, bracketed=False)
            if isinstance(escaped, str):
                return escaped
            return cursor.note(Kind.NAMED_CLASS, start, Chars(escaped))
        case "{" if cursor.dialect is Dialect.PYTHON and cursor.match("[0-9<=]*[deis]"):
            raise cursor.refusal("fuzzy matching")
    return character


def _group(cursor: Cursor, start: int) -> Node:
    dialect, outer_flags = cursor.dialect, cursor.flags
    cursor.descend()
    look = cursor.match(r"\?(<?)([=!])") if dialect is not Dialect.RE2 else None
    atomic = not look and dialect in ATOMIC and cursor.take("?>")
    flags = None if look or atomic else cursor.match(r"\?([a-zA-Z-]*):")
    if flags:
        _set_flags(cursor, flags[1])
    elif not (look or atomic) and cursor.take("?"):
        prefix = "P?" if dialect in FANCY | {Dialect.PYTHON, Dialect.RE2} else ""
        if dialect is Dialect.ONIGURUMA and cursor.peek(2) == "P<":
            raise cursor.error("Oniguruma does not have the group `(?P<`. Write `(?<`")
        if not cursor.match(prefix + _GROUP_NAME):
            raise cursor.refusal(_REFUSED_GROUPS.get(cursor.peek(), f"the group `(?{cursor.peek(2)}`"))
    body_start, inner_flags = cursor.at, cursor.flags
    node = _alternation(cursor)
    body = (body_start, cursor.at)
    cursor.next("the `)` of a group")
    if dialect in FANCY and not flags and cursor.flags != inner_flags:
        raise cursor.refusal("a flag that is set inside a group other than `(?:...)`")
    cursor.flags = outer_flags
    cursor.depth -= 1
    if look:
        if look[1] and any(isinstance(part, Atomic) for part in walk(node)):
            raise cursor.refusal("an atomic group or possessive repeat inside look-behind")
        node = Look(node, behind=bool(look[1]), negated=look[2] == "!")
    return cursor.note(Kind.GROUP, start, Atomic(node) if atomic else node, body)


def _bounds(cursor: Cursor) -> tuple[int, int | None] | None:
    if found := cursor.match("[?*+]"):
        return SHORT_QUANTIFIERS[found[0]]
    open_start = cursor.dialect in ENGINES | {Dialect.PYTHON}
    found = cursor.match(r"\{([0-9]*)(,?)([0-9]*)(?<!\{)\}" if open_start else r"\{([0-9]+)(,?)([0-9]*)\}")
    if not found:
        return None
    if not found[1] + found[3]:
        raise cursor.refusal("the repeat `{,}`")
    if any(len(count) > 9 or int(count or 0) > MAX_COUNT for count in (found[1], found[3])):
        raise cursor.error(f"a repeat count is above {MAX_COUNT:,}")
    least = int(found[1] or 0)
    most = int(found[3]) if found[3] else None if found[2] else least
    if most is not None and most < least:
        raise cursor.error(f"the repeat `{found[0]}` runs backwards")
    return least, most


def _repeats(cursor: Cursor, item: Node, start: int) -> Node:
    dialect, item_end = cursor.dialect, cursor.at
    _skip_comments(cursor)
    quantifier_start = cursor.at
    if not (bounds := _bounds(cursor)):
        return item
    if isinstance(item, Look) or cursor.sites[-1].kind is Kind.ANCHOR:
        raise cursor.refusal("a repeated anchor or look-around")
    text = cursor.since(quantifier_start)
    counted = text.startswith("{")
    if dialect is Dialect.ONIGURUMA and counted and "," not in text and cursor.take("?"):
        node = _repeat(cursor, _repeat(cursor, item, *bounds), 0, 1)
    elif cursor.take("?"):
        node = _repeat(cursor, item, *bounds, lazy=True)
    elif dialect in TOKENIZER_JSON and counted and cursor.take("+"):
        node = _repeat(cursor, _repeat(cursor, item, *bounds), 1, None)
    elif dialect in POSSESSIVE and cursor.take("+"):
        node = Atomic(_repeat(cursor, item, *bounds))
    else:
        node = _repeat(cursor, item, *bounds)
    cursor.note(Kind.REPEAT, start, node, (start, item_end), (quantifier_start, cursor.at))
    _skip_comments(cursor)
    if _bounds(cursor):
        raise cursor.refusal("a quantifier directly after another")
    return node


def _repeat(cursor: Cursor, item: Node, least: int, most: int | None, *, lazy: bool = False) -> Node:
    if most == 0:
        return EMPTY
    if most == 1 or not can_be_empty(item):
        return item if least == most == 1 else Repeat(item, least, most, lazy and least != most)
    # Engines disagree on a repeated item that can match the empty string, unless that is its last choice.
    _check_size(cursor, size(item) ** 2)
    if lazy or (solid := without_empty(item)) is None:
        raise cursor.refusal("a repeat of something that may prefer to match the empty string")
    return Repeat(solid, 0, most)
