"""The trees of `forming` for SentencePiece's BPE, so that it can be compared with a merge list.

That algorithm merges as a rank file does, but on characters, and its ranks may tie.
Three things are left to the caller:

- User-defined entries are taken out of a piece first. The trees describe the text between them.
- A tree whose entry is unused is split again at the end.
- A character that is no entry may still be part of one. It is a symbol here, with a made-up id.
"""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import cast

from equivalence.analysis.forming import Forest
from equivalence.errors import InexpressibleError
from equivalence.model import Bpe, EntryType, ScoredBpe
from equivalence.model.alphabet import BYTE_ENTRIES
from equivalence.reference.algorithms import encoder_of
from equivalence.reference.merge import Joined
from equivalence.reference.merge_heap import Merger
from equivalence.reference.scored_merge import ScoredMerger

# Made-up ids start here, above all real ones.
MADE_UP = 1 << 40
# The unknown token's name. It is not UTF-8, so no text spells it.
_UNKNOWN = b"\xff<unknown>"


class _RankedMerger(Merger):
    """Joins two tokens if both of them and their concatenation are in `ranks`."""

    def __init__(self, bpe: Bpe, ranks: Mapping[bytes, int]) -> None:
        super().__init__(bpe)
        self._ranks = ranks

    def join(self, left: int, right: int) -> Joined | None:
        first, second, ranks = self.token(left), self.token(right), self._ranks
        if first + second in ranks and first in ranks and second in ranks:
            return ranks[first + second], self._bpe.vocabulary[first + second]
        return None


class ScoredForest(Forest):
    """All the trees of a vocabulary with scores. Raises InexpressibleError if its byte fallback is irregular."""

    def __init__(self, scored: ScoredBpe) -> None:
        self.scored = scored
        texts = scored.texts_of(EntryType.NORMAL, EntryType.UNUSED)
        self.loose_characters = set("".join(texts)).difference(texts)
        mergeable = {text.encode(): token_id for text, token_id in texts.items() if text}
        rank_of = cast(ScoredMerger, encoder_of(scored)).ranks
        self._ranks = {token: rank_of[token_id] for token, token_id in mergeable.items()}
        for character in self.loose_characters:
            mergeable[character.encode()], self._ranks[character.encode()] = MADE_UP + ord(character), 0
        fallback = {name: scored.vocabulary.get(name, -1) for name in BYTE_ENTRIES if scored.byte_fallback}
        if -1 in fallback.values() or not mergeable.keys().isdisjoint(fallback):
            raise InexpressibleError("Byte fallback lacks an entry, or has one that merges.")
        if scored.unknown_id in mergeable.values():
            raise InexpressibleError("The unknown token is an entry that merges.")
        unknown = {_UNKNOWN: MADE_UP - 1 if scored.unknown_id is None else scored.unknown_id}
        super().__init__(
            Bpe(
                unknown | fallback | mergeable,
                byte_level=False,
                unknown_token=_UNKNOWN,
                fuse_unknown=True,
                byte_fallback=scored.byte_fallback,
            )
        )

    @cached_property
    def merger(self) -> Merger:
        return _RankedMerger(self.bpe, self._ranks)

    def _grow_by_rank(self) -> None:
        self._grow_by_concatenation(self._ranks)


def forest_of(algorithm: Bpe | ScoredBpe, twin: Forest | None = None) -> Forest:
    """The forest of either kind of BPE. `twin` is as for `Forest`."""
    return Forest(algorithm, twin) if isinstance(algorithm, Bpe) else ScoredForest(algorithm)


# `forest_of`, which keeps its last result. A model is often converted and then proved, or compared with many others.
latest_forest = lru_cache(maxsize=1)(forest_of)
