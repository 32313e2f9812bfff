"""A table from two numbers to a third, each of 21 bits, that is read without a branch.

Half of all lookups in merging find nothing, and no predictor can tell which half. So this is a cuckoo table:
an entry is one word, `left, right, value`, in one of two slots. XOR with the wanted `left, right` leaves just
the value if the entry is the wanted one and something larger if not, so the answer is the least of three
numbers.
"""

from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper, kernel
from equivalence.fast.memory import FACTOR, OTHER_FACTOR, lesser, prefetch, scatter

_WIDTH = 21
# The value of a pair that is not in the table. Every number in the table is less.
ABSENT = 2**_WIDTH - 1
_EMPTY = 2 ** (3 * _WIDTH) - 1
_MAX_EVICTIONS = 500


class Pairs(NamedTuple):
    """A cuckoo table with `2 ** bits` slots."""

    slots: Array
    bits: int


def empty_pairs(capacity: int) -> Pairs:
    """A table for `capacity` entries. It stays less than half full, as a cuckoo table with two choices must."""
    bits = (capacity * 5 // 2 + 8).bit_length()
    return Pairs(np.full(1 << bits, _EMPTY, np.int64), bits)


def pairs_in(slots: Array) -> Pairs:
    """Rebuilds a table from its stored slots."""
    return Pairs(slots, len(slots).bit_length() - 1)


def with_pairs(pairs: Pairs, left: Array, right: Array, values: Array) -> Pairs:
    """The table with these pairs added, which must be distinct and new. The old table must not be used again."""
    entries = (left.astype(np.int64) << _WIDTH | right) << _WIDTH | values
    while left_over := len(entries) - _insert(len(entries), pairs, entries):
        entries = np.concatenate([entries[-left_over:], pairs.slots[pairs.slots != _EMPTY]])
        pairs = empty_pairs(len(pairs.slots) // 2)
    return pairs


def entries_of(pairs: Pairs) -> tuple[Array, Array, Array]:
    """The lefts, the rights and the values, in no order."""
    entries = pairs.slots[pairs.slots != _EMPTY]
    return entries >> 2 * _WIDTH, entries >> _WIDTH & ABSENT, entries & ABSENT


@helper
def value_of(pairs: Pairs, left: int, right: int) -> int:
    """The value of a pair, or ABSENT."""
    key = (left << _WIDTH | right) << _WIDTH
    one, other = _slots_of(key, pairs.bits)
    return lesser(lesser(pairs.slots[one] ^ key, pairs.slots[other] ^ key), ABSENT)


@helper
def prefetch_pair(pairs: Pairs, left: int, right: int) -> None:
    """Starts to load the two slots that `value_of` will read for this pair."""
    one, other = _slots_of((left << _WIDTH | right) << _WIDTH, pairs.bits)
    prefetch(pairs.slots, one)
    prefetch(pairs.slots, other)


@helper
def _slots_of(key: int, bits: int) -> tuple[int, int]:
    return scatter(key >> _WIDTH, FACTOR, bits), scatter(key ^ key >> 31, OTHER_FACTOR, bits)


@kernel
def _insert(count: int, pairs: Pairs, entries: Array) -> int:
    """Inserts entries in order, and returns how many.

    The rest of `entries` are not in the table. The first of them may have been replaced by an evicted entry.
    """
    for index in range(count):
        slot = -1
        for _ in range(_MAX_EVICTIONS):
            one, other = _slots_of(entries[index] & ~ABSENT, pairs.bits)
            slot = other if slot == one else one
            entries[index], pairs.slots[slot] = pairs.slots[slot], entries[index]
            if entries[index] == _EMPTY:
                break
        else:
            return index
    return count
