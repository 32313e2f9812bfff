"""Finds places inside a piece that no merge can cross, so that a long piece can be merged in short parts.

A clause of Chinese is one long piece that never occurs again, and so is a whole text for a model that does not
split. The first merge to cross a place joins a token that ends there to one that starts there. If no merge has
such a pair of tokens, the two sides never meet, and each can be merged and cached on its own.

The *seam* of a merge is the last three bytes of its left token and the first three of its right one, or fewer if
a token is shorter. Seams are kept as bits, by hash, so the only possible error is a needless "may cross". That
costs time and never changes an id. Only places before a space, or before a character of three or four bytes, are
tested: almost any other place matches some seam.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper
from equivalence.fast.memory import FACTOR, NOT_ASCII, lesser, scatter, word_at
from equivalence.fast.strings import Key

_SIDE = 3
_BITS = 20


class CrossingFilter(NamedTuple):
    """The seams of a vocabulary. A seam's shape is its number of bytes on each side; `marks` has a bit for its
    hash.
    """

    # For the two bytes around a place, bit `3 * (left bytes - 1) + right bytes - 1` marks each shape of seam.
    shapes: Array
    marks: Array


# The filter of a vocabulary whose pieces must not be cut.
NO_SEAMS = CrossingFilter(np.zeros(0, np.uint16), np.zeros(0, np.uint8))


def seams_of(merges: Iterable[tuple[bytes, bytes]]) -> CrossingFilter:
    """The seams of the merges that join these tokens."""
    sides = {(left[-_SIDE:], right[:_SIDE]) for left, right in merges if right and _is_asked_about(right[0])}
    rows = [
        (
            left[-1] | right[0] << 8,
            _SIDE * (len(left) - 1) + len(right) - 1,
            int.from_bytes(left + right, "little"),
        )
        for left, right in sides
        if left
    ]
    around, shape, window = np.array(rows, np.int64).reshape(-1, 3).T
    seams = CrossingFilter(np.zeros(1 << 16, np.uint16), np.zeros(1 << _BITS - 3, np.uint8))
    np.bitwise_or.at(seams.shapes, around, (1 << shape).astype(np.uint16))
    bits = (window << 4 | shape) * FACTOR >> 64 - _BITS & (1 << _BITS) - 1
    np.bitwise_or.at(seams.marks, bits >> 3, (1 << (bits & 7)).astype(np.uint8))
    return seams


@helper
def may_have_parts(seams: CrossingFilter, piece: Key) -> bool:
    """Whether a piece is worth cutting. A short one in ASCII is not."""
    return len(seams.shapes) > 0 and (piece.length > 16 or (piece.head | piece.tail) & NOT_ASCII != 0)


@helper
def part_end(seams: CrossingFilter, data: Array, start: int, stop: int) -> int:
    """The first place after `start` that no merge can cross, or `stop`."""
    for at in range(start + 1, stop):
        if _is_asked_about(data[at]) and not _may_cross(seams, data, start, at):
            return at
    return stop


@helper
def _is_asked_about(byte: int) -> bool:
    return (byte >= 0xE0) | (byte == 0x20)


@helper
def _may_cross(seams: CrossingFilter, data: Array, start: int, at: int) -> bool:
    """Tests the nine shapes of seam. Testing all is quicker than a branch for each that is mispredicted."""
    known = lesser(at - start, _SIDE)
    shapes = seams.shapes[word_at(data, at - 1) & 0xFFFF] & (1 << _SIDE * known) - 1
    if not shapes:
        return False
    around, found = word_at(data, at - known) << 8 * (_SIDE - known), 0
    for left in range(1, _SIDE + 1):
        for right in range(1, _SIDE + 1):
            shape = _SIDE * (left - 1) + right - 1
            window = around >> 8 * (_SIDE - left) & (1 << 8 * (left + right)) - 1
            bit = scatter(window << 4 | shape, FACTOR, _BITS) & -(shapes >> shape & 1)
            found |= (seams.marks[bit >> 3] >> (bit & 7) & 1) << shape
    return bool(found & shapes)
