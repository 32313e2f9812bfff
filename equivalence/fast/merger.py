"""From pieces to ids, merging as little as possible. For each piece, in order:

1. If the same piece came earlier in this call, copy its ids from there.
2. If it is known to be one token, take that.
3. Otherwise cut it where no merge can cross, and for each part copy its earlier ids or merge it.

The caches live for one call, so threads share only tables that never change, and no call warms the next.
"""

from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper, kernel
from equivalence.fast.memory import raw
from equivalence.fast.merging import Rules, Scratch, merge, scratch_for
from equivalence.fast.pieces import Pieces
from equivalence.fast.seams import Seams, part_end
from equivalence.fast.strings import PLACE, VALUE, Strings, empty_slots, find, holds, home, key_of, put

# Two caches of 2 MiB each.
_MAX_CACHE_BITS = 16
_USUAL_PIECE_BYTES = 1024


class Merger(NamedTuple):
    rules: Rules
    # The pieces that are one token.
    tokens: Strings
    has_seams: bool
    seams: Seams


class _Work(NamedTuple):
    # A slot's value is `where its ids start << 32 | how many`, and a newcomer replaces what is there. Pieces
    # and parts are kept apart because only a whole piece may be looked up.
    pieces: Strings
    parts: Strings
    scratch: Scratch
    longest: int
    ids: Array
    offsets: Array


def merge_pieces(merger: Merger, pieces: Pieces) -> tuple[Array, Array]:
    """The ids of all texts end to end, and where each text's ids start."""
    symbols_per_byte = 1 + merger.rules.prefix_length + merger.rules.suffix_length
    texts, size = len(pieces.firsts) - 1, len(pieces.data)
    bits = min(max(size.bit_length() - 5, 1), _MAX_CACHE_BITS)
    ids, offsets = np.empty(size * symbols_per_byte, np.uint32), np.empty(texts + 1, np.int64)
    longest = min(size, _USUAL_PIECE_BYTES)
    while True:
        whole, parts = (Strings(empty_slots(bits), bits, pieces.data) for _ in range(2))
        work = _Work(whole, parts, scratch_for(longest * symbols_per_byte), longest, ids, offsets)
        if _merge_all(merger, pieces, texts, work):
            break
        longest = int((pieces.spans[1::2] - pieces.spans[::2]).max())
    ids.resize(offsets[-1], refcheck=False)
    return ids, offsets


@kernel
def _merge_all(tables: Merger, given: Pieces, texts: int, memory: _Work) -> bool:
    """False if a piece is too long for the scratch space."""
    merger, pieces, work, count = raw(tables), raw(given), raw(memory), 0
    for text in range(texts):
        work.offsets[text] = count
        for piece in range(pieces.firsts[text], pieces.firsts[text + 1]):
            start, stop = pieces.spans[2 * piece], pieces.spans[2 * piece + 1]
            key = key_of(pieces.data, start, stop)
            slot = home(work.pieces, key)
            if holds(work.pieces, slot, pieces.data, key):
                count = _repeat(work.ids, count, work.pieces.slots[slot + VALUE])
                continue
            first = count
            known = find(merger.tokens, pieces.data, key)
            if merger.tokens.slots[known + PLACE]:
                work.ids[count] = merger.tokens.slots[known + VALUE]
                count += 1
            else:
                count = _merge_parts(merger, pieces.data, start, stop, work, count)
                if count < 0:
                    return False
            put(work.pieces, slot, key, first << 32 | count - first)
    work.offsets[texts] = count
    return True


@helper
def _merge_parts(merger: Merger, data: Array, start: int, stop: int, work: _Work, count: int) -> int:
    while start < stop:
        end = part_end(merger.seams, data, start, stop) if merger.has_seams else stop
        key = key_of(data, start, end)
        slot = home(work.parts, key)
        if holds(work.parts, slot, data, key):
            count = _repeat(work.ids, count, work.parts.slots[slot + VALUE])
        elif end - start > work.longest:
            return -1
        else:
            first, count = count, merge(merger.rules, data, start, end, work.scratch, work.ids, count)
            put(work.parts, slot, key, first << 32 | count - first)
        start = end
    return count


@helper
def _repeat(ids: Array, count: int, earlier: int) -> int:
    first, length = earlier >> 32, earlier & 0xFFFFFFFF
    # Four are copied whatever the length, which spares a branch that no predictor gets right.
    ids[count], ids[count + 1], ids[count + 2], ids[count + 3] = (
        ids[first], ids[first + 1], ids[first + 2], ids[first + 3]
    )  # fmt: skip
    for index in range(4, length):
        ids[count + index] = ids[first + index]
    return count + length
