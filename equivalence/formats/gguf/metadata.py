"""The metadata of a GGUF file: typed values by key, which come before all tensors.

Everything is little-endian. The header is `GGUF`, a uint32 version, and uint64 counts of tensors and of keys. Each
pair is a string, a uint32 type and a value. A string is a uint64 length and its bytes. An array is a uint32 type, a
uint64 count and the elements.
"""

import struct
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from equivalence.formats.source import MAX_FILE_BYTES, Source, quoted

MAGIC = b"GGUF"
# What the keys that describe the tokenizer start with.
TOKENIZER = "tokenizer.ggml."
NAME, ARCHITECTURE = "general.name", "general.architecture"

_MAX_KEYS = 1 << 16
_FIRST_READ_BYTES = 1 << 20
_LENGTH = struct.Struct("<Q")


class Type(IntEnum):
    """The type of a value."""

    UINT8, INT8, UINT16, INT16, UINT32, INT32, FLOAT32, BOOL, STRING, ARRAY, UINT64, INT64, FLOAT64 = range(
        13
    )


# The `struct` code of each type of number.
_CODES = {kind: code for kind, code in zip(Type, "BbHhIif?  Qqd", strict=True) if code != " "}


class Value(NamedTuple):
    """A number, a bool or the bytes of a string. For an array it is a list of those, and `type` is their type."""

    type: Type
    content: Any


class Metadata(NamedTuple):
    """The values that bear on the tokenizer, and the bytes of every pair as the file has them."""

    values: dict[str, Value]
    pairs: dict[str, bytes]

    @property
    def tokenizer_part(self) -> bytes:
        """The pairs that bear on the tokenizer. They are the same in every quantization of a model."""
        return b"".join(self.pairs[key] for key in sorted(self.values))

    def without_tensors(self) -> bytes:
        """A vocabulary-only file with this metadata. It no longer claims to be one of several shards."""
        return _file([pair for key, pair in self.pairs.items() if not key.startswith("split.")])


def read_metadata(source: Source) -> Metadata:
    """The metadata of a file of any size. Raises ModelError if it is damaged or over a limit."""
    with source.stream() as file:
        return parse(source, file.read)


def has_tensors(path: Path) -> bool:
    """Whether there is a GGUF at `path` whose header counts any tensors."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                header = file.read(16)
            return header.startswith(MAGIC) and any(header[8:])
    return False


def parse(source: Source, read: Callable[[int], bytes]) -> Metadata:
    """The metadata in the bytes that `read` gives. At most twice its size is asked for, or 1 MiB if that is more."""
    return _Parser(source, read).metadata()


def serialize(values: Mapping[str, Value]) -> bytes:
    """A GGUF file with these values and no tensors."""
    pairs = []
    for key, (kind, content) in values.items():
        if isinstance(content, list):
            body = struct.pack("<IIQ", Type.ARRAY, kind, len(content)) + _packed(kind, content)
        else:
            body = struct.pack("<I", kind) + _packed(kind, [content])
        pairs.append(_strings([key.encode()]) + body)
    return _file(pairs)


def _file(pairs: list[bytes]) -> bytes:
    content = MAGIC + struct.pack("<IQQ", 3, 0, len(pairs)) + b"".join(pairs)
    return content + bytes(-len(content) % 32)  # Tensors would start at the next multiple of 32.


def _packed(kind: Type, items: list[Any]) -> bytes:
    return _strings(items) if kind is Type.STRING else struct.pack(f"<{len(items)}{_CODES[kind]}", *items)


def _strings(items: Iterable[bytes]) -> bytes:
    return b"".join(_LENGTH.pack(len(item)) + item for item in items)


class _Parser:
    """Reads pairs from a buffer that grows only as far as they need."""

    def __init__(self, source: Source, read: Callable[[int], bytes]) -> None:
        self._source = source
        self._read = read
        self._buffer = b""
        self._offset = 0
        # What is being read, for messages.
        self._place = ""

    def metadata(self) -> Metadata:
        values, pairs = {}, dict[str, bytes]()
        for number in range(self._header()):
            start, self._place = self._offset, f"key {number + 1}"
            key = self._strings(1)[0].decode(errors="replace")
            self._place = quoted(key)
            if key in pairs:
                raise self._source.error("the key occurs twice", self._place)
            wanted = key.startswith(TOKENIZER) or key in (NAME, ARCHITECTURE)
            value = self._value(wanted=wanted)
            pairs[key] = self._buffer[start : self._offset]
            if wanted:
                values[key] = value
        return Metadata(values, pairs)

    def _header(self) -> int:
        """Checks the header, and returns the number of keys."""
        error = self._source.error
        if self._unpack("4s")[0] != MAGIC:
            raise error("it does not start with GGUF. An older GGML file must be converted again")
        version, _, count = self._unpack("IQQ")
        if version in (2 << 24, 3 << 24):
            raise error("it is big-endian, which is not read. Give the little-endian file")
        if version not in (2, 3):
            raise error(f"it is GGUF version {version}, and only 2 and 3 are read")
        if count > _MAX_KEYS:
            raise error(f"{count:,} keys are over the limit of {_MAX_KEYS:,}")
        return int(count)

    def _value(self, *, wanted: bool) -> Value:
        kind = self._type()
        if kind is not Type.ARRAY:
            return Value(kind, self._items(kind, 1)[0])
        kind, (count,) = self._type(), self._unpack("Q")
        if kind is Type.ARRAY:
            raise self._source.error("it is an array of arrays, which llama.cpp refuses too", self._place)
        if wanted or kind is Type.STRING:
            self._source.check_count(count, "elements", self._place)
            return Value(kind, self._items(kind, count))
        self._advance(count * struct.calcsize(_CODES[kind]))
        return Value(kind, None)

    def _type(self) -> Type:
        (number,) = self._unpack("I")
        if number >= len(Type):
            raise self._source.error(f"GGUF has no type {number}. Download or write it again", self._place)
        return Type(number)

    def _items(self, kind: Type, count: int) -> list[Any]:
        return self._strings(count) if kind is Type.STRING else list(self._unpack(f"{count}{_CODES[kind]}"))

    def _strings(self, count: int) -> list[bytes]:
        # A vocabulary has some 100,000 strings, so this loop calls no method unless the buffer runs out.
        strings, buffer, end, length_at = [], self._buffer, self._offset, _LENGTH.unpack_from
        for _ in range(count):
            start = end + 8
            if start > len(buffer):
                buffer = self._fill(start)
            end = start + length_at(buffer, end)[0]
            if end > len(buffer):
                buffer = self._fill(end)
            strings.append(buffer[start:end])
        self._offset = end
        return strings

    def _unpack(self, codes: str) -> tuple[Any, ...]:
        start = self._advance(struct.calcsize(f"<{codes}"))
        return struct.unpack_from(f"<{codes}", self._buffer, start)

    def _advance(self, size: int) -> int:
        """Moves past `size` bytes, and returns where they start."""
        self._offset += size
        self._fill(self._offset)
        return self._offset - size

    def _fill(self, end: int) -> bytes:
        """Makes the buffer at least `end` bytes long, and returns it."""
        if end > MAX_FILE_BYTES:
            cause = f"the metadata is over the limit of {MAX_FILE_BYTES >> 20} MiB, or it is damaged"
            raise self._source.error(cause, self._place)
        if end > (size := len(self._buffer)):
            self._buffer += self._read(min(max(end, 2 * size, _FIRST_READ_BYTES), MAX_FILE_BYTES) - size)
            if end > len(self._buffer):
                raise self._source.error("the file is cut short. Download or write it again", self._place)
        return self._buffer
