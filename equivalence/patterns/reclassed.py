"""A pattern as an implementation with wrong character tables reads it."""

from dataclasses import dataclass, replace
from functools import lru_cache

from equivalence.model import Pattern
from equivalence.patterns.syntax import Alternation, Chars, Concat, Node
from equivalence.unicode.charset import CharSet

Moves = tuple[tuple[str, CharSet], ...]


@dataclass(frozen=True)
class Reclassed(Pattern):
    """A pattern whose classes are changed.

    Each move is a character and a set. The members of the set then belong to exactly the classes of that
    character.
    """

    moves: Moves = ()


@lru_cache(maxsize=4096)
def _moved(members: CharSet, moves: Moves) -> CharSet:
    result = members
    for like, characters in moves:
        result = result | characters if like in members else result - characters
    return result


def moved(node: Node, moves: Moves) -> Node:
    """The tree with `moves` applied to each of its classes."""
    match node:
        case Chars(members):
            return Chars(_moved(members, moves))
        case Concat(parts) | Alternation(parts):
            return type(node)(tuple(moved(part, moves) for part in parts))
        case _:
            return replace(node, item=moved(node.item, moves))
