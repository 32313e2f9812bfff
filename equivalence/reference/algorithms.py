"""Chooses the rules that turn a piece into ids, by the model's algorithm."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import assert_never
from weakref import WeakKeyDictionary

from equivalence.model import Algorithm, Bpe, ScoredBpe, Unigram, WordLevel, WordPiece
from equivalence.reference.merge import PlainMerger
from equivalence.reference.merge_heap import join_by_heap, merger_of, remembering
from equivalence.reference.scored_merge import ScoredMerger
from equivalence.reference.unigram import UnigramEncoder
from equivalence.reference.words import WordLevelEncoder, WordPieceEncoder

PieceEncoder = PlainMerger | ScoredMerger | UnigramEncoder | WordPieceEncoder | WordLevelEncoder

_ENCODERS: WeakKeyDictionary[Algorithm, PieceEncoder] = WeakKeyDictionary()
_QUICK_MERGES: WeakKeyDictionary[Algorithm, Callable[[bytes], Sequence[int]]] = WeakKeyDictionary()


def plain_encoder(algorithm: Algorithm) -> PieceEncoder:
    """A new encoder that follows the algorithm's rules as they are written."""
    match algorithm:
        case Bpe():
            return PlainMerger(algorithm)
        case ScoredBpe():
            return ScoredMerger(algorithm)
        case Unigram():
            return UnigramEncoder(algorithm)
        case WordPiece():
            return WordPieceEncoder(algorithm)
        case WordLevel():
            return WordLevelEncoder(algorithm)
        case _:
            assert_never(algorithm)


def encoder_of(algorithm: Algorithm) -> PieceEncoder:
    """The algorithm's encoder, which merges with a heap. It is made once, so variants of a model share its tables."""
    if isinstance(algorithm, Bpe):
        return merger_of(algorithm)
    if algorithm not in _ENCODERS:
        # The encoder gets a copy of the record. If it held the key itself, neither would ever be freed.
        copy = replace(algorithm)
        _ENCODERS[algorithm] = (
            ScoredMerger(copy, join_by_heap) if isinstance(copy, ScoredBpe) else plain_encoder(copy)
        )
    return _ENCODERS[algorithm]


def quick_merge(algorithm: Algorithm) -> Callable[[bytes], Sequence[int]]:
    """The function from a piece to its ids. It remembers them, and variants of a model share it."""
    if isinstance(algorithm, Bpe):
        return merger_of(algorithm).remembered
    if algorithm not in _QUICK_MERGES:
        _QUICK_MERGES[algorithm] = remembering(encoder_of(algorithm).merge)
    return _QUICK_MERGES[algorithm]
