"""A trie over bytes, in which a step is one load.

A node is one word. It holds the byte that leads to it, its value, and its *base*: its child for a byte is the word at
`base + byte`, if that word has this byte. No two nodes have the same base, but their children interleave, so the trie
is dense. A word of 0 is a node with no value and no children.
"""

from collections.abc import Mapping

import numpy as np

from equivalence.errors import InexpressibleError
from equivalence.fast.jit import Array, helper, kernel
from equivalence.fast.memory import lesser, reserved
from equivalence.fast.pieces import pack

# From the lowest bit: the byte plus one (9 bits), the value plus one (21), and the base. A leaf's base is 0.
_LABEL, _VALUE_SHIFT, _BASE_SHIFT = 0x1FF, 9, 30
_VALUES = 1 << 21
NO_VALUE = -1
# How far back from the end a node with several children looks for room.
_LOOK_BACK = 512


def trie_of(values: Mapping[bytes, int]) -> Array:
    """The nodes of a trie with these keys. The root is the first. An empty key is left out."""
    keys = sorted(filter(None, values))
    numbers = np.fromiter(map(values.get, keys), np.int64, len(keys))
    if numbers.min(initial=0) < 0 or numbers.max(initial=0) >= _VALUES - 1:
        raise InexpressibleError(f"ids must be below {_VALUES - 1:,}")
    data, spans, _ = pack(keys)
    room, size, stack = len(data) + 1024, 0, reserved(4 * len(keys) + 4, np.int64)
    while not size:
        room *= 2
        nodes, is_base = reserved(room, np.int64), reserved(room, np.uint8)
        size = _place(len(keys), data, spans, numbers, nodes, is_base, stack)
    return nodes[: size + 256].copy()


@kernel
def _place(
    count: int, data: Array, spans: Array, values: Array, nodes: Array, is_base: Array, stack: Array
) -> int:
    """Lays out the trie of the sorted keys, depth first, so that a key's last nodes lie close together.

    Returns a number beyond every base, or 0 if `nodes` is too short. Each row of the stack is a node, its depth, and
    the range of the keys below it.
    """
    stack[0], stack[1], stack[2], stack[3] = 0, 0, 0, count
    rows, size, first_free = lesser(count, 1), 256, 256
    while rows:
        if size + 1024 > len(nodes):
            return 0
        rows -= 1
        node, depth, low, high = (
            stack[4 * rows],
            stack[4 * rows + 1],
            stack[4 * rows + 2],
            stack[4 * rows + 3],
        )
        if spans[2 * low] + depth == spans[2 * low + 1]:
            nodes[node] |= values[low] + 1 << _VALUE_SHIFT
            low += 1
        # A row for each child. Until the child has a place, the row starts with its byte.
        top = rows
        while low < high:
            byte, after = data[spans[2 * low] + depth], low + 1
            while after < high and data[spans[2 * after] + depth] == byte:
                after += 1
            stack[4 * rows], stack[4 * rows + 1], stack[4 * rows + 2], stack[4 * rows + 3] = (
                byte,
                depth + 1,
                low,
                after,
            )
            rows, low = rows + 1, after
        if top == rows:
            continue
        while nodes[first_free] or first_free < size - _LOOK_BACK:
            first_free += 1
        base, row = first_free - stack[4 * top], top
        while row < rows:
            base, row = (base + 1, top) if is_base[base] or nodes[base + stack[4 * row]] else (base, row + 1)
        nodes[node] |= base << _BASE_SHIFT
        is_base[base] = 1
        for row in range(top, rows):
            nodes[base + stack[4 * row]] = stack[4 * row] + 1
            stack[4 * row] += base
            size = stack[4 * row] + 1 if stack[4 * row] >= size else size
    return size


@helper
def child(trie: Array, node: int, byte: int) -> int:
    """The node that a byte leads to, or 0."""
    found = trie[(node >> _BASE_SHIFT) + byte]
    return found if found & _LABEL == byte + 1 else 0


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
