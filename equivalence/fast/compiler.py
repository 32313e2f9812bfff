"""Compiles a kernel and its helpers with numba, to an object file that runs without numba.

numba's `njit` would optimize each helper and make machine code for it, only to inline it afterwards. Here
numba just translates each function, and the whole kernel is optimized once.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import count
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import codegen, compiler, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate

from equivalence.collector import collector_paused
from equivalence.fast.jit import BYTES_ENTRY, ENTRY, HELPERS, OUT_OF_BOUNDS
from equivalence.fast.lowering import PRIMITIVES, WORD, Memory, call_symbol

# A shorter text is encoded in less time than it takes to hand the GIL to another thread, and so keeps it.
_RELEASE_FROM_BYTES = 256

_numba: Any = numba
_declared: set[Callable[..., Any]] = set()


def machine_code(function: Callable[..., int], arguments: tuple[Any, ...]) -> bytes:
    """The object file of a kernel that takes a count and arguments like these."""
    with global_compiler_lock, collector_paused():
        context = cpu_target.target_context
        context.refresh()
        for new in {*HELPERS, *PRIMITIVES} - _declared:
            _declare(new)
        result = _translated(function, (types.int64, *map(_type_of, arguments)))
        library = context.codegen().create_library(function.__name__)
        library.enable_object_caching()
        library.add_ir_module(_entry(result, library.create_ir_module(ENTRY)))
        library.add_linking_library(result.library)
        library.finalize()
        return bytes(library._get_compiled_object())


class _Translation(codegen.JITCodeLibrary):
    """The LLVM code of a function and of those that it calls, which is only ever linked into a kernel."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def _translated(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    flags: Any = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.forceinline, flags.nrt, flags.error_model = True, False, "numpy"
    context = cpu_target.target_context
    library = _Translation(context.codegen(), function.__name__)
    result = compiler.compile_extra(
        cpu_target.typing_context, context, function, kinds, None, flags, {}, library
    )
    context.insert_user_function(function, result.fndesc, [library])
    return result


def _declare(function: Callable[..., Any]) -> None:
    """Lets compiled code call a helper or a primitive."""

    class Template(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, kinds: tuple[Any, ...], _named: Any) -> Any:
            return _translated(function, tuple(map(_widened, kinds))).signature

    typing = cpu_target.typing_context
    kind = (
        typing.resolve_value_type(PRIMITIVES[function])
        if function in PRIMITIVES
        else types.Function(Template)
    )
    typing.insert_global(function, kind)
    _declared.add(function)


def _widened(kind: Any) -> Any:
    """The type that a helper takes. Otherwise it would be translated for each constant and width of integer."""
    return types.int64 if isinstance(kind, types.Integer | types.Boolean) else types.unliteral(kind)


def _type_of(value: Any) -> Any:
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([*map(_type_of, value)], type(value))
    return Memory(_numba.from_dtype(value.dtype)) if isinstance(value, np.ndarray) else types.int64


def _entry(result: Any, module: Any) -> Any:
    """Adds to the module the function that reads a kernel's bound arguments and calls it."""
    context, description = cpu_target.target_context, result.fndesc
    entry = ir.Function(module, ir.FunctionType(WORD, [WORD.as_pointer(), WORD]), ENTRY)
    entry.attributes.add("noinline")
    builder = ir.IRBuilder(entry.append_basic_block())
    words = (builder.load(builder.gep(entry.args[0], [WORD(index)])) for index in count())
    values = [entry.args[1], *(_read(builder, kind, words) for kind in description.argtypes[1:])]
    callee = context.declare_function(module, description)
    status, value = context.call_conv.call_function(
        builder, callee, description.restype, description.argtypes, values
    )
    value = context.cast(builder, value, description.restype, types.int64)
    builder.ret(builder.select(status.is_ok, value, WORD(OUT_OF_BOUNDS)))
    if isinstance(description.argtypes[1], Memory):
        _bytes_entry(entry)
    return module


def _bytes_entry(entry: Any) -> None:
    """Adds the built-in function that `Step.on_bytes` describes. Its `self` is the address of the bound arguments."""
    pointer = WORD.as_pointer()
    function = ir.Function(entry.module, ir.FunctionType(pointer, [pointer, pointer]), BYTES_ENTRY)
    builder = ir.IRBuilder(function.append_basic_block())
    call, (own, text) = partial(call_symbol, builder), function.args
    words, size = call("PyLong_AsVoidPtr", pointer, own), call("PyBytes_Size", WORD, text)
    with builder.if_then(builder.icmp_signed("<", size, WORD(0))):
        builder.ret(pointer(None))
    with builder.if_then(builder.icmp_signed(">", size, builder.load(builder.gep(words, [WORD(1)])))):
        builder.ret(call("PyLong_FromLongLong", pointer, WORD(-1)))
    target = builder.inttoptr(builder.load(words), pointer)
    call("memcpy", pointer, target, call("PyBytes_AsString", pointer, text), size)
    with builder.if_then(builder.icmp_signed("<", size, WORD(_RELEASE_FROM_BYTES))):
        builder.ret(call("PyLong_FromLongLong", pointer, builder.call(entry, [words, size])))
    thread = call("PyEval_SaveThread", pointer)
    result = builder.call(entry, [words, size])
    call("PyEval_RestoreThread", ir.VoidType(), thread)
    builder.ret(call("PyLong_FromLongLong", pointer, result))


def _read(builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    """One argument, from the words that `jit` wrote for it."""
    context = cpu_target.target_context
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_read(builder, field, words) for field in kind])
    if not isinstance(kind, Memory):
        return next(words)
    memory = context.make_helper(builder, kind)
    memory.start, memory.length = builder.inttoptr(next(words), memory.start.type), next(words)
    return memory._getvalue()
