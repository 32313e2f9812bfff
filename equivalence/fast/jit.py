"""How kernels are compiled, and where the compiled code is kept.

Kernels allocate nothing: Python hands them every array. That lets them run without reference counts, which
would otherwise cost two atomic operations for each array in each call, and it halves their compile time.
"""

import pickle
from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np

from equivalence.cache import Entry

Array = np.ndarray[Any, Any]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_numba: Any = numba
_OPTIONS = {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}


def helper(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorates a function that only compiled code calls. It is inlined there, and takes every integer as int64.

    Left to itself, numba would compile it again for each width of integer and for each constant.
    """
    dispatcher = _numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
    specialise = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: specialise(tuple(map(_widened, kinds)), named)
    return cast(Callable[Arguments, Result], dispatcher)


def _widened(kind: Any) -> Any:
    return _numba.int64 if isinstance(kind, _numba.types.Integer) else _numba.types.unliteral(kind)


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorates a function that Python calls, always with arguments of the same types. It is compiled on first
    use.
    """
    dispatcher = _numba.njit(function, **_OPTIONS)
    ready, lock = False, Lock()

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal ready
        if not ready:
            with lock:
                if not ready:
                    _load(dispatcher, arguments)
                    ready = True
        return dispatcher(*arguments)

    return cast(Callable[Arguments, Result], call)


def _load(dispatcher: Any, arguments: tuple[Any, ...]) -> None:
    """Gives the dispatcher its machine code, from the cache or by compiling it.

    numba's own cache is not used. It would run a damaged entry, and it notices a change only to a kernel's
    own file, not to the helpers that were inlined.
    """
    function, context = dispatcher.py_func, dispatcher.targetctx
    signature = tuple(map(_numba.typeof, arguments))

    def compiled() -> bytes:
        dispatcher.compile(signature)
        return bytes(_numba.core.serialize.dumps(dispatcher.overloads[signature]._reduce()))

    with _numba.core.compiler_lock.global_compiler_lock:
        context.refresh()
        processor = context.codegen().magic_tuple()
    settings = (_numba.config.BOUNDSCHECK, _numba.config.OPT)
    key = ascii((function.__qualname__, signature, processor, settings))
    code = Entry("kernels", ".kernel", key.encode(), function.__module__).content(compiled)
    with _numba.core.compiler_lock.global_compiler_lock:
        if not dispatcher.signatures:
            dispatcher.add_overload(_numba.core.compiler.CompileResult._rebuild(context, *pickle.loads(code)))
        dispatcher.disable_compile()
