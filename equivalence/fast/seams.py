"""Finds places inside a piece that no merge can cross, so that a long piece can be merged in short parts.

A clause of Chinese is one long piece that never occurs again, and so is a whole text for a model that does not
split. The first merge to cross a place joins a token that ends there to one that starts there. If no merge has
such a pair of tokens, the two sides never meet, and each can be merged and cached on its own.

The *seam* of a merge is the last three bytes of its left token and the first three of its right one. Few tokens are
shorter than that. For those the seam is one byte on the left, and up to three on the right. Seams are kept as bits, by
hash, so the only possible error is a needless "may cross". That costs time and never changes an id.

Only places before a space, or before a character of three or four bytes, are tested: almost any other place matches
some seam.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper
from equivalence.fast.memory import FACTOR, WINDOW, bytes_between, lesser, word_at, wrapped_product
from equivalence.fast.pieces import PackedPieces, pack

_SIDE = 3
_SPACE, _LEAST_LONG_LEAD = 0x20, 0xE0
# With this many bits for each seam, at most one test in this many is a needless match.
_BITS_PER_SEAM = 32
_HASH_SHIFT = 40
# A piece in ASCII is cut only if it is longer than this.
_SHORT_PIECE = 16


class Seams(NamedTuple):
    """A bit for the hash of each full seam, and for that of each short one. Both sizes are powers of two."""

    full: Array
    short: Array


# Those of a vocabulary whose pieces must not be cut.
NO_SEAMS = Seams(np.zeros(0, np.uint8), np.zeros(0, np.uint8))


def seams_of(tokens: PackedPieces, left: Array, right: Array) -> Seams:
    """The seams of the merges that join the token numbered `left[i]` to the one numbered `right[i]`."""
    data, starts, stops = tokens.data, tokens.spans[::2], tokens.spans[1::2]
    sizes, firsts = np.minimum(stops - starts, _SIDE).astype(np.int64), data[starts]
    tested = (
        ((firsts == _SPACE) | (firsts >= _LEAST_LONG_LEAD))[right] & (sizes[left] > 0) & (sizes[right] > 0)
    )
    left, right = left[tested], right[tested]
    places = [*(stops[left] + at for at in range(-_SIDE, 0)), *(starts[right] + at for at in range(_SIDE))]
    around = data[np.column_stack(places)] @ 256 ** np.arange(2 * _SIDE)
    # As `may_cross` does, but for the one shape of each merge.
    short = (around >> 16 & (256 << 8 * sizes[right]) - 1) << 2 | sizes[right]
    is_full = (sizes[left] == _SIDE) & (sizes[right] == _SIDE)
    # A place is tested for three short seams, which are few.
    return Seams(_marks(around[is_full], _BITS_PER_SEAM), _marks(short[~is_full], 4 * _BITS_PER_SEAM))


def _marks(seams: Array, bits_per_seam: int) -> Array:
    marks = np.zeros(max(1 << (len(seams) * bits_per_seam).bit_length(), 1 << 15), np.bool_)
    marks[seams * FACTOR >> _HASH_SHIFT & len(marks) - 1] = True
    return np.packbits(marks, bitorder="little")


def seams_between(halves: Iterable[tuple[bytes, bytes]]) -> Seams:
    """The seams of the merges that join these tokens."""
    tokens = [token for pair in halves for token in pair]
    return seams_of(pack(tokens), np.arange(0, len(tokens), 2), np.arange(1, len(tokens), 2))


@helper
def is_worth_cutting(seams: Seams, data: Array, start: int, stop: int) -> bool:
    """Whether a piece may have parts that are worth finding. A short one in ASCII has none."""
    return len(seams.full) > 0 and (
        stop - start > _SHORT_PIECE or bytes_between(data, start, 0x80, 0xFF) & (1 << stop - start) - 1 != 0
    )


@helper
def places_to_test(data: Array, at: int, stop: int) -> int:
    """A bit for each of the WINDOW places from `at` on, which is set if its seams were kept."""
    known = bytes_between(data, at, _SPACE, _SPACE) | bytes_between(data, at, _LEAST_LONG_LEAD, 0xFF)
    return known & (1 << lesser(stop - at, WINDOW)) - 1


@helper
def may_cross(seams: Seams, data: Array, at: int) -> bool:
    """Whether the bytes around a place match some seam. Bytes from outside the piece can only add to the matches."""
    before = lesser(at, _SIDE)
    around = word_at(data, at - before) << 8 * (_SIDE - before) & (1 << 16 * _SIDE) - 1
    found = _bit(seams.full, around) | _short_bit(seams, around, 1) | _short_bit(seams, around, 2)
    return (found | _short_bit(seams, around, 3)) & 1 != 0


@helper
def _short_bit(seams: Seams, around: int, right: int) -> int:
    return _bit(seams.short, (around >> 16 & (256 << 8 * right) - 1) << 2 | right)


@helper
def _bit(marks: Array, seam: int) -> int:
    """A number whose lowest bit is the seam's mark."""
    mixed = wrapped_product(seam, FACTOR) >> _HASH_SHIFT
    return int(marks[mixed >> 3 & len(marks) - 1] >> (mixed & 7))
