"""A hash table from two numbers to a third, each of 21 bits.

Half of all lookups in merging find nothing, and no predictor can tell which half. So a lookup reads a whole bucket,
which is one cache line, without a branch. An entry is one word: `left, right, value`. XOR with the wanted `left, right`
leaves just the value if the entry is the wanted one, and something larger if not. Only from a full bucket, which is
rare, does the search go on to the next.
"""

from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper, kernel
from equivalence.fast.memory import (
    FACTOR,
    LINE_WORDS,
    lesser,
    lowest_bit,
    prefetch,
    words_equal,
    wrapped_product,
)

_WIDTH = 21
# The value of a pair that is not in the table. Every number in the table is less.
ABSENT = 2**_WIDTH - 1
_EMPTY = 2 ** (3 * _WIDTH) - 1


class Pairs(NamedTuple):
    """A table whose number of slots is a power of two."""

    slots: Array
    # The bits that the first slot of a bucket may have.
    mask: int


def empty_pairs(capacity: int) -> Pairs:
    """A table for at most `capacity` entries. It stays under three fifths full."""
    return pairs_in(np.full(1 << (capacity * 5 // 3 + LINE_WORDS).bit_length(), _EMPTY, np.int64))


def pairs_in(slots: Array) -> Pairs:
    """Rebuilds a table from its stored slots."""
    return Pairs(slots, len(slots) - LINE_WORDS)


def add_pairs(pairs: Pairs, left: Array, right: Array, values: Array) -> None:
    """Adds pairs that are distinct and new. The table must have been made with room for them."""
    _insert(len(values), pairs, (left.astype(np.int64) << _WIDTH | right) << _WIDTH | values)


def pairs_of(left: Array, right: Array, values: Array) -> Pairs:
    """The table of these distinct pairs."""
    pairs = empty_pairs(len(values))
    if len(values):
        add_pairs(pairs, left, right, values)
    return pairs


def entries_of(pairs: Pairs) -> tuple[Array, Array, Array]:
    """The lefts, the rights and the values, in no order."""
    entries = pairs.slots[pairs.slots != _EMPTY]
    return entries >> 2 * _WIDTH, entries >> _WIDTH & ABSENT, entries & ABSENT


@helper
def value_of(pairs: Pairs, left: int, right: int) -> int:
    """The value of a pair, or ABSENT."""
    pair, slots = left << _WIDTH | right, pairs.slots
    bucket = _bucket_of(pairs, pair)
    while True:
        slot = bucket + (lowest_bit(words_equal(slots, bucket, pair << _WIDTH, ~ABSENT)) & LINE_WORDS - 1)
        value = lesser(slots[slot] ^ pair << _WIDTH, ABSENT)
        if slots[bucket + LINE_WORDS - 1] == _EMPTY or value != ABSENT:
            return value
        bucket = bucket + LINE_WORDS & pairs.mask


@helper
def prefetch_pair(pairs: Pairs, left: int, right: int) -> None:
    """Starts to load the bucket that `value_of` will read for this pair."""
    prefetch(pairs.slots, _bucket_of(pairs, left << _WIDTH | right))


@helper
def _bucket_of(pairs: Pairs, pair: int) -> int:
    return wrapped_product(pair, FACTOR) >> 36 & pairs.mask


@kernel
def _insert(count: int, pairs: Pairs, entries: Array) -> int:
    """Puts each entry in the first free slot from its bucket on."""
    for index in range(count):
        slot = _bucket_of(pairs, entries[index] >> _WIDTH)
        while pairs.slots[slot] != _EMPTY:
            slot = slot + 1 & len(pairs.slots) - 1
        pairs.slots[slot] = entries[index]
    return count
