"""The adapter for `py:MODULE:FUNCTION`. FUNCTION takes the load request and returns a function from text to ids.

To offer more than encoding, it returns a dict with the keys of `_KEYS`. It returns None to refuse the model. An
exception is an error.
"""

from __future__ import annotations

import functools
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path

from .serve import LoadedTokenizer, Refused, plain_ids

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


# Each key but `encode` and `offset_unit` is a feature of the protocol.
_KEYS = ("encode", "decode", "skip_special", "stream", "offsets", "offset_unit", "always_special")


class FunctionTokenizer(LoadedTokenizer):
    """The user's functions, by the keys above."""

    def __init__(self, name: str, version: str, functions: dict[str, Any]) -> None:
        self.name = name
        self.version = version
        self.features = tuple(
            key for key in functions if functions[key] and key not in ("encode", "offset_unit")
        )
        self.offset_unit = functions.get("offset_unit", "")
        self._functions = functions

    def encoder(self, special: bool, wrap: bool) -> Callable[[str], Any]:
        return lambda text: plain_ids(self._functions["encode"](text))

    def decode(self, ids: list[int]) -> Any:
        return self._functions["decode"](ids)

    def decode_without_special(self, ids: list[int]) -> Any:
        return self._functions["skip_special"](ids)

    def stream(self, steps: list[list[int]]) -> list[str]:
        return list(self._functions["stream"](steps))

    def offsets(self, text: str, special: bool) -> Any:
        return list(map(plain_ids, self._functions["offsets"](text)))


def load(request: dict[str, Any]) -> LoadedTokenizer:
    """Calls the FUNCTION that the command line names with the load request."""
    target = sys.argv[2]
    module, factory = _find(target)
    function = factory(request)
    if function is None:
        raise Refused(f"{target} returned None")
    functions = function if isinstance(function, dict) else {"encode": function}
    if not callable(functions.get("encode")):
        given = (
            'a dict without one as its "encode"' if functions is function else f"a {type(function).__name__}"
        )
        sys.exit(f"{target} must return a function from text to ids, not {given}.")
    for key in functions:
        if key not in _KEYS:
            sys.exit(f"{target} returned the key {key!r}. The keys are: {', '.join(_KEYS)}.")
    if functions.get("skip_special") and not functions.get("decode"):
        sys.exit(f'{target} returned "skip_special", which needs "decode" too.')
    return FunctionTokenizer(target, str(getattr(module, "__version__", "")), functions)


@functools.lru_cache(maxsize=1)
def _find(target: str) -> tuple[Any, Any]:
    """Imports MODULE:FUNCTION and returns both. Exits with a message if either is missing."""
    name, _, attribute = target.rpartition(":")
    sys.path.insert(0, str(Path.cwd()))
    try:
        module = _import_file(name) if name.endswith(".py") else importlib.import_module(name)
    except ModuleNotFoundError as error:
        sys.exit(f"{error}, in {Path.cwd()} or in the environment of {sys.executable}.")
    try:
        return module, functools.reduce(getattr, attribute.split("."), module)
    except AttributeError as error:
        sys.exit(f"{error}.")


def _import_file(name: str) -> Any:
    """Imports the file at this path. Importing it by its module name could find another module of that name."""
    path = Path(os.path.expanduser(name)).resolve()  # noqa: PTH111 (Path's raises for an unknown user)
    if not path.is_file():
        sys.exit(f"There is no file {name}. The working directory is {Path.cwd()}.")
    sys.path.insert(0, str(path.parent))
    # Pickling and dataclasses look a module up by its name. A name that is taken stays with its module.
    stem = Path(name).stem
    module_name = f"_subject_{stem}" if stem in sys.modules else stem
    loader = importlib.machinery.SourceFileLoader(module_name, str(path))
    spec: Any = importlib.util.spec_from_loader(module_name, loader)
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module
