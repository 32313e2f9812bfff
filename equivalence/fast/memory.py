"""Low-level operations for kernels. Those without a body are primitives, whose code is in `lowering`."""

import mmap
import sys
from contextlib import suppress

import numpy as np

from equivalence.fast.jit import Array, helper

# The numbers of elements that `least_at`, `bytes_between` and `copy_block` take.
VECTOR = 64
WINDOW = 32
BLOCK = 16
# Every buffer ends in this many spare elements, so that a window or a block can be read or written anywhere in it.
SPARE = WINDOW + BLOCK
PADDING = bytes(SPARE)
LINE_BYTES = 64
LINE_WORDS = LINE_BYTES // 8
_HUGE_PAGE_BYTES = 2 << 20
# Linux refuses one mapping that is larger than the machine's memory, unless it has the flag MAP_NORESERVE.
_PRIVATE = {"flags": mmap.MAP_PRIVATE | 0x4000} if sys.platform == "linux" else {"access": mmap.ACCESS_COPY}


def reserved(count: int, dtype: type, *, small_pages: int = 4 * _HUGE_PAGE_BYTES) -> Array:
    """An array of zeros with room for the worst case. It takes memory only as far as it is written.

    After its first `small_pages` bytes, Linux is asked for huge pages. They are usually quicker, but in a virtual
    machine the first use of one can take milliseconds, which only a long text makes up for.
    """
    size = max(count, 1) * np.dtype(dtype).itemsize
    if size < small_pages + _HUGE_PAGE_BYTES // 4 or sys.platform != "linux":
        return np.frombuffer(mmap.mmap(-1, size, **_PRIVATE), dtype)
    block = mmap.mmap(-1, size + 2 * _HUGE_PAGE_BYTES, **_PRIVATE)
    skip = -(np.frombuffer(block, np.uint8).ctypes.data + small_pages) % _HUGE_PAGE_BYTES
    with suppress(OSError, AttributeError):  # The system, or this build of Python, has no huge pages.
        block.madvise(mmap.MADV_HUGEPAGE, skip + small_pages)
    return np.frombuffer(block, dtype, max(count, 1), skip)


def table_of_zeros(count: int, dtype: type) -> Array:
    """An array that is read at random. With small pages, most reads would miss the cache of page addresses too."""
    return reserved(count, dtype, small_pages=0)


def word_at(data: Array, at: int) -> int:
    """The eight bytes from `data[at]` on, as one little-endian word."""
    raise NotImplementedError


def least_at(numbers: Array, at: int) -> int:
    """The least of the VECTOR int32s from `numbers[at]` on."""
    raise NotImplementedError


def bytes_between(data: Array, at: int, low: int, high: int) -> int:
    """A bit for each of the WINDOW bytes from `data[at]` on, which is set if `low <= byte <= high`."""
    raise NotImplementedError


def words_equal(words: Array, at: int, word: int, mask: int) -> int:
    """A bit for each of the LINE_WORDS words from `words[at]` on, which is set if `each & mask == word`."""
    raise NotImplementedError


def lowest_bit(word: int) -> int:
    """The position of the lowest bit that is set, or 64."""
    raise NotImplementedError


def copy_block(target: Array, to: int, source: Array, at: int, plus: int) -> None:
    """Copies BLOCK elements, adding `plus` to each. The target's elements may be wider than the source's."""
    raise NotImplementedError


def prefetch(words: Array, at: int) -> None:
    """Starts to bring `words[at]` into the cache, and does not wait for it."""
    raise NotImplementedError


def shifted(word: int, bits: int) -> int:
    """The word shifted to the right, with zeros coming in."""
    raise NotImplementedError


def wrapped_product(one: int, other: int) -> int:
    """The low 64 bits of a product. With `*` the compiler assumes that there is no overflow, and may drop code."""
    raise NotImplementedError


def lesser(one: int, other: int) -> int:
    """The lesser of two words, where a negative one counts as large. It compiles far more quickly than `min`."""
    raise NotImplementedError


def as_float32(number: float) -> float:
    """The nearest number that 32 bits can hold."""
    raise NotImplementedError


def call(code: int, *words: int) -> int:
    """Calls the C function at the address `code`. Its arguments and its result must each be one word."""
    raise NotImplementedError


def word_at_address(address: int) -> int:
    """The word at an address that a C function returned."""
    raise NotImplementedError


@helper
def copy(target: Array, to: int, source: Array, start: int, stop: int) -> int:
    """Copies `source[start:stop]` to `target[to:]`, and returns where it ends there.

    Whole blocks are copied, so up to BLOCK elements after that are overwritten. For most lengths this leaves no
    branch for the processor to mispredict.
    """
    end = to + stop - start
    while True:
        copy_block(target, to, source, start, 0)
        to, start = to + BLOCK, start + BLOCK
        if start >= stop:
            return end


@helper
def character_at(data: Array, at: int) -> tuple[int, int]:
    """The code point of the UTF-8 character at `data[at]`, and its length in bytes."""
    first = data[at]
    if first < 0x80:
        return first, 1
    second = data[at + 1] & 0x3F
    if first < 0xE0:
        return (first & 0x1F) << 6 | second, 2
    third = data[at + 2] & 0x3F
    if first < 0xF0:
        return (first & 0xF) << 12 | second << 6 | third, 3
    return (first & 7) << 18 | second << 12 | third << 6 | data[at + 3] & 0x3F, 4


@helper
def width_at(data: Array, at: int) -> int:
    """The length in bytes of the UTF-8 character at `data[at]`."""
    # A hexadecimal digit for each value of the first byte's upper half.
    return int(0x4322111111111111 >> 4 * (data[at] >> 4) & 7)


@helper
def character_before(data: Array, at: int) -> tuple[int, int]:
    """The code point of the UTF-8 character that ends at `at`, and its length in bytes."""
    at -= 1
    while data[at] & 0xC0 == 0x80:
        at -= 1
    return character_at(data, at)


@helper
def put_character(data: Array, at: int, code_point: int) -> int:
    """Writes a character as UTF-8, and returns where it ends."""
    if code_point < 0x80:
        data[at] = code_point
        return at + 1
    width = 2 + (code_point >= 0x800) + (code_point >= 0x10000)
    for index in range(1, width):
        data[at + index] = 0x80 | code_point >> 6 * (width - 1 - index) & 0x3F
    data[at] = 0xF00 >> width | code_point >> 6 * (width - 1)
    return at + width


@helper
def scatter(key: int, factor: int, bits: int) -> int:
    """A hash of `bits` bits: the top of a product that wraps around."""
    return shifted(wrapped_product(key, factor), 64 - bits)


# Odd, with evenly mixed bits.
FACTOR = 0x5851F42D4C957F2D
OTHER_FACTOR = 0x2545F4914F6CDD1D
# The bits of a word that are clear if its eight bytes are ASCII.
NOT_ASCII = ~0x7F7F7F7F7F7F7F7F
