"""The algorithms that turn a piece of text into tokens.

Each is a frozen record that is compared by identity. It has a `vocabulary`, which gives each token's id, and
`tokens`, which gives each id's token.
"""

from typing import TypeAlias

from equivalence.model.bpe import Bpe
from equivalence.model.scored import ScoredBpe, Unigram
from equivalence.model.words import WordLevel, WordPiece

Algorithm: TypeAlias = Bpe | ScoredBpe | Unigram | WordPiece | WordLevel
