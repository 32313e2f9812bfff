"""What a tokenizer is: frozen records, and no I/O.

The steps of a pipeline are in `normalizers`, `pre_tokenizers` and `decoders`.
"""

from equivalence.model.algorithm import Algorithm
from equivalence.model.bpe import Bpe, ByList, ByRank, MergeOrder
from equivalence.model.pattern import Dialect, Pattern
from equivalence.model.scored import EntryType, Scored, ScoredBpe, Unigram, UnigramRules
from equivalence.model.tokenizer import AddedToken, Model, Origin, Quirk, TrimOffsets, UnicodeVersions
from equivalence.model.words import WordLevel, WordPiece

__all__ = [
    "AddedToken",
    "Algorithm",
    "Bpe",
    "ByList",
    "ByRank",
    "Dialect",
    "EntryType",
    "MergeOrder",
    "Model",
    "Origin",
    "Pattern",
    "Quirk",
    "Scored",
    "ScoredBpe",
    "TrimOffsets",
    "UnicodeVersions",
    "Unigram",
    "UnigramRules",
    "WordLevel",
    "WordPiece",
]
