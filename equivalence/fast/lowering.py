"""The LLVM code for arrays in kernels, and for the primitives that `memory` declares.

With `NUMBA_BOUNDSCHECK=1`, every access is checked against the array's length.
"""

import operator
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import cgutils, config, imputils, types
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global

from equivalence.fast.memory import (
    BLOCK,
    LINE_BYTES,
    LINE_WORDS,
    VECTOR,
    WINDOW,
    as_float32,
    bytes_between,
    call,
    copy_block,
    least_at,
    lesser,
    lowest_bit,
    prefetch,
    shifted,
    word_at,
    word_at_address,
    words_equal,
    wrapped_product,
)

WORD, _INT32, _BYTE = ir.IntType(64), ir.IntType(32), ir.IntType(8)
# For each primitive, its key in the registry and the type of its result.
PRIMITIVES: dict[Callable[..., Any], tuple[Any, Any]] = {}
REGISTRY: Any = imputils.Registry()
_WORDS = WORD.as_pointer()
_numba: Any = numba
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


@REGISTRY.lower_constant(Memory)
def _constant_array(context: Any, builder: Any, kind: Memory, array: Any) -> Any:
    content = cgutils.global_constant(builder, "constant", cgutils.make_bytearray(array.tobytes()))
    content.align = LINE_BYTES
    start = builder.bitcast(content, context.get_data_type(kind.dtype).as_pointer())
    return cgutils.pack_struct(builder, [start, WORD(len(array))])


class Bound(types.Type):
    """A named tuple among a kernel's arguments: the address of its words. A field is read where it is used.

    Passing the fields themselves from helper to helper would take several times as much code.
    """

    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        super().__init__(f"{name}({', '.join(f'{field}: {kind}' for field, kind in fields.items())})")


_extending.register_model(Bound)(lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _WORDS))


@infer_getattr
class _Field(AttributeTemplate):
    key = Bound

    def generic_resolve(self, kind: Bound, name: str) -> Any:
        return kind.fields.get(name)


@REGISTRY.lower_getattr_generic(Bound)
def _field(context: Any, builder: Any, kind: Bound, words: Any, name: str) -> Any:
    earlier = [*kind.fields.values()][: [*kind.fields].index(name)]
    start = builder.gep(words, [WORD(sum(map(_size, earlier)))])
    return read_bound(context, builder, [kind.fields[name]], start)[0]


def type_of(value: Any) -> Any:
    """The type that a kernel sees for an argument."""
    if isinstance(value, np.ndarray):
        if value.dtype.names:
            import_module("numba.np.arrayobj")  # It has the code for the fields of records.
        return Memory(_numba.from_dtype(value.dtype))
    if hasattr(value, "_fields"):
        return Bound(type(value).__name__, dict(zip(value._fields, map(type_of, value), strict=True)))
    return types.Tuple([*map(type_of, value)]) if isinstance(value, tuple) else types.int64


def read_bound(context: Any, builder: Any, kinds: Any, words: Any) -> list[Any]:
    """The arguments of these types, from the words that `jit` wrote for them."""

    def word(index: int) -> Any:
        loaded = builder.load(builder.gep(words, [WORD(index)]))
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
        return loaded

    values = []
    for kind in kinds:
        if isinstance(kind, Bound):
            values.append(words)
        elif isinstance(kind, Memory):
            start = builder.inttoptr(word(0), context.get_data_type(kind.dtype).as_pointer())
            values.append(cgutils.pack_struct(builder, [start, word(1)]))
        elif isinstance(kind, types.BaseTuple):
            values.append(context.make_tuple(builder, kind, read_bound(context, builder, kind, words)))
        else:
            values.append(word(0))
        words = builder.gep(words, [WORD(_size(kind))])
    return values


def _size(kind: Any) -> int:
    """The number of words that an argument takes."""
    if isinstance(kind, Memory):
        return 2
    fields = kind.fields.values() if isinstance(kind, Bound) else getattr(kind, "types", None)
    return 1 if fields is None else sum(map(_size, fields))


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
    REGISTRY.lower(function, Memory, types.VarArg(types.Any))(lower)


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


def _primitive(declared: Callable[..., Any], result: Any = types.int64) -> Callable[[Any], None]:
    """Decorates the function that writes the code of `declared`, from the types and the values of its arguments."""

    def register(lower: Any) -> None:
        def call_site(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = lower(context, builder, signature.args, values)
            return context.get_dummy_value() if value is None else value

        # Under `declared` itself, numba might have code of its own.
        PRIMITIVES[declared] = call_site, result
        REGISTRY.lower(call_site, types.VarArg(types.Any))(call_site)

    return register


def _call_symbol(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Calls the function of this name, whose result is of type `result`."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@_primitive(word_at)
def _word_at(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, kinds[0], values[0], values[1], WORD), align=1)


@_primitive(least_at)
def _least_at(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    vector = ir.VectorType(_INT32, VECTOR)
    loaded = builder.load(_address(context, builder, kinds[0], values[0], values[1], vector), align=4)
    return builder.sext(_call_symbol(builder, f"llvm.vector.reduce.smin.v{VECTOR}i32", _INT32, loaded), WORD)


@_primitive(copy_block, types.none)
def _copy_block(context: Any, builder: Any, kinds: Any, values: Any) -> None:
    target, source = kinds[0], kinds[2]
    wide, narrow = (ir.VectorType(context.get_data_type(kind.dtype), BLOCK) for kind in (target, source))
    block = builder.load(_address(context, builder, source, values[2], values[3], narrow), align=1)
    block = builder.add(builder.zext(block, wide), _repeated(builder, values[4], wide))
    builder.store(block, _address(context, builder, target, values[0], values[1], wide), align=1)


@_primitive(prefetch, types.none)
def _prefetch(context: Any, builder: Any, kinds: Any, values: Any) -> None:
    address = builder.bitcast(_address(context, builder, kinds[0], *values), _BYTE.as_pointer())
    # To read, into every level of cache, as data.
    _call_symbol(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(_INT32, (0, 3, 1)))


@_primitive(bytes_between)
def _bytes_between(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    (data, at, low, high), vector = values, ir.VectorType(_BYTE, WINDOW)
    window = builder.load(_address(context, builder, kinds[0], data, at, vector), align=1)
    above = builder.sub(window, _repeated(builder, low, vector))
    inside = builder.icmp_unsigned("<=", above, _repeated(builder, builder.sub(high, low), vector))
    return _as_bits(builder, inside)


@_primitive(words_equal)
def _words_equal(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    (words, at, word, mask), vector = values, ir.VectorType(WORD, LINE_WORDS)
    line = builder.load(_address(context, builder, kinds[0], words, at, vector), align=8)
    masked = builder.and_(line, _repeated(builder, mask, vector))
    return _as_bits(builder, builder.icmp_unsigned("==", masked, _repeated(builder, word, vector)))


def _as_bits(builder: Any, truths: Any) -> Any:
    """A word that has a bit for each element of a vector of truth values."""
    return builder.zext(builder.bitcast(truths, ir.IntType(truths.type.count)), WORD)


def _repeated(builder: Any, word: Any, vector: Any) -> Any:
    """A vector that has the word's low bits in each element."""
    first = builder.insert_element(vector(None), builder.trunc(word, vector.element), _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, vector.count)(None))


def _call(builder: Any, code: Any, *words: Any) -> Any:
    return builder.call(
        builder.inttoptr(code, ir.FunctionType(WORD, [WORD] * len(words)).as_pointer()), words
    )


def _on_numbers(declared: Callable[..., Any], lower: Any, result: Any = types.int64) -> None:
    """Defines a primitive whose code is `lower(builder, *arguments)`."""
    _primitive(declared, result)(lambda _context, builder, _kinds, values: lower(builder, *values))


_on_numbers(call, _call)
_on_numbers(word_at_address, lambda builder, address: builder.load(builder.inttoptr(address, _WORDS)))
_on_numbers(lowest_bit, lambda builder, word: builder.cttz(word, cgutils.false_bit))
_on_numbers(shifted, ir.IRBuilder.lshr)
_on_numbers(wrapped_product, ir.IRBuilder.mul)
_on_numbers(lesser, lambda builder, *words: _call_symbol(builder, "llvm.umin.i64", WORD, *words))
_on_numbers(
    as_float32, lambda builder, x: builder.fpext(builder.fptrunc(x, ir.FloatType()), x.type), types.float64
)
# numba has these two, but would load all that it has to compile them.
_on_numbers(int, lambda _, word: word)
_on_numbers(bool, lambda builder, word: builder.icmp_signed("!=", word, WORD(0)), types.boolean)
