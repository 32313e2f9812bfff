"""Builds a stored character map from its rules, in the layout that `reference/character_map.py` describes."""

import struct
from collections.abc import Mapping
from itertools import count

from equivalence.reference.character_map import ENDS_A_RULE

_BLOCK = 256
_IS_A_VALUE = 1 << 31


def stored_map(rules: Mapping[str, str]) -> bytes:
    """The bytes of a map with these rules. Each node gets the first place where its children fit."""
    replacements = bytearray()
    units: dict[int, int] = {0: 0}
    nodes: set[int] = set()

    def place(position: int, below: Mapping[bytes, str]) -> None:
        """Places the node that the unit at `position` leads to. `below` has the rest of each rule's text."""
        # Where a rule ends, the unit of byte 0 holds the position of its replacement.
        labels = sorted({key[0] if key else 0 for key in below})
        candidates = count(max(1, len(units) - _BLOCK))
        node = next(
            n for n in candidates if n not in nodes and all(n ^ label not in units for label in labels)
        )
        nodes.add(node)
        units[position] |= (position ^ node) << 10 | ENDS_A_RULE * (b"" in below)
        units.update({node ^ label: label for label in labels})
        if b"" in below:
            units[node] = _IS_A_VALUE | len(replacements)
            replacements.extend(below[b""].encode() + b"\0")
        for label in filter(None, labels):
            place(node ^ label, {key[1:]: text for key, text in below.items() if key[:1] == bytes([label])})

    place(0, {text.encode(): replacement for text, replacement in rules.items()})
    size = (max(units) // _BLOCK + 1) * _BLOCK
    return (
        struct.pack(f"<{size + 1}I", 4 * size, *(units.get(at, _IS_A_VALUE) for at in range(size)))
        + replacements
    )
