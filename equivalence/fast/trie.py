"""A trie over bytes, in which a step is one load.

A node is one word. It holds its value, the range of bytes that may follow, and where its children lie. They lie side
by side, one word for each byte of that range. A word of 0 is a node with no value and no children.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from equivalence.errors import InexpressibleError
from equivalence.fast.jit import Array, helper
from equivalence.fast.memory import lesser, shifted
from equivalence.fast.pieces import pack, starts_of

# From the lowest bit: the first byte of the range (8 bits), its length (9), the value plus one (21), the children (26).
_VALUE_SHIFT, _CHILDREN_SHIFT = 17, 38
_VALUES, _MOST_NODES = 1 << 21, 1 << 26
NO_VALUE = -1


def trie_of(values: Mapping[bytes, int]) -> Array:
    """The nodes of a trie with these keys. The root is the first. An empty key is left out."""
    keys = list(filter(None, values))
    numbers = np.fromiter(map(values.get, keys), np.int64, len(keys))
    if numbers.min(initial=0) < 0 or numbers.max(initial=0) >= _VALUES - 1:
        raise InexpressibleError(f"ids must be below {_VALUES - 1:,}")
    data, spans, _ = pack(keys)
    # For each key that goes on: the place of its next byte, its end, and its node within the last level.
    at, stops, nodes = spans[::2], spans[1::2], np.zeros(len(keys), np.int64)
    levels, size = [np.zeros(1, np.int64)], 1
    while len(at):
        parents, owners = np.unique(nodes, return_inverse=True)
        labels, low, high = data[at].astype(np.int64), np.full(len(parents), 255), np.zeros_like(parents)
        np.minimum.at(low, owners, labels)
        np.maximum.at(high, owners, labels)
        places = starts_of(high - low + 1)
        levels[-1][parents] |= low | high - low + 1 << 8 | size + places[:-1] << _CHILDREN_SHIFT
        if (size := size + int(places[-1])) > _MOST_NODES:
            raise InexpressibleError("the entries need too large a trie")
        levels.append(np.zeros(places[-1], np.int64))
        nodes, at = places[owners] + labels - low[owners], at + 1
        ends = at == stops
        levels[-1][nodes[ends]] = numbers[ends] + 1 << _VALUE_SHIFT
        at, stops, nodes, numbers = at[~ends], stops[~ends], nodes[~ends], numbers[~ends]
    return np.concatenate(levels)


def openings_of(keys: Iterable[bytes]) -> Array:
    """For each two bytes, the first in the low half: whether a text that starts with them may start with a key."""
    openings = np.zeros((256, 256), np.uint8)
    for key in keys:
        openings[key[1] if len(key) > 1 else slice(None), key[0]] = 1
    return openings.ravel()


@helper
def child(trie: Array, node: int, byte: int) -> int:
    """The node that a byte leads to, or 0."""
    offset, length = byte - (node & 0xFF), node >> 8 & 0x1FF
    return trie[shifted(node, _CHILDREN_SHIFT) + offset] if lesser(offset, length) != length else 0


@helper
def value_at(node: int) -> int:
    """The value of the key that ends at a node, or NO_VALUE."""
    return (node >> _VALUE_SHIFT & _VALUES - 1) - 1


@helper
def longest_key(trie: Array, data: Array, at: int, stop: int) -> tuple[int, int]:
    """The end and the value of the longest key that `data[at:stop]` starts with. With none, `at` and NO_VALUE."""
    node, end, value = trie[0], at, NO_VALUE
    while node and at < stop:
        node, at = child(trie, node, data[at]), at + 1
        if value_at(node) != NO_VALUE:
            end, value = at, value_at(node)
    return end, value
