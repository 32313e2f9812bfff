"""Merging one piece: from its bytes to symbols, and from those to tokens.

The symbols lie at places 1 to n, linked to their neighbours, with a sentinel at each end. Each place has a
key, `rank << 32 | place`, for the pair that starts there, so the least key is the next merge, leftmost on
ties. A short piece scans its keys. A long one keeps them as the leaves of a tournament tree, where a change
costs log n.
"""

from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper
from equivalence.fast.memory import character_at
from equivalence.fast.pairs import ABSENT, Pairs, value_of

PREFIXED, SUFFIXED = 1, 2
_SCANNED = 32
_NO_MERGE = ABSENT << 32


class Rules(NamedTuple):
    # The rank of each pair of ids, and the id that each rank makes.
    ranks: Pairs
    made: Array
    # When each byte is a symbol and has no affix: the id of each, and the rank of each two.
    plain: bool
    byte_ids: Array
    byte_ranks: Array
    # Otherwise, the id of each byte or code point with each combination of PREFIXED and SUFFIXED.
    symbols: Pairs
    byte_level: bool
    prefix: Array
    prefix_length: int
    suffix: Array
    suffix_length: int
    # These are ABSENT where the model has none.
    fallback_ids: Array
    unknown: int
    fuse_unknown: bool


class Scratch(NamedTuple):
    ids: Array
    before: Array
    after: Array
    keys: Array


def scratch_for(symbols: int) -> Scratch:
    ids, before, after = np.empty((3, symbols + 2), np.int32)
    return Scratch(ids, before, after, np.empty(2 * symbols + 2, np.int64))


@helper
def merge(rules: Rules, data: Array, start: int, stop: int, scratch: Scratch, out: Array, count: int) -> int:
    """Appends the ids of `data[start:stop]` to `out[:count]`, and returns the new count."""
    ids, before, after, keys = scratch
    size = stop - start if rules.plain else _spell(rules, data, start, stop, ids)
    # Without a tree the keys lie at 1 to n, and with one at n + 1 to 2n.
    base = size if size > _SCANNED else 0
    ids[0] = ids[size + 1] = ABSENT
    for at in range(1, size + 1):
        if rules.plain:
            ids[at] = rules.byte_ids[data[start + at - 1]]
            rank = rules.byte_ranks[data[start + at - 1] << 8 | data[start + at]]
        else:
            rank = value_of(rules.ranks, ids[at], ids[at + 1])
        before[at], after[at], keys[base + at] = at - 1, at + 1, rank << 32 | at
    keys[base] = keys[base + size] = _NO_MERGE
    for node in range(base - 1, 0, -1):
        keys[node] = min(keys[2 * node], keys[2 * node + 1])
    while True:
        least = keys[1] if size else _NO_MERGE
        for at in range(2, size - base):
            least = min(least, keys[at])
        if least >= _NO_MERGE:
            break
        at, made = least & 0xFFFFFFFF, rules.made[least >> 32]
        left, gone = before[at], after[at]
        right = after[gone]
        ids[at], after[at], before[right] = made, right, at
        _set_key(keys, base, gone, ABSENT)
        _set_key(keys, base, left, value_of(rules.ranks, ids[left], made))
        _set_key(keys, base, at, value_of(rules.ranks, made, ids[right]))
    at = 1
    while at <= size:
        out[count], count, at = ids[at], count + 1, after[at]
    return count


@helper
def _set_key(keys: Array, base: int, at: int, rank: int) -> None:
    node, key = base + at, rank << 32 | at
    keys[node] = key
    # The last place starts no pair, so it is no leaf.
    while base and at < base and node > 1:
        key, node = min(key, keys[node ^ 1]), node >> 1
        keys[node] = key


@helper
def _spell(rules: Rules, data: Array, start: int, stop: int, ids: Array) -> int:
    """Writes the starting symbols from `ids[1]` on, and returns how many there are.

    As in tokenizers, an unknown token is held back until the next symbol that is an entry, or the next
    unknown.
    """
    size, at, held = 0, start, False
    while at < stop:
        unit, width = (np.int64(data[at]), 1) if rules.byte_level else character_at(data, at)
        affixes = PREFIXED * (at > start) + SUFFIXED * (at + width == stop)
        symbol = value_of(rules.symbols, unit, affixes)
        if symbol != ABSENT:
            ids[size + 1] = rules.unknown
            size += held + 1
            ids[size], held = symbol, False
        else:
            end = _fall_back(rules, rules.prefix, 0, rules.prefix_length * (at > start), ids, size)
            end = _fall_back(rules, data, at, at + width, ids, end)
            end = _fall_back(rules, rules.suffix, 0, rules.suffix_length * (at + width == stop), ids, end)
            if end >= 0:
                size = end
            elif rules.unknown != ABSENT:
                ids[size + 1] = rules.unknown
                size, held = size + (held and not rules.fuse_unknown), True
        at += width
    ids[size + 1] = rules.unknown
    return size + held


@helper
def _fall_back(rules: Rules, data: Array, start: int, stop: int, ids: Array, size: int) -> int:
    """Appends a token for each byte. The size is -1 from the first byte on that has none."""
    for at in range(start, stop):
        if size < 0 or rules.fallback_ids[data[at]] == ABSENT:
            return -1
        size += 1
        ids[size] = rules.fallback_ids[data[at]]
    return size
