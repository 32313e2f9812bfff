"""From a pattern's text to its syntax tree, as the pattern's own engine reads it."""

import re
from functools import lru_cache

from equivalence.model.pattern import Dialect, Pattern
from equivalence.patterns import dialects
from equivalence.patterns.classes import bracket, escape
from equivalence.patterns.dialects import ATOMIC, ENGINES, FANCY, FLAGS, POSSESSIVE, TOKENIZER_JSON
from equivalence.patterns.folding import fold, refuse_long_folds
from equivalence.patterns.reclassed import Reclassed, moved
from equivalence.patterns.source import Cursor, Kind, Site
from equivalence.patterns.syntax import (
    EMPTY,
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

_SHORT_QUANTIFIERS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_GROUP_NAME = r"<[A-Za-z_][A-Za-z0-9_]*>"
_UNUSUAL_SPACES = tables.WHITE_SPACE | CharSet.of("\x1c\x1d\x1e\x1f")
_REFUSED_GROUPS = {"(": "a conditional", "~": "an absence operator", "|": "a branch reset"}


def parse(pattern: Pattern, version: int = 16) -> Node:
    """The tree of `pattern` under that Unicode version. A PatternError names what cannot be read."""
    if isinstance(pattern, Reclassed):
        return moved(parse(Pattern(pattern.source, pattern.dialect), version), pattern.moves)
    return _read(pattern, version)[0]


def sites(pattern: Pattern, version: int = 16) -> tuple[Site, ...]:
    """Where each construct is in the source, inner ones first."""
    return _read(pattern, version)[1]


@lru_cache(maxsize=512)
def _read(pattern: Pattern, version: int) -> tuple[Node, tuple[Site, ...]]:
    source = Cursor(pattern, version)
    if len(pattern.source) > MAX_LENGTH:
        raise source.error(f"it is longer than {MAX_LENGTH:,} characters")
    if re.search("[\ud800-\udfff]", pattern.source):
        raise source.error("it holds a lone surrogate")
    if pattern.dialect is Dialect.LITERAL:
        for character in set(pattern.source):
            source.note(Kind.LITERAL, 0, literal(character))
        return literal(pattern.source), ()
    node = _alternation(source)
    if source.peek():
        raise source.error("this `)` closes no group")
    _check_size(source, size(node))
    if pattern.dialect is Dialect.DOTNET:
        node = over_scalars(source, node)
    return node, tuple(source.sites)


def _check_size(source: Cursor, nodes: int) -> None:
    if nodes > MAX_NODES:
        raise source.error(f"its repeats come to more than {MAX_NODES:,} parts")


def _alternation(source: Cursor) -> Node:
    start = source.at
    options, parts = [], []
    while True:
        option_start = source.at
        options.append(_sequence(source))
        parts.append((option_start, source.at))
        if not source.take("|"):
            break
    node = alternation(options)
    return source.note(Kind.ALTERNATION, start, node, *parts) if len(options) > 1 else node


def _skip_comments(source: Cursor) -> None:
    if "x" in source.flags:
        source.match(r"(?:[ \t\n\r]|#[^\n]*)*")
        if source.peek() and source.peek() in _UNUSUAL_SPACES:
            raise source.refusal("whitespace other than space, tab and newline under the flag `x`")


def _sequence(source: Cursor) -> Node:
    items = []
    recent = ""
    _skip_comments(source)
    while source.peek() not in ("", "|", ")"):
        start = source.at
        if found := source.match(r"\(\?([a-zA-Z-]+)\)"):
            items.append(_flags_from_here(source, start, found[1]))
        elif source.dialect in dialects.ASCII_CLASSES or not source.match(r"\(\?#[^)\\]*\)"):
            atom = _atom(source)
            if isinstance(atom, str):
                recent = recent[-2:] + atom
                refuse_long_folds(source, text=recent)
                atom = source.note(Kind.LITERAL, start, Chars(fold(source, CharSet.of(atom))))
            items.append(_repeats(source, atom, start))
        _skip_comments(source)
    return concat(items)


def _flags_from_here(source: Cursor, start: int, letters: str) -> Node:
    if start and source.dialect is Dialect.JAVASCRIPT:
        raise source.error("JavaScript's flags can only be given first, as in `(?i)abc`")
    _set_flags(source, letters)
    source.note(Kind.GROUP, start, EMPTY, (source.at - 1, source.at - 1))
    if source.dialect is not Dialect.ONIGURUMA:
        return EMPTY
    # Oniguruma opens a group here: `a(?i)b|c` is `a(?i:b|c)`.
    source.descend()
    rest = _alternation(source)
    source.depth -= 1
    return rest


def _set_flags(source: Cursor, letters: str) -> None:
    on, _, off = letters.partition("-")
    for letter in on + off:
        if letter == "s" and source.dialect is Dialect.ONIGURUMA:
            raise source.error("Oniguruma has no flag `s`. Write `[\\s\\S]` for any character")
        if letter not in FLAGS[source.dialect]:
            raise source.refusal(f"the flag `{letter}`")
    source.flags = (source.flags | set(on)) - set(off)


def _atom(source: Cursor) -> Node | str:
    start = source.at
    if _bounds(source):
        raise source.error("there is nothing here to repeat")
    if found := source.match(r"[$^]|\\[AzZbB]"):
        return source.note(Kind.ANCHOR, start, dialects.anchor(source, found[0]))
    match character := source.next("a character"):
        case "(":
            return _group(source, start)
        case "[":
            return Chars(bracket(source))
        case ".":
            return source.note(Kind.NAMED_CLASS, start, dialects.dot(source))
        case "\\":
            escaped = escape(source, bracketed=False)
            if isinstance(escaped, str):
                return escaped
            return source.note(Kind.NAMED_CLASS, start, Chars(escaped))
        case "{" if source.dialect is Dialect.PYTHON and source.match("[0-9<=]*[deis]"):
            raise source.refusal("fuzzy matching")
    return character


def _group(source: Cursor, start: int) -> Node:
    dialect, outer_flags = source.dialect, source.flags
    source.descend()
    look = source.match(r"\?(<?)([=!])") if dialect is not Dialect.RE2 else None
    atomic = not look and dialect in ATOMIC and source.take("?>")
    flags = None if look or atomic else source.match(r"\?([a-zA-Z-]*):")
    if flags:
        _set_flags(source, flags[1])
    elif not (look or atomic) and source.take("?"):
        prefix = "P?" if dialect in FANCY | {Dialect.PYTHON, Dialect.RE2} else ""
        if dialect is Dialect.ONIGURUMA and source.peek(2) == "P<":
            raise source.error("Oniguruma does not have the group `(?P<`. Write `(?<`")
        if not source.match(prefix + _GROUP_NAME):
            raise source.refusal(_REFUSED_GROUPS.get(source.peek(), f"the group `(?{source.peek(2)}`"))
    body_start, inner_flags = source.at, source.flags
    node = _alternation(source)
    body = (body_start, source.at)
    source.next("the `)` of a group")
    if dialect in FANCY and not flags and source.flags != inner_flags:
        raise source.refusal("a flag that is set inside a group other than `(?:...)`")
    source.flags = outer_flags
    source.depth -= 1
    if look:
        if look[1] and any(isinstance(part, Atomic) for part in walk(node)):
            raise source.refusal("an atomic group or possessive repeat inside look-behind")
        node = Look(node, behind=bool(look[1]), negated=look[2] == "!")
    return source.note(Kind.GROUP, start, Atomic(node) if atomic else node, body)


def _bounds(source: Cursor) -> tuple[int, int | None] | None:
    if found := source.match("[?*+]"):
        return _SHORT_QUANTIFIERS[found[0]]
    open_start = source.dialect in ENGINES | {Dialect.PYTHON}
    found = source.match(r"\{([0-9]*)(,?)([0-9]*)(?<!\{)\}" if open_start else r"\{([0-9]+)(,?)([0-9]*)\}")
    if not found:
        return None
    if not found[1] + found[3]:
        raise source.refusal("the repeat `{,}`")
    if any(len(count) > 9 or int(count or 0) > MAX_COUNT for count in (found[1], found[3])):
        raise source.error(f"a repeat count is above {MAX_COUNT:,}")
    least = int(found[1] or 0)
    most = int(found[3]) if found[3] else None if found[2] else least
    if most is not None and most < least:
        raise source.error(f"the repeat `{found[0]}` runs backwards")
    return least, most


def _repeats(source: Cursor, item: Node, start: int) -> Node:
    dialect, item_end = source.dialect, source.at
    _skip_comments(source)
    quantifier_start = source.at
    if not (bounds := _bounds(source)):
        return item
    if isinstance(item, Look) or source.sites[-1].kind is Kind.ANCHOR:
        raise source.refusal("a repeated anchor or look-around")
    text = source.since(quantifier_start)
    counted = text.startswith("{")
    if dialect is Dialect.ONIGURUMA and counted and "," not in text and source.take("?"):
        node = _repeat(source, _repeat(source, item, *bounds), 0, 1)
    elif source.take("?"):
        node = _repeat(source, item, *bounds, lazy=True)
    elif dialect in TOKENIZER_JSON and counted and source.take("+"):
        node = _repeat(source, _repeat(source, item, *bounds), 1, None)
    elif dialect in POSSESSIVE and source.take("+"):
        node = Atomic(_repeat(source, item, *bounds))
    else:
        node = _repeat(source, item, *bounds)
    source.note(Kind.REPEAT, start, node, (start, item_end), (quantifier_start, source.at))
    _skip_comments(source)
    if _bounds(source):
        raise source.refusal("a quantifier directly after another")
    return node


def _repeat(source: Cursor, item: Node, least: int, most: int | None, *, lazy: bool = False) -> Node:
    if most == 0:
        return EMPTY
    if most == 1 or not can_be_empty(item):
        return item if least == most == 1 else Repeat(item, least, most, lazy and least != most)
    # Engines part ways on a round that matches nothing, unless that is the round's last resort.
    _check_size(source, size(item) ** 2)
    if lazy or (solid := without_empty(item)) is None:
        raise source.refusal("a repeat of something that may prefer to match nothing")
    return Repeat(solid, 0, most)
