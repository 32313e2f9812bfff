"""Compiles a kernel and its helpers with numba, to an object file that runs without numba.

numba's `njit` would load its support for numpy and for Python's collections, and optimize each helper only to inline it
afterwards. Here numba knows only numbers, tuples and ranges. It translates each function with the fewest passes, and
the whole kernel is optimized once.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir
from numba.core import codegen, compiler, cpu, typed_passes, types, typing, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.ir import Assign, Const, Global
from numba.core.typing.templates import AbstractTemplate, Registry, builtin_registry

from equivalence.collector import collector_paused
from equivalence.fast.jit import BYTES_HEADER, ENTRY, HELPERS, OUT_OF_BOUNDS
from equivalence.fast.lowering import PRIMITIVES, REGISTRY, WORD, read_bound, type_of


@cache
def _basic_operations() -> Any:
    """numba's built-in operations, without those that are written in Python. Using one would load all the rest."""

    def is_basic(*templates: Any) -> bool:
        return not any(hasattr(each, "_overload_func") or hasattr(each, "_handle") for each in templates)

    for name in ("builtins", "collections", "arraydecl"):
        import_module(f"numba.core.typing.{name}")
    basic = Registry()
    basic.functions += filter(is_basic, builtin_registry.functions)
    basic.attributes += filter(is_basic, builtin_registry.attributes)
    basic.globals += (row for row in builtin_registry.globals if is_basic(*getattr(row[1], "templates", ())))
    return basic


class _Typing(typing.context.BaseContext):
    """Gives types to Python's built-in operations, and to the helpers and primitives."""

    def refresh(self) -> None:
        self.install_registry(_basic_operations())

    def init(self) -> None:
        self._signatures: dict[Any, Any] = {}

    def resolve_function_type(self, function: Any, kinds: Any, named: Any) -> Any:
        # numba would compare the arguments with every form of an operator each time.
        if (key := (function, *kinds, *dict(named).items())) not in self._signatures:
            self._signatures[key] = super().resolve_function_type(function, kinds, named)
        return self._signatures[key]

    def resolve_value_type(self, value: Any) -> Any:
        if callable(value) and (value in PRIMITIVES or value in HELPERS):
            return _function_type(value)
        return type_of(value) if isinstance(value, np.ndarray) else super().resolve_value_type(value)


class _Target(cpu.CPUContext):
    """Writes the LLVM code of those operations, without numba's runtime."""

    def load_additional_registries(self) -> None:
        for name in ("builtins", "iterators", "numbers", "rangeobj", "tupleobj"):
            import_module(f"numba.cpython.{name}")
        self.install_registry(REGISTRY)

    def post_lowering(self, _module: Any, _library: Any) -> None:
        pass


@register_pass(mutates_CFG=False, analysis_only=False)
class _PlainConstants(FunctionPass):
    """Makes each integer constant an int64. numba would give each value a type of its own."""

    _name = "equivalence_plain_constants"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for line in block.find_insts(Assign):
                if isinstance(line.value, Const | Global) and isinstance(line.value.value, int):
                    line.value = Const(line.value.value, line.loc, use_literal_type=False)
        return True


class _Translator(compiler.CompilerBase):
    """The passes that lead from bytecode to LLVM code."""

    def define_pipelines(self) -> list[Any]:
        passes = PassManager("kernel")
        for each in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            _PlainConstants,
            typed_passes.NopythonTypeInference,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(each)
        passes.finalize()
        return [passes]


class _Translation(codegen.JITCodeLibrary):
    """The LLVM code of a function and of those that it calls, which is only ever linked into a kernel."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


_TYPING = _Typing()
_TARGET = _Target(_TYPING)


def machine_code(function: Callable[..., int], arguments: tuple[Any, ...]) -> bytes:
    """The object file of a kernel that takes a count and arguments like these."""
    with global_compiler_lock, collector_paused():
        result = _translated(function, (types.int64, *map(type_of, arguments)))
        library = _Translation(_TARGET.codegen(), function.__name__)
        library.add_ir_module(_entry(result, library.create_ir_module(ENTRY)))
        library.add_linking_library(result.library)
        library.finalize()
        return _optimized(library._final_module)


def _optimized(module: Any) -> bytes:
    """Optimizes a module, and returns its object file. Every function but the entry is inlined and dropped."""
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != ENTRY:
            symbol.linkage = "internal"
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.loop_unrolling = False
    machine = _TARGET.codegen()._tm
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


@cache
def _translated(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    flags: Any = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.forceinline, flags.nrt, flags.error_model = True, False, "numpy"
    library = _Translation(_TARGET.codegen(), function.__name__)
    result = _Translator(_TYPING, _TARGET, library, kinds, None, flags, {}).compile_extra(function)
    _TARGET.insert_user_function(function, result.fndesc, [library])
    return result


@cache
def _function_type(function: Callable[..., Any]) -> Any:
    """The type that lets compiled code call a helper or a primitive."""
    known_as, result = PRIMITIVES.get(function, (function, None))

    class Template(AbstractTemplate):
        key = staticmethod(known_as)

        def generic(self, kinds: tuple[Any, ...], _named: Any) -> Any:
            kinds = tuple(map(_widened, kinds))
            return _translated(function, kinds).signature if result is None else result(*kinds)

    return types.Function(Template)


def _widened(kind: Any) -> Any:
    """The type that a helper takes. Otherwise it would be translated for each constant and width of integer."""
    return types.int64 if isinstance(kind, types.Integer | types.Boolean) else types.unliteral(kind)


def _entry(result: Any, module: Any) -> Any:
    """Adds to the module the function that reads a kernel's bound arguments and calls it."""
    context, description = _TARGET, result.fndesc
    entry = ir.Function(module, ir.FunctionType(WORD, [WORD, WORD]), ENTRY)
    builder = ir.IRBuilder(entry.append_basic_block())
    words = builder.inttoptr(builder.add(entry.args[0], WORD(BYTES_HEADER)), WORD.as_pointer())
    values = [entry.args[1], *read_bound(context, builder, description.argtypes[1:], words)]
    callee = context.declare_function(module, description)
    status, value = context.call_conv.call_function(
        builder, callee, description.restype, description.argtypes, values
    )
    value = context.cast(builder, value, description.restype, types.int64)
    builder.ret(builder.select(status.is_ok, value, WORD(OUT_OF_BOUNDS)))
    return module
