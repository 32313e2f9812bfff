"""Text that remembers where it came from.

The stages change text only by slicing it and through the functions here. Given a plain string they return
plain strings; given a `Located` one they return `Located` ones. So the same code gives both the pieces and
their spans.
"""

from collections.abc import Iterable, Mapping
from itertools import accumulate, pairwise
from typing import Self, SupportsIndex

from equivalence.model.alphabet import to_stand_ins
from equivalence.unicode.edits import Edit, with_edits

ByteSpan = tuple[int, int]


class Located(str):
    """A string that knows its origins: character `i` came from the bytes `origins[i]` of the original text."""

    origins: list[ByteSpan]
    # Where the text ends, or where it ended before a step emptied it.
    byte_end: int

    def __new__(cls, text: str, origins: list[ByteSpan], byte_end: int = 0) -> Self:
        located = super().__new__(cls, text)
        located.origins = origins
        located.byte_end = origins[-1][1] if origins else byte_end
        return located

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        text = super().__getitem__(key)
        return type(self)(text, self.origins[key], self.byte_end) if isinstance(key, slice) else text

    def origins_of(self, start: int, end: int, count: int) -> list[ByteSpan]:
        """The origins of `count` characters that replace those from `start` to `end`: each covers all of them."""
        first = self.origins[start][0] if start < len(self) else self.byte_end
        return [(first, self.origins[end - 1][1] if start < end else first)] * count

    def with_prefix(self, prefix: str) -> str:
        """`prefix + self`. The prefix has an origin of no width."""
        return edit(self, [(0, 0, prefix)])


def locate(text: str) -> Located:
    """Makes `text` the original text, in which each character's origin is its own bytes."""
    return Located(text, list(pairwise(accumulate(map(len, map(str.encode, text)), initial=0))))


def edit(text: str, edits: Iterable[Edit]) -> str:
    """Applies edits that are in order and do not overlap."""
    edits = list(edits)
    if not edits:
        return text
    edited = with_edits(str(text), edits)
    if not isinstance(text, Located):
        return edited
    return type(text)(edited, _moved(text, edits), text.byte_end)


def _moved(text: Located, edits: list[Edit]) -> list[ByteSpan]:
    """The origins of the text after the edits."""
    moved: list[ByteSpan] = []
    position = 0
    for start, end, replacement in edits:
        moved += text.origins[position:start]
        moved += text.origins_of(start, end, len(replacement))
        position = end
    return moved + text.origins[position:]


def prepend(text: str, prefix: str) -> str:
    """`prefix + text`, keeping any origins."""
    return text.with_prefix(prefix) if isinstance(text, Located) else prefix + text


def translate(text: str, table: Mapping[int, str]) -> str:
    """`text.translate(table)`, keeping any origins."""
    if not isinstance(text, Located):
        return text.translate(table)
    return edit(text, ((at, at + 1, table[code]) for at, code in enumerate(map(ord, text)) if code in table))


def spell_bytes(text: str) -> str:
    """Replaces each byte with its stand-in.

    If a character has as many bytes as its origin, each stand-in gets one of them. Otherwise each gets the whole
    origin.
    """
    spelled = to_stand_ins(text.encode())
    if not isinstance(text, Located):
        return spelled
    origins: list[ByteSpan] = []
    for character, (start, end) in zip(text, text.origins, strict=True):
        length = len(character.encode())
        origins += pairwise(range(start, end + 1)) if end - start == length else [(start, end)] * length
    return type(text)(spelled, origins)
