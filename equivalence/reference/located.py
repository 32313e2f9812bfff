"""Text that remembers where it came from.

The stages change text only by slicing it and through the functions here. Given a plain string they return
plain strings; given a `Located` one they return `Located` ones. So spans need no second copy of any rule.
"""

from collections.abc import Iterable, Mapping
from itertools import accumulate, pairwise
from typing import Self, SupportsIndex

from equivalence.model.alphabet import to_stand_ins

ByteSpan = tuple[int, int]
# A start, an end, and the text that replaces the characters between them.
Edit = tuple[int, int, str]


class Located(str):
    """A string with origins: `origins[i]` is the range of bytes in the original text that character `i` came
    from.
    """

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
        return Located(text, self.origins[key], self.byte_end) if isinstance(key, slice) else text


def locate(text: str) -> Located:
    """Makes `text` the original text, in which each character's origin is its own bytes."""
    return Located(text, list(pairwise(accumulate(map(len, map(str.encode, text)), initial=0))))


def edit(text: str, edits: Iterable[Edit]) -> str:
    """Applies edits that are in order and do not overlap. A replacement's origin covers all that it replaces."""
    edits = list(edits)
    if not edits:
        return text
    parts: list[str] = []
    plain, position = str(text), 0
    for start, end, replacement in edits:
        parts += (plain[position:start], replacement)
        position = end
    edited = "".join(parts) + plain[position:]
    if not isinstance(text, Located):
        return edited
    return Located(edited, _moved(text.origins, edits, text.byte_end), text.byte_end)


def _moved(origins: list[ByteSpan], edits: list[Edit], byte_end: int) -> list[ByteSpan]:
    moved: list[ByteSpan] = []
    position = 0
    for start, end, replacement in edits:
        first = origins[start][0] if start < len(origins) else byte_end
        moved += origins[position:start]
        moved += [(first, origins[end - 1][1] if start < end else first)] * len(replacement)
        position = end
    return moved + origins[position:]


def prepend(text: str, prefix: str) -> str:
    """`prefix + text`, keeping any origins. The prefix has an origin of no width."""
    return edit(text, [(0, 0, prefix)]) if isinstance(text, Located) else prefix + text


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
    return Located(spelled, origins)
