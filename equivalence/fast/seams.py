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
from equivalence.fast.memory import FACTOR, NOT_ASCII, scatter, word_at
from equivalence.fast.strings import Key

_SIDE = 3
_BITS = 20
# Of each shape, how many bytes lie on the left, and a mask for those of both sides.
_LEFT = np.repeat(np.arange(1, _SIDE + 1), _SIDE)
_WINDOW = 256 ** (_LEFT + np.tile(np.arange(1, _SIDE + 1), _SIDE)) - 1
# Of each set of shapes, the one to try first: the widest, which is the likeliest to be there.
_FIRST_SHAPE = np.array([max(shapes.bit_length() - 1, 0) for shapes in range(1 << _SIDE**2)], np.int8)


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
    shapes = seams.shapes[word_at(data, at - 1) & 0xFFFF]
    while shapes:
        shape = _FIRST_SHAPE[shapes]
        if at - _LEFT[shape] >= start:
            bit = scatter((word_at(data, at - _LEFT[shape]) & _WINDOW[shape]) << 4 | shape, FACTOR, _BITS)
            if seams.marks[bit >> 3] >> (bit & 7) & 1:
                return True
        shapes ^= 1 << shape
    return False
