"""Finds the defects of one model. A rule is a function under `@rule`, in the module for its stage."""

from equivalence.proof.lint import (
    added,
    decoders,
    gguf,
    merges,
    patterns,
    scores,
    unreachable,
    vocabulary,
    words,
)
from equivalence.proof.lint.rules import Defect, Level, Lint, lint

__all__ = [
    "Defect",
    "Level",
    "Lint",
    "added",
    "decoders",
    "gguf",
    "lint",
    "merges",
    "patterns",
    "scores",
    "unreachable",
    "vocabulary",
    "words",
]
