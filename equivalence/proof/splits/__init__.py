"""Decides whether two models cut every text alike, by comparing automata for text with its boundaries marked."""

from equivalence.proof.splits.compare import SplitVerdict, compare_splits
from equivalence.proof.splits.questions import (
    Containment,
    Disputes,
    PieceLanguage,
    disputed,
    dropped_text,
    piece_language,
)

__all__ = [
    "Containment",
    "Disputes",
    "PieceLanguage",
    "SplitVerdict",
    "compare_splits",
    "disputed",
    "dropped_text",
    "piece_language",
]
