"""A table of `strings` that may forget: the cache of what has been worked out for a stretch of text.

A key may lie in its first slot or in that slot's neighbour. If both are taken, it replaces the first.
"""

from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper
from equivalence.fast.memory import SPARE, copy, reserved
from equivalence.fast.strings import (
    NOT_FOUND,
    SHORT,
    SLOT,
    VALUES,
    Key,
    Strings,
    empty_strings,
    home,
    is_taken,
    put,
    value_in,
)

_BITS = 17
# A memo's values are places in an array of its owner's. Once that has this many numbers in use, both start afresh.
MOST_NUMBERS = 3 << 18
_KEY_BYTES, _NUMBERS = range(2)


class Memo(NamedTuple):
    """A table, and how many bytes of long keys and how many of the owner's numbers are in use."""

    table: Strings
    used: Array


def empty_memo() -> Memo:
    """A memo for one thread."""
    return Memo(empty_strings(_BITS, reserved(MOST_NUMBERS + SPARE, np.uint8)), np.zeros(2, np.int64))


@helper
def recall(memo: Memo, data: Array, key: Key) -> int:
    """The place that was remembered for a key, or NOT_FOUND."""
    slot = home(memo.table, key)
    place = value_in(memo.table, slot, data, key)
    return place if place != NOT_FOUND else value_in(memo.table, slot ^ SLOT, data, key)


@helper
def remember(memo: Memo, data: Array, key: Key, numbers: int) -> int:
    """Takes room for this many numbers, and returns its place. Keeps that place under the key, if the key fits."""
    table, used, place = memo.table, memo.used[_KEY_BYTES], memo.used[_NUMBERS]
    memo.used[_NUMBERS] += numbers
    if place < VALUES and used + key.length <= MOST_NUMBERS:
        slot = home(table, key)
        put(table, slot ^ SLOT * (is_taken(table, slot) > is_taken(table, slot ^ SLOT)), key, used, place)
        if key.length > SHORT:
            memo.used[_KEY_BYTES] = copy(table.data, used, data, key.start, key.start + key.length)
    return int(place)


@helper
def forget_if_full(memo: Memo) -> None:
    """Empties the memo if more than MOST_NUMBERS are in use. Earlier places are then no longer valid."""
    if memo.used[_NUMBERS] > MOST_NUMBERS:
        memo.used[_KEY_BYTES] = memo.used[_NUMBERS] = 0
        for word in range(len(memo.table.slots)):
            memo.table.slots[word] = 0
