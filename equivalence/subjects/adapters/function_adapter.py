"""The adapter for `py:MODULE:FUNCTION`. FUNCTION takes the load request and returns a function from text to ids.

It returns None to refuse the model. An exception is an error.
"""

from __future__ import annotations

import functools
import importlib
import sys
from pathlib import Path

from .serve import LoadedTokenizer, Refused, plain_ids

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class FunctionTokenizer(LoadedTokenizer):
    """The user's function from text to ids."""

    def __init__(self, name: str, version: str, function: Callable[[str], Any]) -> None:
        self.name = name
        self.version = version
        self._function = function

    def encoder(self, special: bool, wrap: bool) -> Callable[[str], Any]:
        return lambda text: plain_ids(self._function(text))


def load(request: dict[str, Any]) -> LoadedTokenizer:
    """Calls the FUNCTION that the command line names with the load request."""
    target = sys.argv[2]
    module, factory = _find(target)
    function = factory(request)
    if function is None:
        raise Refused(f"{target} returned None")
    if not callable(function):
        sys.exit(f"{target} must return a function from text to ids, not a {type(function).__name__}.")
    return FunctionTokenizer(target, str(getattr(module, "__version__", "")), function)


@functools.lru_cache(maxsize=1)
def _find(target: str) -> tuple[Any, Any]:
    """Imports MODULE:FUNCTION and returns both. Exits with a message if either is missing."""
    name, _, attribute = target.rpartition(":")
    sys.path.insert(0, str(Path.cwd()))
    if name.endswith(".py"):
        sys.path.insert(0, str(Path(name).resolve().parent))
        name = Path(name).stem
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        sys.exit(f"{error}, in {Path.cwd()} or in the environment of {sys.executable}.")
    try:
        return module, functools.reduce(getattr, attribute.split("."), module)
    except AttributeError as error:
        sys.exit(f"{error}.")
