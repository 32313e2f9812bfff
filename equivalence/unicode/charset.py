"""A set of code points, kept as sorted ranges."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

CODE_POINTS = 0x110000


@dataclass(frozen=True)
class CharSet:
    """An immutable set of code points, with the usual set operators.

    `edges` holds where each range starts and where it stops: `[a-c]` is `(97, 100)`.
    """

    edges: tuple[int, ...] = ()

    @classmethod
    def of_ranges(cls, ranges: Iterable[tuple[int, int]]) -> Self:
        """The set of these `(first, last)` ranges, both ends included, in any order."""
        edges: list[int] = []
        for first, last in sorted(ranges):
            if edges and first <= edges[-1]:
                edges[-1] = max(edges[-1], last + 1)
            else:
                edges += [first, last + 1]
        return cls(tuple(edges))

    @classmethod
    def of(cls, characters: Iterable[str]) -> Self:
        """The set of these characters."""
        return cls.of_ranges((ord(character), ord(character)) for character in characters)

    def ranges(self) -> list[tuple[int, int]]:
        """The first and last code point of each range, in order."""
        return [(start, stop - 1) for start, stop in zip(self.edges[::2], self.edges[1::2], strict=True)]

    def labels(self) -> list[str]:
        """The ranges as people write them: `["U+0020", "U+0061-0063"]`."""
        return [f"U+{first:04X}" + (f"-{last:04X}" if last > first else "") for first, last in self.ranges()]

    @classmethod
    def of_labels(cls, labels: Iterable[str]) -> Self:
        """The inverse of `labels`."""
        bounds = (label.removeprefix("U+").split("-") for label in labels)
        return cls.of_ranges((int(ends[0], 16), int(ends[-1], 16)) for ends in bounds)

    def __contains__(self, character: str) -> bool:
        return bisect_right(self.edges, ord(character)) % 2 == 1

    def __iter__(self) -> Iterator[str]:
        for first, last in self.ranges():
            yield from map(chr, range(first, last + 1))

    def __len__(self) -> int:
        return sum(self.edges[1::2]) - sum(self.edges[::2])

    def __or__(self, other: "CharSet") -> "CharSet":
        fewer, more = sorted((self.edges, other.edges), key=len)
        edges = list(more)
        for start, stop in zip(fewer[::2], fewer[1::2], strict=True):
            # Remove the edges that the range covers. Add its own ends where they lie outside every range.
            low, high = bisect_left(edges, start), bisect_right(edges, stop)
            edges[low:high] = (start, stop)[low % 2 : 2 - high % 2]
        return CharSet(tuple(edges))

    def __xor__(self, other: "CharSet") -> "CharSet":
        return CharSet(tuple(sorted(set(self.edges) ^ set(other.edges))))

    def __invert__(self) -> "CharSet":
        edges = self.edges[1:] if self.edges[:1] == (0,) else (0, *self.edges)
        return CharSet(edges[:-1] if edges[-1:] == (CODE_POINTS,) else (*edges, CODE_POINTS))

    def __and__(self, other: "CharSet") -> "CharSet":
        return ~(~self | ~other)

    def __sub__(self, other: "CharSet") -> "CharSet":
        return self & ~other


SCALARS = ~CharSet((0xD800, 0xE000))
# The characters above U+FFFF.
ASTRAL = CharSet((0x10000, CODE_POINTS))
