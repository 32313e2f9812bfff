"""How kernels are compiled, and where the compiled code is kept.

Kernels allocate nothing: Python hands them every array. That lets them run without reference counts, which
would otherwise cost two atomic operations for each array in each call, and it halves their compile time.
"""

import hashlib
import sys
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from filelock import FileLock

from equivalence.cache import cache_dir

Array = np.ndarray[Any, Any]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_numba: Any = numba
_OPTIONS = {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}


def helper(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A function that only compiled code calls. It is inlined there, and takes every integer as int64.

    Left to itself, numba would compile it again for each width of integer and for each constant.
    """
    dispatcher = _numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
    specialise = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: specialise(tuple(map(_widened, kinds)), named)
    return cast(Callable[Arguments, Result], dispatcher)


def _widened(kind: Any) -> Any:
    return _numba.int64 if isinstance(kind, _numba.types.Integer) else _numba.types.unliteral(kind)


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A function that Python calls, always with arguments of the same types. It is compiled on first use."""
    dispatcher = _numba.njit(function, **_OPTIONS)
    ready = False

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal ready
        if not ready:
            _load(dispatcher, arguments)
            ready = True
        return dispatcher(*arguments)

    return cast(Callable[Arguments, Result], call)


def _load(dispatcher: Any, arguments: tuple[Any, ...]) -> None:
    """Under the lock one process compiles, and the others wait and then read what it wrote."""
    folder = cache_dir("kernels") / _sources_digest(Path(dispatcher.py_func.__code__.co_filename).parent)
    folder.mkdir(exist_ok=True)
    with FileLock(folder / f"{dispatcher.__name__}.lock"), _numba.core.compiler_lock.global_compiler_lock:
        if dispatcher.signatures:
            return
        # numba takes its folder from a global setting, which belongs to the program that imported us.
        theirs, _numba.config.CACHE_DIR = _numba.config.CACHE_DIR, str(folder)
        try:
            dispatcher.enable_caching()
        finally:
            _numba.config.CACHE_DIR = theirs
        dispatcher.compile(tuple(map(_numba.typeof, arguments)))
        dispatcher.disable_compile()


@cache
def _sources_digest(package: Path) -> str:
    """numba notices a change only to a kernel's own file, and not to the helpers that it inlined."""
    digest = hashlib.sha256(f"{sys.version} {_numba.__version__} {_numba.config.BOUNDSCHECK}".encode())
    for path in sorted({*package.glob("*.py"), Path(__file__)}):
        source = path.read_bytes()
        if b"@helper" in source or b"@kernel" in source or b"@intrinsic" in source:
            digest.update(source)
    return digest.hexdigest()[:16]
