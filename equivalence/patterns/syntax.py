"""The syntax tree. It has no dialect and no flags: the parser resolves both.

Anchors are look-around (`\\z` is "no character follows"), and a possessive repeat is an atomic one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from equivalence.unicode.charset import SCALARS, CharSet


@dataclass(frozen=True)
class Chars:
    """One character of a set."""

    members: CharSet


@dataclass(frozen=True)
class Concat:
    """Its items, one after another."""

    items: tuple["Node", ...]


@dataclass(frozen=True)
class Alternation:
    """The first option that lets the whole pattern match."""

    options: tuple["Node", ...]


@dataclass(frozen=True)
class Repeat:
    """`item` from `least` to `most` times, where None is no limit. If `most` is above 1, `item` cannot be empty."""

    item: "Node"
    least: int
    most: int | None
    lazy: bool = False


@dataclass(frozen=True)
class Atomic:
    """The first match of `item`. It is never given up to let the rest of the pattern match."""

    item: "Node"


@dataclass(frozen=True)
class Look:
    """Look-ahead or look-behind: tests for `item` without taking a character."""

    item: "Node"
    behind: bool = False
    negated: bool = False


Node = Chars | Concat | Alternation | Repeat | Atomic | Look

SHORT_QUANTIFIERS: dict[str, tuple[int, int | None]] = {"?": (0, 1), "*": (0, None), "+": (1, None)}

EMPTY = Concat(())
NOTHING = Chars(CharSet())
ANY = Chars(SCALARS)
TEXT_START = Look(ANY, behind=True, negated=True)
TEXT_END = Look(ANY, negated=True)


def concat(items: Iterable[Node]) -> Node:
    """The items in a row, with nested rows flattened."""
    flat = tuple(part for item in items for part in (item.items if isinstance(item, Concat) else (item,)))
    return flat[0] if len(flat) == 1 else Concat(flat)


def alternation(options: Iterable[Node]) -> Node:
    """A choice between the options, with nested choices flattened."""
    flat = tuple(
        part for one in options for part in (one.options if isinstance(one, Alternation) else (one,))
    )
    return Alternation(flat) if len(flat) > 1 else flat[0] if flat else NOTHING


def literal(text: str) -> Node:
    """The tree that matches exactly this text."""
    return concat(Chars(CharSet.of(character)) for character in text)


def children(node: Node) -> tuple[Node, ...]:
    """The nodes directly below a node."""
    match node:
        case Chars():
            return ()
        case Concat(parts) | Alternation(parts):
            return parts
        case _:
            return (node.item,)


def walk(node: Node) -> Iterator[Node]:
    """A node and all the nodes below it."""
    yield node
    for child in children(node):
        yield from walk(child)


def can_be_empty(node: Node) -> bool:
    """Whether some way through `node` takes no character. Look-around is assumed to hold."""
    match node:
        case Chars():
            return False
        case Alternation(options):
            return any(map(can_be_empty, options))
        case Look() | Repeat(least=0):
            return True
        case _:
            return all(map(can_be_empty, children(node)))


def size(node: Node) -> int:
    """How many nodes there are once each repeat's required rounds are written out."""
    rounds = max(node.least, 1) if isinstance(node, Repeat) else 1
    return 1 + rounds * sum(map(size, children(node)))


def without_empty(node: Node) -> Node | None:
    """`node` without its empty match: `a?b?` gives `ab?|b`.

    None unless the empty match always succeeds and is the last that is tried.
    """
    if not can_be_empty(node):
        return node
    match node:
        case Concat(items):
            ways = [(without_empty(item), items[index + 1 :]) for index, item in enumerate(items)]
        case Alternation(options) if not any(map(can_be_empty, options[:-1])):
            ways = [(without_empty(option), ()) for option in options]
        case Repeat(item, _, most, lazy=False) if most != 0:
            rest = () if most == 1 else (Repeat(item, 0, most and most - 1),)
            ways = [(without_empty(item), rest)]
        case _:
            return None
    kept = [concat((first, *rest)) for first, rest in ways if first is not None]
    return alternation(kept) if len(kept) == len(ways) else None
