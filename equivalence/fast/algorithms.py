"""Chooses how a model's algorithm is compiled, and does it once for each."""

import threading
from typing import assert_never
from weakref import WeakKeyDictionary

from equivalence.fast.merger import MergeTables
from equivalence.fast.scored_merge import scored_bpe_tables
from equivalence.fast.unigram import unigram_tables
from equivalence.fast.vocabulary import bpe_tables
from equivalence.fast.words import word_tables
from equivalence.model import Algorithm, Bpe, ScoredBpe, Unigram, WordLevel, WordPiece

_MERGERS: WeakKeyDictionary[Algorithm, MergeTables] = WeakKeyDictionary()
_LOCK = threading.Lock()


def compiled_merger(algorithm: Algorithm) -> MergeTables:
    """The tables of an algorithm. Raises InexpressibleError, with the reason, if it cannot be compiled."""
    with _LOCK:
        if algorithm not in _MERGERS:
            _MERGERS[algorithm] = _tables(algorithm)
        return _MERGERS[algorithm]


def _tables(algorithm: Algorithm) -> MergeTables:
    match algorithm:
        case Bpe():
            return bpe_tables(algorithm)
        case ScoredBpe():
            return scored_bpe_tables(algorithm)
        case Unigram():
            return unigram_tables(algorithm)
        case WordPiece() | WordLevel():
            return word_tables(algorithm)
        case _:
            assert_never(algorithm)
