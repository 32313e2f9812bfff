"""Kernels: Python functions that run as machine code, without the GIL.

A kernel takes a count, and then integers, flat arrays and named tuples of those. It returns an integer. It
allocates nothing, and a negative index does not count from the end. Its other arguments can be *bound* once, as
a block of addresses and numbers, so that a call converts nothing but the count, and one kernel can call another.

The machine code is kept in the disk cache. Only `compiler` imports numba, and only when some code is missing.
"""

import ctypes
import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from threading import Lock
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import numpy as np

from equivalence.cache import Entry

Array = np.ndarray[Any, Any]
Arguments = ParamSpec("Arguments")
Function = TypeVar("Function", bound=Callable[..., Any])

# The symbol of a kernel in its machine code: int64 enter(PyObject *bound, int64 count). `bound` is a bytes object.
ENTRY = "enter"
# How far from the start of a bytes object its content lies.
BYTES_HEADER = bytes.__basicsize__ - 1
_ENTRY_TYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)
# What a kernel returns for an index out of range. Indexes are checked only with NUMBA_BOUNDSCHECK=1.
OUT_OF_BOUNDS = -(2**62)
HELPERS: list[Callable[..., Any]] = []
# Held around the cached functions whose results are never freed. Two threads could otherwise each make one, and the
# cache would keep only the first.
_LOADING = Lock()


def helper(function: Function) -> Function:
    """Decorates a function that kernels call. It is inlined there, and takes every integer as int64."""
    HELPERS.append(function)
    return function


class _Method(ctypes.Structure):
    """CPython's `PyMethodDef`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("code", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_TAKES_ONE_OBJECT = 8
_new_builtin = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


@cache
def _method_at(code: int) -> _Method:
    """The definition of a built-in function. It is never freed, because Python reads it while freeing the function."""
    return _Method(b"kernel", code, _TAKES_ONE_OBJECT, None)


class Step:
    """A kernel with all its arguments but the count. It keeps their memory alive."""

    def __init__(self, engine: Any, arguments: tuple[Any, ...]) -> None:
        self._engine, self._arguments = engine, arguments
        code = engine.get_function_address(ENTRY)
        self._words = np.fromiter(_words(arguments), np.int64).tobytes()
        # What `memory.call` needs to run the step from a kernel.
        self.addresses = code, id(self._words)
        self.run: Callable[[int], int] = partial(_ENTRY_TYPE(code), id(self._words))

    def as_builtin(self) -> Callable[[Any], Any]:
        """The step as a built-in function, which Python calls in a tenth of the time that `run` takes.

        The kernel holds the GIL. Its count is the address of the function's argument, and it must return that of a new
        reference. The function must not be called once the step is freed.
        """
        with _LOADING:
            method = _method_at(self.addresses[0])
        function: Callable[[Any], Any] = _new_builtin(ctypes.byref(method), self._words, None)
        return function


class Kernel(Generic[Arguments]):
    """A function that is compiled on first use. It must always get arguments of the same types."""

    def __init__(self, function: Callable[Concatenate[int, Arguments], int]) -> None:
        self._function = function
        self._engine: Any = None

    def __call__(self, count: int, *arguments: Arguments.args, **named: Arguments.kwargs) -> int:
        step = self.bind(*arguments, **named)
        return checked(step.run(count))

    def bind(self, *arguments: Arguments.args, **_: Arguments.kwargs) -> Step:
        """The kernel with these arguments after its count."""
        if self._engine is None:
            code = self._machine_code(arguments)
            with _LOADING:
                self._engine = _loaded(code)
        return Step(self._engine, arguments)

    def _machine_code(self, arguments: tuple[Any, ...]) -> bytes:
        function = self._function

        def compiled() -> bytes:
            from equivalence.fast.compiler import machine_code

            return machine_code(function, arguments)

        key = ascii((function.__module__, function.__qualname__, _shape(arguments), _target()))
        return Entry("kernels", ".kernel", key.encode(), function.__module__).content(compiled)


def kernel(function: Callable[Concatenate[int, Arguments], int]) -> Kernel[Arguments]:
    """Decorates a function that Python calls or binds."""
    return Kernel(function)


def checked(result: int) -> int:
    """A kernel's result. Raises IndexError if it says that an index was out of range."""
    if result == OUT_OF_BOUNDS:
        raise IndexError("A kernel used an index that is out of range.")
    return result


def _words(value: Any) -> Iterator[int]:
    """An argument as integers: an array is its address and its length, and a tuple is its fields in order."""
    if isinstance(value, tuple):
        for field in value:
            yield from _words(field)
    elif isinstance(value, np.ndarray):
        if value.ndim != 1 or not value.flags.c_contiguous:
            raise TypeError("A kernel takes only flat, contiguous arrays.")
        yield from (value.ctypes.data, len(value))
    else:
        yield int(value)


def _shape(value: Any) -> Any:
    if isinstance(value, tuple):
        return [*map(_shape, value)]
    return value.dtype if isinstance(value, np.ndarray) else None


@cache
def _target() -> tuple[Any, ...]:
    """The processor, and the settings that change the code that numba makes for it."""
    import llvmlite.binding as llvm

    names = ("BOUNDSCHECK", "OPT", "CPU_NAME", "CPU_FEATURES", "ENABLE_AVX")
    settings = [os.environ.get(f"NUMBA_{name}") for name in names]
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on some systems, and numba then uses none.
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features, settings


@cache
def _loaded(code: bytes) -> Any:
    """Loads an object file into this process. Returns the engine that holds it, which is never freed."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", llvm.create_context()), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine
