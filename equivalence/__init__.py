"""Says whether two tokenizers give the same tokens, and if not, on what smallest input and why."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from equivalence.commands.audit import audit
    from equivalence.commands.check import check
    from equivalence.errors import EquivalenceError
    from equivalence.fast import FastEncoder
    from equivalence.formats import load
    from equivalence.model import Model
    from equivalence.proof import prove
    from equivalence.reference import Reference

__all__ = ["EquivalenceError", "FastEncoder", "Model", "Reference", "audit", "check", "load", "prove"]

# The module of each public name. It is imported on first use, so that `--help` and pytest do not load numba.
_HOMES = {
    "EquivalenceError": "errors",
    "FastEncoder": "fast",
    "Model": "model",
    "Reference": "reference",
    "audit": "commands.audit",
    "check": "commands.check",
    "load": "formats",
    "prove": "proof",
}


def __getattr__(name: str) -> object:
    if name == "strategies":
        return import_module("equivalence.strategies")
    if name not in _HOMES:
        raise AttributeError(f"module 'equivalence' has no attribute {name!r}")
    return getattr(import_module(f"equivalence.{_HOMES[name]}"), name)
