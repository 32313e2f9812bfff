"""Skips quickly to the next place where one of some keys may start, judging by their first two bytes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper
from equivalence.fast.memory import WINDOW, bytes_between, lowest_bit, word_at


class Openings(NamedTuple):
    """How the keys may start."""

    # For each two bytes, the first in the low half: whether a text that starts with them may start with a key.
    pairs: Array
    # Every key's first byte is in one of two ranges.
    low: int
    high: int
    other_low: int
    other_high: int


def openings_of(keys: Iterable[bytes]) -> Openings:
    """The openings of keys that are not empty."""
    pairs = np.zeros((256, 256), np.uint8)
    for key in keys:
        pairs[key[1] if len(key) > 1 else slice(None), key[0]] = 1
    firsts = np.flatnonzero(pairs.any(axis=0)).tolist() or [0xFF]
    # The ranges lie on either side of the widest gap.
    gap = max(zip(firsts, [*firsts[1:], firsts[-1]], strict=True), key=lambda pair: pair[1] - pair[0])
    return Openings(pairs.ravel(), firsts[0], *gap, firsts[-1])


@helper
def next_opening(openings: Openings, data: Array, at: int, stop: int) -> int:
    """The first place from `at` on where a key may start. If there is none, a place at or after `stop`."""
    while at < stop:
        lower = bytes_between(data, at, openings.low, openings.high)
        if lower | bytes_between(data, at, openings.other_low, openings.other_high):
            for start in range(at, at + WINDOW, 4):
                word, pairs = word_at(data, start), openings.pairs
                found = pairs[word & 0xFFFF] | pairs[word >> 8 & 0xFFFF] << 1
                found |= pairs[word >> 16 & 0xFFFF] << 2 | pairs[word >> 24 & 0xFFFF] << 3
                if found:
                    return start + lowest_bit(found)
        at += WINDOW
    return at
