"""Characters by their bytes: for steps that follow ByteLevel, and tokens that hold part of a character."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from equivalence.errors import InexpressibleError
from equivalence.model.alphabet import to_stand_ins
from equivalence.patterns import partition
from equivalence.patterns.groups import symbol_table
from equivalence.unicode.charset import CharSet

MAX_BYTE_GROUPS = 64

# The scalar values of each encoded length, and the bits that mark their first byte.
_LENGTHS = ((2, 0x80, 0x800), (3, 0x800, 0xD800), (3, 0xE000, 0x10000), (4, 0x10000, 0x110000))
_LEADS = {2: 0xC0, 3: 0xE0, 4: 0xF0}
_CONTINUATION = re.compile(rb"[\x80-\xbf]*")


class CharacterSlice(NamedTuple):
    """Bytes `first` to `stop` of a character that is `length` bytes long."""

    character: str
    first: int
    stop: int
    length: int


def groups_by_bytes(stand_in_sets: Sequence[CharSet]) -> list[CharSet]:
    """Sets that keep two characters apart unless `stand_in_sets` treat their bytes alike, one for one."""
    if not stand_in_sets:
        return []
    import numpy

    table = symbol_table(tuple(partition(stand_in_sets)))
    classes = to_stand_ins(bytes(range(256))).translate(table)
    sets = [CharSet.of(chr(byte) for byte in range(0x80) if classes[byte] == each) for each in set(classes)]
    of_byte = numpy.array([ord(each) for each in classes])
    for length, start, stop in _LENGTHS:
        encoded = numpy.arange(start, stop, dtype="<u4").tobytes().decode("utf-32-le").encode()
        keys = numpy.zeros(stop - start, numpy.int64)
        for column in numpy.frombuffer(encoded, numpy.uint8).reshape(-1, length).T:
            keys = keys * (of_byte.max() + 1) + of_byte[column]
        kinds = numpy.unique(keys)
        if len(kinds) > MAX_BYTE_GROUPS:
            raise InexpressibleError("a pattern after ByteLevel tells too many bytes of a character apart")
        for kind in kinds:
            edges = numpy.flatnonzero(numpy.diff(keys == kind, prepend=False, append=False)) + start
            sets.append(CharSet(tuple(edges.tolist())))
    return sets


def cut_edges(content: bytes) -> tuple[bytes, str, bytes] | None:
    """Divides bytes into the end of a character, whole characters, and the start of a character.

    Returns None if no UTF-8 text holds these bytes.
    """
    head = _CONTINUATION.match(content)
    assert head
    rest = content[head.end() :]
    try:
        return head[0], rest.decode(), b""
    except UnicodeDecodeError as error:
        tail = rest[error.start :]
        return (
            (head[0], rest[: error.start].decode(), tail)
            if error.reason == "unexpected end of data"
            else None
        )


def parts_holding(fragment: bytes, table: str, *, to_the_end: bool) -> tuple[CharacterSlice, ...]:
    """Where in a character `fragment` can lie: one example for each group, encoded length and offset."""
    parts: dict[tuple[str, int, int], CharacterSlice] = {}
    for length, start, stop in _LENGTHS:
        last = length - len(fragment)
        for first in range(last + 1):
            marker, width = (0x80, 6) if first else (_LEADS[length], 7 - length)
            if fragment[0] >> width != marker >> width or (to_the_end and first != last):
                continue
            value = fragment[0] - marker
            for byte in fragment[1:]:
                value, width = value << 6 | byte & 0x3F, width + 6
            for codes in _codes_with(value, width, 6 * (last - first), start, stop):
                symbols = table[codes.start : codes.stop : codes.step]
                for symbol in sorted(set(symbols)):
                    part = CharacterSlice(
                        chr(codes[symbols.index(symbol)]), first, first + len(fragment), length
                    )
                    parts.setdefault((symbol, length, first), part)
    return tuple(parts.values())


def _codes_with(value: int, width: int, shift: int, start: int, stop: int) -> Iterator[range]:
    """The numbers from `start` to `stop` that have `value` in the `width` bits above the lowest `shift`."""
    if not shift:
        yield range(start + (value - start) % (1 << width), stop, 1 << width)
        return
    for low in range(value << shift, stop, 1 << (width + shift)):
        if codes := range(max(low, start), min(low + (1 << shift), stop)):
            yield codes
