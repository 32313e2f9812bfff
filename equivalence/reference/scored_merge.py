"""SentencePiece's BPE: how one piece becomes tokens. There is no split, so the piece is usually the whole text.

1. The piece starts as symbols, from the left: the longest user-defined entry, or else one character.
2. Two neighbours may join if together they are a normal or an unused entry, and neither is user-defined. They need
   not be entries themselves.
3. Join the pair whose entry has the highest score, the leftmost on a tie. Repeat. +0.0 is higher than -0.0.
4. Split each unused entry back into the two parts that made it, and those again if they are unused.
5. A symbol that is left, and is neither a normal nor a user-defined entry, is unknown: see `unknown`.

    `ab` -1, `bc` -2               "abc"  ->  ab c
    `ab` -1, `bc` -1               "abc"  ->  ab c       leftmost on a tie
    `ab` -1 and unused, `bc` -2    "abc"  ->  a b c      `ab` took the `b` before it was split
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import accumulate
from math import copysign

from equivalence.model import EntryType, ScoredBpe
from equivalence.reference.merge import Join, Joined, join_plainly
from equivalence.reference.merge_heap import Merge, joins
from equivalence.reference.prefixes import Prefixes
from equivalence.reference.unknown import Found, ids_of


class ScoredMerger:
    """Merges a piece by the rules above. `join_all` does rule 3.

    A symbol is an entry's id. A character that is no normal, unused or user-defined entry is `~ord(character)`.
    """

    def __init__(
        self, bpe: ScoredBpe, join_all: Callable[[list[int], Join], list[int]] = join_plainly
    ) -> None:
        self._bpe = bpe
        self._join_all = join_all

    def merge(self, piece: bytes) -> list[int]:
        """The ids of a piece."""
        return ids_of(self._bpe, self.tokens(piece))

    def tokens(self, piece: bytes) -> Iterator[Found]:
        """Rules 1 to 4: the text and the id of each symbol that is left."""
        types = self._bpe.types
        parts: dict[int, tuple[int, int]] = {}

        def join(left: int, right: int) -> Joined | None:
            joined = self.join(left, right)
            if joined and types[joined[1]] is EntryType.UNUSED:
                # Wherever an entry can be formed, it is from the same two parts.
                parts[joined[1]] = left, right
            return joined

        waiting = self._join_all(self.symbols(piece), join)[::-1]
        while waiting:
            symbol = waiting.pop()
            if symbol in parts:
                waiting += reversed(parts[symbol])
            else:
                yield self._text(symbol), None if symbol < 0 or types[symbol] is EntryType.UNUSED else symbol

    def symbols(self, piece: bytes) -> list[int]:
        """Rule 1: the symbols that a piece starts as."""
        text = piece.decode(errors="surrogateescape")
        symbols, start = [], 0
        while start < len(text):
            alone = self._mergeable.get(text[start], ~ord(text[start]))
            start, symbol = self._user_defined.longest(text, start) or (start + 1, alone)
            symbols.append(symbol)
        return symbols

    def join(self, left: int, right: int) -> Joined | None:
        """Rule 2: the rank of two neighbours and the id that they become. None if they may not join."""
        token_id = self._mergeable.get(self._text(left) + self._text(right))
        if token_id is None or left in self._frozen or right in self._frozen:
            return None
        return self.ranks[token_id], token_id

    def trace(self, piece: bytes) -> list[Merge]:
        """The joins of rule 3, in order."""
        symbols = self.symbols(piece)
        starts = list(accumulate((len(self._bytes(symbol)) for symbol in symbols), initial=0))
        return [
            Merge(rank, self._bytes(left), self._bytes(right), starts[at])
            for rank, at, left, right in joins(list(symbols), self.join)
        ]

    @cached_property
    def ranks(self) -> Mapping[int, int]:
        """The rank of each normal or unused entry, by id: 0 for the highest score. Equal scores share a rank."""
        scores = self._bpe.scores
        keys = {i: (scores[i], copysign(1, scores[i])) for i in self._mergeable.values()}
        places = {key: rank for rank, key in enumerate(sorted(set(keys.values()), reverse=True))}
        return {token_id: places[key] for token_id, key in keys.items()}

    def _text(self, symbol: int) -> str:
        return chr(~symbol) if symbol < 0 else self._texts[symbol]

    def _bytes(self, symbol: int) -> bytes:
        return self._text(symbol).encode(errors="surrogateescape")

    @cached_property
    def _texts(self) -> list[str]:
        return [entry.decode() for entry in self._bpe.entries]

    @cached_property
    def _mergeable(self) -> Mapping[str, int]:
        return self._bpe.texts_of(EntryType.NORMAL, EntryType.UNUSED)

    @cached_property
    def _user_defined(self) -> Prefixes:
        return Prefixes(self._bpe.texts_of(EntryType.USER_DEFINED))

    @cached_property
    def _frozen(self) -> set[int]:
        return set(self._bpe.texts_of(EntryType.USER_DEFINED).values())
