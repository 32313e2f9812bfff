"""Plain memory access for kernels.

With `NUMBA_BOUNDSCHECK=1`, `raw` hands back the arrays themselves, so that every index is checked.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import extending

from equivalence.fast.jit import Array, helper

# Every buffer of text ends in this many spare bytes, so that two words can be read from anywhere in it.
PADDING = bytes(16)
VECTOR = 64

Arrays = TypeVar("Arrays")
_numba: Any = numba
intrinsic: Callable[[Any], Any] = extending.intrinsic
# In a kernel `int` leaves a narrow integer narrow.
int64 = cast(Callable[[Any], int], np.int64)


def _as_pointers(kind: Any) -> Any:
    if isinstance(kind, _numba.types.Array) and not _numba.config.BOUNDSCHECK:
        return _numba.types.CPointer(kind.dtype)
    if isinstance(kind, _numba.types.BaseNamedTuple):
        return _numba.types.BaseTuple.from_types([*map(_as_pointers, kind)], kind.instance_class)
    return kind


@intrinsic
def _raw(_typing: Any, arrays: Any) -> Any:
    def lower(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if _as_pointers(kind) == kind:
            return value
        if isinstance(kind, _numba.types.Array):
            return context.make_array(kind)(context, builder, value).data
        fields = [
            lower(context, builder, *field) for field in zip(kind, _unpack(builder, value), strict=True)
        ]
        return context.make_tuple(builder, _as_pointers(kind), fields)

    return _as_pointers(arrays)(arrays), lambda context, builder, _, values: lower(
        context, builder, arrays, values[0]
    )


def _address(context: Any, builder: Any, signature: Any, values: Any, target: Any) -> Any:
    """Of the element that the first two arguments name, as a pointer to `target`."""
    kind, start = signature.args[0], values[0]
    if isinstance(kind, _numba.types.Array):
        start = context.make_array(kind)(context, builder, start).data
    return builder.bitcast(builder.gep(start, [values[1]]), target.as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(_numba.core.cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def _word_at(_typing: Any, data: Any, at: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, ir.IntType(64)), align=1)

    return _numba.int64(data, _numba.int64), lower


@intrinsic
def _least_at(_typing: Any, numbers: Any, at: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, ir.VectorType(ir.IntType(32), VECTOR))
        name = f"llvm.vector.reduce.smin.v{VECTOR}i32"
        return _call(builder, name, ir.IntType(32), builder.load(address, align=4))

    return _numba.int32(numbers, _numba.int64), lower


@intrinsic
def _prefetch(_typing: Any, words: Any, at: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, ir.IntType(8))
        # To read, into every level of cache, as data.
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(ir.IntType(32), (0, 3, 1)))
        return context.get_dummy_value()

    return _numba.void(words, _numba.int64), lower


_unpack = _numba.core.cgutils.unpack_tuple

# An array, or a named tuple of them, as bare pointers: numba tests every array index for being negative.
raw: Callable[[Arrays], Arrays] = _raw
# The eight bytes from `data[at]` on, as one little-endian word.
word_at: Callable[[Array, int], int] = _word_at
# The least of the VECTOR int32s from `numbers[at]` on.
least_at: Callable[[Array, int], int] = _least_at
# Starts to bring `words[at]` into the cache, and does not wait for it.
prefetch: Callable[[Array, int], None] = _prefetch


@helper
def character_at(data: Array, at: int) -> tuple[int, int]:
    """The code point of the UTF-8 character at `data[at]`, and its length in bytes."""
    first = int64(data[at])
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
def scatter(key: int, factor: int, bits: int) -> int:
    """A hash of `bits` bits: the top of a product that wraps around."""
    return int64(np.uint64(key) * np.uint64(factor) >> np.uint64(64 - bits))


# Odd, with evenly mixed bits.
FACTOR = 0x5851F42D4C957F2D
OTHER_FACTOR = 0x2545F4914F6CDD1D
