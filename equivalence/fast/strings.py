"""Hash tables from stretches of a buffer to numbers.

A slot is two words, its *head* and its *tail*. Most keys are short, and lie in the slot itself:

    key               head                                tail, from the highest bit
    up to 12 bytes    the first 8 bytes                   4 more bytes, the length, a flag, the value
    longer            its place in the buffer, length     32 bits of hash, `_LONG`, a flag, the value

The flag says that some key found this slot taken and went on to the next. Keys are always compared in full, so a
collision of hashes cannot give a wrong id.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper, kernel
from equivalence.fast.memory import (
    FACTOR,
    OTHER_FACTOR,
    lesser,
    prefetch,
    scatter,
    table_of_zeros,
    word_at,
    wrapped_product,
)
from equivalence.fast.pieces import PackedPieces, Stream, unpack
from equivalence.fast.pipeline import span_of

SLOT = 2
SHORT = 12
# Every value is less than this.
VALUES = 1 << 27
NOT_FOUND = -1
_PASSED, _LENGTH_SHIFT = VALUES, 28
# These stand in the place of a length. No slot has the second.
_LONG, _NO_KEY = 14 << _LENGTH_SHIFT, 15 << _LENGTH_SHIFT
_LOW = 2**32 - 1
# For each length up to SHORT + 1, a row: the key's bits in its first word, those in the word from its fifth byte, and
# the length as a tail has it.
_BY_LENGTH = (
    np.array(
        [
            (
                (256**n - 1) % 2**64,
                (256**n - 1 >> 64 << 32) % 2**64,
                n << _LENGTH_SHIFT if 0 < n <= SHORT else _NO_KEY,
                0,
            )
            for n in range(SHORT + 2)
        ],
        np.uint64,
    )
    .view(np.int64)
    .ravel()
)
# The most items that `probe` takes.
PROBED = 256


class Key(NamedTuple):
    """A stretch of a buffer, and the two words by which it is found. A long key's head is just its length."""

    head: int
    tail: int
    start: int
    length: int


class Strings(NamedTuple):
    """A table of `2 ** bits` slots, whose long keys lie in `data`."""

    slots: Array
    bits: int
    data: Array


class Probe(NamedTuple):
    """The working memory of `probe`."""

    # For each item: its head, its tail and its first slot.
    keys: Array
    # The items that were not found.
    unfound: Array


def empty_probe() -> Probe:
    """The working memory for one thread."""
    return Probe(np.empty(3 * PROBED, np.int64), np.empty(PROBED, np.int32))


def empty_strings(bits: int, data: Array) -> Strings:
    """A table of `2 ** bits` empty slots."""
    return Strings(table_of_zeros(SLOT << bits, np.int64), bits, data)


def strings_in(slots: Array, data: Array) -> Strings:
    """Rebuilds a table from its stored slots and buffer."""
    return Strings(slots, (len(slots) // SLOT).bit_length() - 1, data)


def strings_of(pieces: PackedPieces, values: Array) -> Strings:
    """The table of distinct pieces, none empty, and their values. Earlier pieces are quicker to find."""
    return _filled(
        pieces.data, pieces.spans, values.astype(np.int32), (len(values) * 3 // 2 + 2).bit_length()
    )


def tally(pieces: PackedPieces) -> Iterator[dict[bytes, int]]:
    """Counts the pieces. Yields the counts in each run of VALUES pieces."""
    for first in range(0, len(pieces.spans), 2 * VALUES):
        spans = pieces.spans[first : first + 2 * VALUES]
        firsts = np.arange(len(spans) // 2, dtype=np.int32)
        _filled(pieces.data, spans, firsts, min(len(firsts).bit_length() + 1, 17))
        counts = np.bincount(firsts)
        distinct = np.flatnonzero(counts)
        texts = unpack(pieces.data, spans.reshape(-1, 2)[distinct].ravel())
        yield dict(zip(texts, counts[distinct].tolist(), strict=True))


def _filled(data: Array, spans: Array, values: Array, bits: int) -> Strings:
    """The table of the spans, with at least `2 ** bits` slots. A repeated span's value becomes that of its first."""
    while not _fill(len(values), table := empty_strings(bits, data), spans, values):
        bits += 2
    return table


@kernel
def _fill(count: int, table: Strings, spans: Array, values: Array) -> int:
    """Puts each span in the table, or if it is there already reads its value. Returns 0 if the table is too small."""
    room = (3 << table.bits) >> 2
    for piece in range(count):
        key = key_of(table.data, spans[2 * piece], spans[2 * piece + 1])
        value = find(table, table.data, key)
        if value != NOT_FOUND:
            values[piece] = value
        elif room:
            slot, room = home(table, key), room - 1
            while is_taken(table, slot):
                table.slots[slot + 1] |= _PASSED
                slot = _following(table, slot)
            put(table, slot, key, key.start, values[piece])
        else:
            return 0
    return 1


@helper
def _short_key(data: Array, start: int, stop: int) -> Key:
    """The key of `data[start:stop]` if that has 1 to SHORT bytes. For any other span or a marker, one of no slot."""
    row = 4 * lesser(stop - start, SHORT + 1)
    tail = word_at(data, start + 4) & _BY_LENGTH[row + 1] | _BY_LENGTH[row + 2]
    return Key(word_at(data, start) & _BY_LENGTH[row], tail, start, stop - start)


@helper
def key_of(data: Array, start: int, stop: int) -> Key:
    """The key of `data[start:stop]`."""
    if stop - start <= SHORT:
        return _short_key(data, start, stop)
    mixed, at = word_at(data, stop - 8), start
    while at < stop - 8:
        mixed, at = wrapped_product(mixed ^ mixed >> 29, OTHER_FACTOR) ^ word_at(data, at), at + 8
    return Key(
        stop - start, wrapped_product(mixed ^ mixed >> 29, FACTOR) & ~_LOW | _LONG, start, stop - start
    )


@helper
def home(table: Strings, key: Key) -> int:
    """The first slot to try for a key."""
    return SLOT * scatter(
        key.head ^ wrapped_product(key.tail >> _LENGTH_SHIFT, OTHER_FACTOR), FACTOR, table.bits
    )


@helper
def _following(table: Strings, slot: int) -> int:
    return (slot + SLOT) & len(table.slots) - 1


@helper
def is_taken(table: Strings, slot: int) -> bool:
    """Whether the slot holds a key."""
    return bool(table.slots[slot + 1] != 0)


@helper
def value_in(table: Strings, slot: int, data: Array, key: Key) -> int:
    """The slot's value if it holds this key, whose bytes lie in `data`; or else NOT_FOUND."""
    head, tail = table.slots[slot], table.slots[slot + 1] ^ key.tail
    if tail >> _LENGTH_SHIFT or (head if key.length <= SHORT else head & _LOW) != key.head:
        return NOT_FOUND
    offset = 0 if key.length > SHORT else key.length
    while offset < key.length:
        at, offset = lesser(offset, key.length - 8), offset + 8
        if word_at(table.data, (head >> 32) + at) != word_at(data, key.start + at):
            return NOT_FOUND
    return int(tail & VALUES - 1)


@helper
def put(table: Strings, slot: int, key: Key, start: int, value: int) -> None:
    """Writes a key and its value into a slot. `start` is where a long key's bytes lie in the table's buffer."""
    table.slots[slot] = key.head if key.length <= SHORT else start << 32 | key.length
    table.slots[slot + 1] = key.tail | value


@helper
def find(table: Strings, data: Array, key: Key) -> int:
    """The value of a key, or NOT_FOUND."""
    slot = home(table, key)
    while True:
        value = value_in(table, slot, data, key)
        if value != NOT_FOUND or not table.slots[slot + 1] & _PASSED:
            return value
        slot = _following(table, slot)


@helper
def probe(table: Strings, stream: Stream, first: int, last: int, values: Array, work: Probe) -> int:
    """Writes the value of each item from `first` to `last` that is a short key in its first slot.

    Lists the others in `work.unfound`, and returns how many they are. A table is larger than the processor's cache, so
    all the slots are asked for before any is read. No branch depends on the text.
    """
    keys, unfound = work.keys, 0
    for index in range(last - first):
        start, stop = span_of(stream, first + index)
        key = _short_key(stream.data, start, stop)
        slot = home(table, key)
        keys[3 * index], keys[3 * index + 1], keys[3 * index + 2] = key.head, key.tail, slot
        prefetch(table.slots, slot)
    for index in range(last - first):
        slot = keys[3 * index + 2]
        head, tail = table.slots[slot] ^ keys[3 * index], table.slots[slot + 1] ^ keys[3 * index + 1]
        values[first + index], work.unfound[unfound] = tail & VALUES - 1, first + index
        unfound += (head | tail >> _LENGTH_SHIFT) != 0
    return unfound


@helper
def prefetch_unfound(table: Strings, other: Strings, stream: Stream, count: int, work: Probe) -> None:
    """Works out the whole key of each item that `probe` did not find, and asks for its slot in two tables."""
    for index in range(count):
        start, stop = span_of(stream, work.unfound[index])
        key = key_of(stream.data, start, stop)
        work.keys[2 * index], work.keys[2 * index + 1] = key.head, key.tail
        prefetch(table.slots, home(table, key))
        prefetch(other.slots, home(other, key))


@helper
def unfound_item(stream: Stream, index: int, work: Probe) -> tuple[int, Key]:
    """An item that `prefetch_unfound` has seen, and its key. A marker's length is negative."""
    item = work.unfound[index]
    start, stop = span_of(stream, item)
    return item, Key(work.keys[2 * index], work.keys[2 * index + 1], start, stop - start)
