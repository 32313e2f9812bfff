"""The groups of characters that a pattern cannot tell apart."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from equivalence.patterns.syntax import Chars, Node, walk
from equivalence.unicode.charset import CODE_POINTS, SCALARS, CharSet


def charsets(node: Node) -> list[CharSet]:
    """The distinct sets of characters that a tree tests for."""
    return list(dict.fromkeys(part.members for part in walk(node) if isinstance(part, Chars)))


@lru_cache(maxsize=1024)
def union(sets: frozenset[CharSet]) -> CharSet:
    """The scalar values in any of `sets`. Cached, since patterns and their mutants share their classes."""
    return CharSet.of_ranges(span for members in sets for span in members.ranges()) & SCALARS


@lru_cache(maxsize=1024)
def complement(members: CharSet) -> CharSet:
    """The scalar values that are not in the set."""
    return SCALARS - members


def partition(sets: Iterable[CharSet]) -> list[CharSet]:
    """Divides the scalar values into the fewest groups that none of `sets` tells apart, ordered by lowest member."""
    return list(_partition(frozenset(sets)))


@lru_cache(maxsize=256)
def _partition(sets: frozenset[CharSet]) -> tuple[CharSet, ...]:
    toggles: defaultdict[int, int] = defaultdict(int)
    for index, members in enumerate((SCALARS, *sets)):
        for edge in members.edges:
            toggles[edge] ^= 1 << index
    edges: defaultdict[int, list[int]] = defaultdict(list)
    inside = 0
    for start, stop in pairwise(sorted(toggles)):
        inside ^= toggles[start]
        if inside & 1:
            edges[inside] += [start, stop]
    return tuple(CharSet(tuple(group)) for group in edges.values())


def symbols_in(members: CharSet, groups: Sequence[CharSet]) -> list[int]:
    """The indexes of the groups that make up `members`."""
    return [symbol for symbol, group in enumerate(groups) if chr(group.edges[0]) in members]


@lru_cache(maxsize=64)
def symbol_table(groups: tuple[CharSet, ...]) -> str:
    """A table for `str.translate` that maps each code point to its group's index. A surrogate counts as U+FFFD."""
    runs = [(first, last, symbol) for symbol, group in enumerate(groups) for first, last in group.ranges()]
    runs.append((0xD800, 0xDFFF, next(symbol for symbol, group in enumerate(groups) if "\ufffd" in group)))
    table = "".join(chr(symbol) * (last + 1 - first) for first, last, symbol in sorted(runs))
    assert len(table) == CODE_POINTS
    return table
