"""Turns pieces into ids in four passes, merging as little as possible.

1. Look each piece up. Most are one token. Cut the others into parts, where no merge can cross.
2. Find the parts that repeat an earlier one.
3. Merge the rest.
4. Gather the ids in order.

The tables are larger than the cache, so each pass prefetches the memory for later pieces. Nothing
is remembered from one call to the next: threads share only tables that never change.
"""

from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, kernel
from equivalence.fast.memory import int64, prefetch, raw
from equivalence.fast.merging import Merged, Rules, merge_each
from equivalence.fast.pieces import PackedPieces
from equivalence.fast.seams import CrossingFilter, part_end
from equivalence.fast.strings import PLACE, VALUE, Strings, empty_slots, find, holds, home, key_of, put

_AHEAD = 16
# 2 MiB.
_MAX_CACHE_BITS = 16
_PART = -1


class MergeTables(NamedTuple):
    """Everything that `merge_pieces` needs to know of a vocabulary."""

    rules: Rules
    # The pieces that are one token.
    tokens: Strings
    has_seams: bool
    seams: CrossingFilter


class _Items(NamedTuple):
    # Each is an id, or stands for the next part.
    items: Array
    # Where the items of each text start.
    offsets: Array
    parts: Array


def merge_pieces(merger: MergeTables, pieces: PackedPieces) -> tuple[Array, Array]:
    """The ids of all texts end to end, and where each text's ids start."""
    data, size = pieces.data, len(pieces.data)
    found = _Items(np.empty(size, np.int32), np.empty_like(pieces.firsts), np.empty(2 * size, np.int32))
    parts = _look_up(merger.tokens, merger.has_seams, merger.seams, pieces, found)
    if not parts:
        return found.items[: found.offsets[-1]].astype(np.uint32), found.offsets
    bits = min(parts.bit_length(), _MAX_CACHE_BITS)
    numbers = np.empty(parts, np.int32)
    distinct = _number(Strings(empty_slots(bits), bits, data), found.parts, numbers)
    merged = merge_each(merger.rules, data, found.parts[: 2 * distinct])
    ids = np.empty(size * merger.rules.alphabet.symbols_per_byte, np.uint32)
    _gather(found, numbers, merged, ids)
    ids.resize(found.offsets[-1], refcheck=False)
    return ids, found.offsets


@kernel
def _look_up(
    table: Strings, has_seams: bool, filters: CrossingFilter, given: PackedPieces, result: _Items
) -> int:
    """Pass 1: writes the id of each piece that is one token, and the parts of the others. Returns the number of
    parts.
    """
    tokens, seams, (data, spans, firsts), found = raw(table), raw(filters), raw(given), raw(result)
    texts, last = len(given.firsts) - 1, len(given.spans) // 2 - 1
    items = parts = 0
    for text in range(texts):
        found.offsets[text] = items
        for piece in range(firsts[text], firsts[text + 1]):
            ahead = min(piece + _AHEAD, last)
            prefetch(tokens.slots, home(tokens, key_of(data, spans[2 * ahead], spans[2 * ahead + 1])))
            start, stop = int64(spans[2 * piece]), spans[2 * piece + 1]
            slot = find(tokens, data, key_of(data, start, stop))
            if tokens.slots[slot + PLACE]:
                found.items[items], items = tokens.slots[slot + VALUE], items + 1
                continue
            while start < stop:
                end = part_end(seams, data, start, stop) if has_seams else stop
                found.items[items], found.parts[2 * parts], found.parts[2 * parts + 1] = _PART, start, end
                start, items, parts = end, items + 1, parts + 1
    found.offsets[texts] = items
    return parts


@kernel
def _number(table: Strings, parts: Array, numbers: Array) -> int:
    """Moves the distinct parts to the front, gives each part its number there, and returns how many they are.

    A new part replaces what is in its slot. So the cache is bounded, and a part may be merged more than once.
    """
    cache, spans, distinct = raw(table), raw(parts), 0
    for part in range(len(numbers)):
        ahead = min(part + _AHEAD, len(numbers) - 1)
        prefetch(cache.slots, home(cache, key_of(cache.data, spans[2 * ahead], spans[2 * ahead + 1])))
        start, stop = spans[2 * part], spans[2 * part + 1]
        key = key_of(cache.data, start, stop)
        slot = home(cache, key)
        if not holds(cache, slot, cache.data, key):
            put(cache, slot, key, distinct)
            spans[2 * distinct], spans[2 * distinct + 1], distinct = start, stop, distinct + 1
        numbers[part] = cache.slots[slot + VALUE]
    return distinct


@kernel
def _gather(given: _Items, numbered: Array, results: Merged, out: Array) -> None:
    """Pass 4: writes the ids in order, and changes each text's offset from a count of items to a count of ids."""
    (items, offsets, _), numbers, merged, ids = raw(given), raw(numbered), raw(results), raw(out)
    item = part = count = 0
    for text in range(1, len(given.offsets)):
        while item < offsets[text]:
            if items[item] != _PART:
                ids[count], count = items[item], count + 1
            else:
                start, length = merged.starts[numbers[part]], merged.counts[numbers[part]]
                # Four ids are copied whatever the length, which avoids a branch that the processor would
                # mispredict.
                for index in range(4):
                    ids[count + index] = merged.ids[start + index]
                for index in range(4, length):
                    ids[count + index] = merged.ids[start + index]
                part, count = part + 1, count + length
            item += 1
        offsets[text] = count
