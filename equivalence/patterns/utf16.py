"""Converts a .NET pattern, which matches UTF-16 units, to one that matches whole characters.

A character above U+FFFF is two surrogates, which only a negated class matches: such a class is *wide*.
A run of a wide class takes both halves. A single one takes the first half, and fails if a narrow class
comes next. Any other use might cut the character in two, and is refused.
"""

from dataclasses import replace
from typing import NamedTuple

from equivalence.patterns.cursor import Cursor
from equivalence.patterns.syntax import (
    Alternation,
    Atomic,
    Chars,
    Concat,
    Look,
    Node,
    Repeat,
    can_be_empty,
    children,
    walk,
)
from equivalence.unicode.charset import ASTRAL, CharSet

_CUT = "a class that can match half of a character above U+FFFF"


class _Rest(NamedTuple):
    """What is known of the rest of the pattern."""

    sure: bool  # it always matches
    narrow: bool  # it never matches at a surrogate


def over_scalars(cursor: Cursor, node: Node) -> Node:
    """The tree that matches over whole characters what `node` matches over UTF-16 units."""
    text = cursor.pattern.source
    if CharSet.of(text) & ASTRAL or any(name in text for name in ("{C}", "{Cs}", "{Cn}")):
        raise cursor.refusal("a character above U+FFFF, or one of the categories C, Cs and Cn,")
    # A search that fails, or matches nothing, at the first half of a character goes on at the second.
    if can_be_empty(node) or not (_is_narrow(node, rest=False) or _takes_astral(node)):
        raise cursor.refusal("a match that can start inside a character above U+FFFF")
    return _convert(cursor, node, _Rest(sure=True, narrow=False))


def _is_wide(node: Node) -> bool:
    # No category but Cn holds this noncharacter, so a class has it exactly if it has the surrogates.
    return isinstance(node, Chars) and "\U0010ffff" in node.members


def _is_narrow(node: Node, *, rest: bool) -> bool:
    match node:
        case Chars():
            return not _is_wide(node)
        case Look():
            return rest
        case Concat(items):
            for item in reversed(items):
                rest = _is_narrow(item, rest=rest)
            return rest
    return all(_is_narrow(child, rest=rest) for child in children(node)) and (rest or not can_be_empty(node))


def _is_sure(node: Node) -> bool:
    return can_be_empty(node) and not any(isinstance(part, Look) for part in walk(node))


def _takes_astral(node: Node) -> bool:
    match node:
        case Repeat(item, 1, None, False):
            return _is_wide(item)
        case Alternation() | Atomic():
            return any(map(_takes_astral, children(node)))
        case Concat(items):
            needed = [index for index, item in enumerate(items) if not _is_sure(item)]
            if len(needed) == 1 and all(_is_narrow(item, rest=True) for item in items[: needed[0]]):
                return _takes_astral(items[needed[0]])
    return False


def _convert(cursor: Cursor, node: Node, rest: _Rest) -> Node:
    match node:
        case Chars(members):
            if _is_wide(node) and not rest.narrow:
                raise cursor.refusal(_CUT)
            return Chars(members - ASTRAL)
        case Repeat(Chars(members) as item, 0 | 1, None, False) if _is_wide(item) and any(rest):
            return replace(node, item=Chars(members | ASTRAL))
        case Repeat(item, least, most):
            again = most != 1
            narrow = rest.narrow and (not again or _is_narrow(item, rest=True))
            return replace(node, item=_convert(cursor, item, _Rest(rest.sure and least <= 1, narrow)))
        case Look(Chars(members) as item):
            return replace(node, item=Chars(members | ASTRAL if _is_wide(item) else members - ASTRAL))
        case Look(item):
            return replace(node, item=_convert(cursor, item, _Rest(sure=not node.behind, narrow=False)))
        case Atomic(item):
            # To take half a character and then fail is the same as not to take it, if nothing else is tried.
            optional = isinstance(item, Repeat) and isinstance(item.item, Chars)
            return Atomic(_convert(cursor, item, _Rest(sure=True, narrow=rest.narrow and optional)))
        case Alternation(options):
            return Alternation(tuple(_convert(cursor, option, rest) for option in options))
        case Concat(items):
            converted = []
            for item in reversed(items):
                converted.append(_convert(cursor, item, rest))
                rest = _Rest(rest.sure and _is_sure(item), _is_narrow(item, rest=rest.narrow))
            return Concat(tuple(reversed(converted)))
