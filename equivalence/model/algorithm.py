"""The algorithms that turn a piece of text into tokens.

Each is a frozen record that is compared by identity. It has a `vocabulary`, which gives each token's id, and
`tokens`, which gives each id's token.
"""

from array import array
from dataclasses import fields
from typing import TypeAlias

from equivalence.model.bpe import Bpe, ByRank
from equivalence.model.scored import Scored, ScoredBpe, Unigram
from equivalence.model.words import WordLevel, WordPiece

Algorithm: TypeAlias = Bpe | ScoredBpe | Unigram | WordPiece | WordLevel


def algorithm_name(algorithm: Algorithm) -> str:
    """What the algorithm is called in messages."""
    if isinstance(algorithm, Bpe):
        return "BPE by ranks" if isinstance(algorithm.order, ByRank) else "BPE by merges"
    return "BPE by scores" if isinstance(algorithm, ScoredBpe) else type(algorithm).__name__


def same_algorithm(a: Algorithm, b: Algorithm) -> bool:
    """Whether two algorithms are of one kind, with the same entries and settings."""
    if type(a) is not type(b) or any(getattr(a, field.name) != getattr(b, field.name) for field in fields(a)):
        return False
    # The scores 0.0 and -0.0 compare equal, but merge in different orders. So their bytes are compared.
    return len({array("d", each.scores).tobytes() for each in (a, b) if isinstance(each, Scored)}) <= 1
