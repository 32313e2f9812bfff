"""A table from two numbers to a third, each of 21 bits, that is read without a branch.

Half of all lookups in merging find nothing, and no predictor can tell which half. So this is a cuckoo table:
an entry is one word, `left, right, value`, in one of two buckets of two slots. XOR with the wanted
`left, right` leaves just the value if the entry is the wanted one and something larger if not, so the answer is the
least of those four numbers and ABSENT.
"""

from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper, kernel
from equivalence.fast.memory import FACTOR, lesser, prefetch, wrapped_product

_WIDTH = 21
# The value of a pair that is not in the table. Every number in the table is less.
ABSENT = 2**_WIDTH - 1
_EMPTY = 2 ** (3 * _WIDTH) - 1
_MAX_EVICTIONS = 500


class Pairs(NamedTuple):
    """A cuckoo table whose number of slots is a power of two."""

    slots: Array
    # The bits that the first slot of a bucket may have.
    mask: int


def empty_pairs(capacity: int) -> Pairs:
    """A table for `capacity` entries. It stays under four fifths full, so that inserting seldom fails."""
    bits = (capacity * 5 // 4 + 8).bit_length()
    return pairs_in(np.full(1 << bits, _EMPTY, np.int64))


def pairs_in(slots: Array) -> Pairs:
    """Rebuilds a table from its stored slots."""
    return Pairs(slots, len(slots) - 2)


def with_pairs(pairs: Pairs, left: Array, right: Array, values: Array) -> Pairs:
    """The table with these pairs added, which must be distinct and new. The old table must not be used again."""
    entries = (left.astype(np.int64) << _WIDTH | right) << _WIDTH | values
    while left_over := len(entries) - _insert(len(entries), pairs, entries):
        entries = np.concatenate([entries[-left_over:], pairs.slots[pairs.slots != _EMPTY]])
        pairs = empty_pairs(len(pairs.slots))
    return pairs


def entries_of(pairs: Pairs) -> tuple[Array, Array, Array]:
    """The lefts, the rights and the values, in no order."""
    entries = pairs.slots[pairs.slots != _EMPTY]
    return entries >> 2 * _WIDTH, entries >> _WIDTH & ABSENT, entries & ABSENT


@helper
def value_of(pairs: Pairs, left: int, right: int) -> int:
    """The value of a pair, or ABSENT."""
    one, other = _buckets_of(pairs, left << _WIDTH | right)
    slots, key = pairs.slots, (left << _WIDTH | right) << _WIDTH
    first = lesser(slots[one] ^ key, slots[one + 1] ^ key)
    return lesser(lesser(first, ABSENT), lesser(slots[other] ^ key, slots[other + 1] ^ key))


@helper
def prefetch_pair(pairs: Pairs, left: int, right: int) -> None:
    """Starts to load the two buckets that `value_of` will read for this pair."""
    one, other = _buckets_of(pairs, left << _WIDTH | right)
    prefetch(pairs.slots, one)
    prefetch(pairs.slots, other)


@helper
def _buckets_of(pairs: Pairs, pair: int) -> tuple[int, int]:
    """The first slot of each of a pair's two buckets."""
    mixed = wrapped_product(pair, FACTOR)
    return mixed >> 40 & pairs.mask, (mixed ^ mixed >> 20) >> 18 & pairs.mask


@kernel
def _insert(count: int, pairs: Pairs, entries: Array) -> int:
    """Inserts entries in order, and returns how many.

    The rest of `entries` are not in the table. The first of them may have been replaced by an evicted entry.
    """
    for index in range(count):
        bucket = -1
        for _ in range(_MAX_EVICTIONS):
            one, other = _buckets_of(pairs, entries[index] >> _WIDTH)
            bucket = other if bucket == one else one
            # The entry takes the first slot, whose entry takes the second, whose entry is evicted.
            evicted = pairs.slots[bucket + 1]
            pairs.slots[bucket], pairs.slots[bucket + 1], entries[index] = (
                entries[index],
                pairs.slots[bucket],
                evicted,
            )
            if entries[index] == _EMPTY:
                break
        else:
            return index
    return count
