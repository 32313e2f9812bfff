"""The LLVM code for arrays in kernels, and for the primitives that `memory` declares.

With `NUMBA_BOUNDSCHECK=1`, every access is checked against the array's length.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import cgutils, config, types
from numba.core.typing.templates import AbstractTemplate, infer_global

from equivalence.fast.memory import (
    BLOCK,
    VECTOR,
    call,
    copy_block,
    least_at,
    lesser,
    prefetch,
    shifted,
    word_at,
    wrapped_product,
)

WORD, _INT32, _BYTE = ir.IntType(64), ir.IntType(32), ir.IntType(8)
# The compiled form of each function that `memory` declares.
PRIMITIVES: dict[Callable[..., Any], Any] = {}
_extending: Any = extending
_infer_global: Any = infer_global


class Memory(types.Type):
    """An array as a kernel sees it: an address and a length. An integer element is read as int64."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.element = types.int64 if isinstance(dtype, types.Integer | types.Boolean) else dtype
        super().__init__(f"Memory({dtype})")


class _MemoryModel(extending.models.StructModel):
    def __init__(self, manager: Any, kind: Memory) -> None:
        super().__init__(manager, kind, [("start", types.CPointer(kind.dtype)), ("length", types.int64)])


_extending.register_model(Memory)(_MemoryModel)


def _address(context: Any, builder: Any, kind: Memory, array: Any, index: Any, target: Any = None) -> Any:
    """The address of an element, as a pointer to `target` if one is given."""
    start, length = cgutils.unpack_tuple(builder, array)
    if config.BOUNDSCHECK:
        covered = context.get_abi_sizeof(target) // (kind.dtype.bitwidth // 8) if target else 1
        beyond = builder.icmp_signed(">", builder.add(index, WORD(covered)), length)
        with cgutils.if_unlikely(builder, builder.or_(beyond, cgutils.is_neg_int(builder, index))):
            context.call_conv.return_user_exc(builder, IndexError)
    address = builder.gep(start, [index])
    return builder.bitcast(address, target.as_pointer()) if target else address


def _operation(function: Any, signature_of: Callable[[Memory], Any], lower: Any) -> None:
    """Defines an operation whose first operand is an array."""

    class Template(AbstractTemplate):
        def generic(self, kinds: tuple[Any, ...], _named: Any) -> Any:
            return signature_of(kinds[0]) if isinstance(kinds[0], Memory) else None

    _infer_global(function)(Template)
    _extending.lower_builtin(function, Memory, types.VarArg(types.Any))(lower)


def _get(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    value = context.unpack_value(builder, kind.dtype, _address(context, builder, kind, *values))
    return context.cast(builder, value, kind.dtype, kind.element)


def _set(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    value = context.cast(builder, values[2], kind.element, kind.dtype)
    context.pack_value(builder, kind.dtype, value, _address(context, builder, kind, *values[:2]))
    return context.get_dummy_value()


_operation(operator.getitem, lambda kind: kind.element(kind, types.int64), _get)
_operation(operator.setitem, lambda kind: types.none(kind, types.int64, kind.element), _set)
_operation(len, types.int64, lambda _context, builder, _, values: builder.extract_value(values[0], 1))


def _primitive(declared: Callable[..., Any]) -> Callable[[Any], None]:
    """Decorates the typing function of a numba intrinsic, which takes the place of `declared`."""
    return lambda typer: PRIMITIVES.update({declared: extending.intrinsic(typer)})


def call_symbol(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Calls the function of this name, whose result is of type `result`."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@_primitive(word_at)
def _word_at(_typing: Any, data: Any, at: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, data, values[0], values[1], WORD), align=1)

    return types.int64(data, types.int64), lower


@_primitive(least_at)
def _least_at(_typing: Any, numbers: Any, at: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = ir.VectorType(_INT32, VECTOR)
        loaded = builder.load(_address(context, builder, numbers, values[0], values[1], vector), align=4)
        return builder.sext(
            call_symbol(builder, f"llvm.vector.reduce.smin.v{VECTOR}i32", _INT32, loaded), WORD
        )

    return types.int64(numbers, types.int64), lower


@_primitive(copy_block)
def _copy_block(_typing: Any, target: Any, to: Any, source: Any, at: Any, plus: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        wide, narrow = (ir.VectorType(context.get_data_type(kind.dtype), BLOCK) for kind in (target, source))
        block = builder.load(_address(context, builder, source, values[2], values[3], narrow), align=1)
        addend = builder.insert_element(wide(None), builder.trunc(values[4], wide.element), _INT32(0))
        addends = builder.shuffle_vector(addend, addend, ir.VectorType(_INT32, BLOCK)(None))
        block = builder.add(builder.zext(block, wide), addends)
        builder.store(block, _address(context, builder, target, values[0], values[1], wide), align=1)
        return context.get_dummy_value()

    return types.none(target, types.int64, source, types.int64, types.int64), lower


@_primitive(prefetch)
def _prefetch(_typing: Any, words: Any, at: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, words, *values), _BYTE.as_pointer())
        # To read, into every level of cache, as data.
        call_symbol(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(_INT32, (0, 3, 1)))
        return context.get_dummy_value()

    return types.none(words, types.int64), lower


@_primitive(shifted)
def _shifted(_typing: Any, word: Any, bits: Any) -> Any:
    return types.int64(types.int64, types.int64), lambda _context, builder, _, values: builder.lshr(*values)


@_primitive(wrapped_product)
def _wrapped_product(_typing: Any, one: Any, other: Any) -> Any:
    return types.int64(types.int64, types.int64), lambda _context, builder, _, values: builder.mul(*values)


@_primitive(lesser)
def _lesser(_typing: Any, one: Any, other: Any) -> Any:
    def lower(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return call_symbol(builder, "llvm.umin.i64", WORD, *values)

    return types.int64(types.int64, types.int64), lower


@_primitive(call)
def _call_step(_typing: Any, code: Any, bound: Any, count: Any) -> Any:
    def lower(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.call(
            builder.inttoptr(values[0], ir.FunctionType(WORD, [WORD, WORD]).as_pointer()), values[1:]
        )

    return types.int64(types.int64, types.int64, types.int64), lower
