"""A SentencePiece character map: rules that each replace a few characters, such as those of NFKC.

It is stored as the byte length of a trie (uint32), the trie, and then the replacements, each ended by NUL. The trie
is an array of uint32 units, all little-endian. A node is a position in it, and its child for a byte is the unit at
`node ^ byte`:

    bits 0-7 and 31   the label. The unit is that child only if its label is the byte
    bit 8             a rule ends here. The low 31 bits of the unit at the child's node say where its replacement is
    bits 9-30         the offset. The child's node is the unit's position ^ its offset

Unit 0 leads to the root. Nodes are shared between rules that end alike.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache

# The masks of the fields of a unit.
LABEL, ENDS_A_RULE, VALUE = 0x800000FF, 0x100, 0x7FFFFFFF

# A byte, the node that it leads to, and whether a rule ends there.
Child = tuple[int, int, bool]


class CharacterMap:
    """The rules of a stored map. The readers of files have checked that it is well formed."""

    def __init__(self, stored: bytes) -> None:
        size = int.from_bytes(stored[:4], "little")
        self.units: tuple[int, ...] = struct.unpack_from(f"<{size // 4}I", stored, 4) if size else ()
        self.replacements = stored[4 + size :]
        self.root = self._node_of(0) if size else 0

    def matches(self, text: str, start: int = 0) -> Iterator[tuple[int, str]]:
        """The end and the replacement of each rule that matches at `start`, the shortest first."""
        node, units = self.root, self.units
        for at in range(start, len(text)):
            for byte in text[at].encode(errors="surrogatepass"):
                position = node ^ byte
                if not byte or position >= len(units) or units[position] & LABEL != byte:
                    return
                node = self._node_of(position)
            if units[position] & ENDS_A_RULE:
                yield at + 1, self.replacement_at(node)

    def rules(self) -> Iterator[tuple[str, str]]:
        """Each rule's text and its replacement, in the order of the texts."""
        waiting = [(b"", self.root, False)]
        while waiting:
            key, node, ends_a_rule = waiting.pop()
            if ends_a_rule:
                yield key.decode(), self.replacement_at(node)
            children = sorted(self.children.get(node, ()), reverse=True)
            waiting += ((key + bytes([byte]), child, ends) for byte, child, ends in children)

    def replacement_at(self, node: int) -> str:
        """The replacement of the rule that ends at a node."""
        start = self.units[node] & VALUE
        return self.replacements[start : self.replacements.index(0, start)].decode()

    @cached_property
    def children(self) -> Mapping[int, list[Child]]:
        """The children of each node that has any."""
        children = defaultdict(list)
        for position, unit in enumerate(self.units):
            if 0 < (byte := unit & LABEL) < 256:
                children[position ^ byte].append((byte, self._node_of(position), bool(unit & ENDS_A_RULE)))
        return dict(children)

    def _node_of(self, position: int) -> int:
        unit = self.units[position]
        return position ^ (unit >> 10 << (8 if unit & 0x200 else 0))


@lru_cache(maxsize=16)
def character_map(stored: bytes) -> CharacterMap:
    """The map that these bytes hold. Empty bytes hold no rules."""
    return CharacterMap(stored)
