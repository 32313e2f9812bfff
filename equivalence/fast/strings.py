"""Hash tables whose keys are stretches of a buffer.

A slot is four words: the key's first 16 bytes, its place in the buffer, and a value. So nearly every piece is
compared in full within the slot's own cache line. The rest of a longer key is compared in the buffer. Keys are
always compared in full, so a collision of hashes cannot give a wrong id.
"""

from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper, kernel
from equivalence.fast.memory import (
    FACTOR,
    OTHER_FACTOR,
    aligned_zeros,
    lesser,
    scatter,
    word_at,
    wrapped_product,
)
from equivalence.fast.pieces import PackedPieces

SLOT = 4
_HEAD, _TAIL, PLACE, VALUE = range(SLOT)
_LOW = 2**32 - 1
# For a key of each length up to 16, the part of each of its two words that belongs to it.
_HEAD_MASKS, _TAIL_MASKS = np.array([divmod(256**n - 1, 2**64)[::-1] for n in range(17)], np.uint64).T.astype(
    np.int64, order="C"
)


class Key(NamedTuple):
    """A stretch of a buffer, with its first two words and its hash."""

    head: int
    tail: int
    start: int
    length: int
    hash: int


class Strings(NamedTuple):
    """A table of `2 ** bits` slots, whose keys lie in `data`."""

    slots: Array
    bits: int
    data: Array


def empty_slots(bits: int) -> Array:
    """`2 ** bits` empty slots, aligned so that no slot lies across two cache lines."""
    return aligned_zeros(8 * SLOT << bits).view(np.int64)


def strings_in(slots: Array, data: Array) -> Strings:
    """Rebuilds a table from its stored slots and buffer."""
    return Strings(slots, (len(slots) // SLOT).bit_length() - 1, data)


def tally(pieces: PackedPieces, values: Array | None = None) -> Strings:
    """A table of the distinct pieces, each with the sum of its `values`, or else with its count."""
    count = len(pieces.spans) // 2
    bits = (count * 3 // 2 + 2).bit_length() if values is not None else min(count.bit_length() + 1, 17)
    table = Strings(empty_slots(bits), bits, pieces.data)
    while not _tally(count, table, pieces.spans, np.empty(0, np.int64) if values is None else values):
        table = Strings(empty_slots(table.bits + 2), table.bits + 2, pieces.data)
    return table


def contents(table: Strings) -> tuple[Array, Array]:
    """The spans of the keys, and their values."""
    slots = table.slots.reshape(-1, SLOT)
    slots = slots[slots[:, PLACE] != 0]
    starts = slots[:, PLACE] >> 32
    return np.column_stack([starts, starts + (slots[:, PLACE] & _LOW)]).ravel(), slots[:, VALUE]


@helper
def short_key(data: Array, start: int, stop: int) -> Key:
    """The key of `data[start:stop]` if that has 1 to 16 bytes. For any other span or a marker, some other key."""
    length = stop - start
    short = lesser(length, 16)
    head, tail = word_at(data, start) & _HEAD_MASKS[short], word_at(data, start + 8) & _TAIL_MASKS[short]
    return Key(head, tail, start, length, head ^ wrapped_product(tail ^ length, OTHER_FACTOR))


@helper
def key_of(data: Array, start: int, stop: int) -> Key:
    """The key of `data[start:stop]`."""
    head, tail, _, length, mixed = short_key(data, start, stop)
    at = start + 16
    while at < stop:
        mixed, at = (
            wrapped_product(mixed ^ mixed >> 29, OTHER_FACTOR) ^ word_at(data, lesser(at, stop - 8)),
            at + 8,
        )
    return Key(head, tail, start, length, mixed)


@helper
def home(table: Strings, key: Key) -> int:
    """The first slot to try for a key."""
    return SLOT * scatter(key.hash, FACTOR, table.bits)


@helper
def misses(table: Strings, slot: int, key: Key) -> int:
    """Zero if the slot's key has the length and the first 16 bytes of this one."""
    slots = table.slots
    return int(
        slots[slot + _HEAD] ^ key.head
        | slots[slot + _TAIL] ^ key.tail
        | slots[slot + PLACE] & _LOW ^ key.length
    )


@helper
def holds(table: Strings, slot: int, data: Array, key: Key) -> bool:
    """Whether the slot holds this key, whose bytes lie in `data`."""
    if misses(table, slot, key):
        return False
    offset = 16
    while offset < key.length:
        at, offset = lesser(offset, key.length - 8), offset + 8
        if word_at(table.data, (table.slots[slot + PLACE] >> 32) + at) != word_at(data, key.start + at):
            return False
    return True


@helper
def put(table: Strings, slot: int, key: Key, start: int, value: int) -> None:
    """Writes a key and its value into a slot. `start` is where the key's bytes lie in the table's buffer."""
    slots = table.slots
    slots[slot + _HEAD], slots[slot + _TAIL] = key.head, key.tail
    slots[slot + PLACE], slots[slot + VALUE] = start << 32 | key.length, value


@helper
def find(table: Strings, data: Array, key: Key) -> int:
    """The slot that holds the key, or else the empty one where it belongs, whose place is 0."""
    slot = home(table, key)
    while table.slots[slot + PLACE] and not holds(table, slot, data, key):
        slot = (slot + SLOT) & (SLOT << table.bits) - 1
    return slot


@kernel
def _tally(count: int, table: Strings, spans: Array, values: Array) -> int:
    """Adds each span's value, or 1, to its slot. Returns 0 if the table is too small."""
    room = (3 << table.bits) >> 2
    for piece in range(count):
        key = key_of(table.data, spans[2 * piece], spans[2 * piece + 1])
        slot = find(table, table.data, key)
        if not table.slots[slot + PLACE]:
            if not room:
                return 0
            put(table, slot, key, key.start, 0)
            room -= 1
        table.slots[slot + VALUE] += values[piece] if len(values) else 1
    return 1
