"""BPE by ranks or by a merge list: how one piece becomes tokens.

1. With whole-piece lookup, a piece that is an entry is that one token, and nothing below applies.
2. The piece starts as symbols: its bytes, or its characters. All but the first take the continuing prefix,
   and the last takes the end-of-word suffix.
3. A symbol that is no entry becomes `<0xHH>` tokens if byte fallback is on and each of its bytes has one;
   failing that the unknown token, once for a whole run with `fuse_unknown`; failing that nothing, and its
   neighbours meet. With ranks, such a byte stays, may join a neighbour, and is dropped only if it has not.
4. Of all the neighbours that may join, join the one pair of lowest rank, the leftmost on a tie. Repeat.

With a merge list the listed pairs may join, and a pair's rank is its last place in the list. With ranks, any
neighbours may join whose concatenation is an entry, and the rank is that entry's id.

    merges `b c`, `a b`            "abc"   ->  a bc       the earlier merge wins
    merges `a a`                   "aaa"   ->  aa a       leftmost on a tie
    merges `ab a`, `a b`           "abab"  ->  aba b      one occurrence at a time
    merges `b c`, `a b`, `ab c`    "abcx"  ->  a bc x     `a bc` is not listed
    ranks  `bc`, `ab`, `abc`       "abcx"  ->  abc x      but its concatenation has a rank

`merge_heap` gives the same ids more quickly.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import assert_never

from equivalence.model import Bpe, ByList, ByRank
from equivalence.model.alphabet import BYTE_ENTRIES, BYTES, from_mixed_spelling, to_stand_ins

# The rank of a pair, and the id that it becomes.
Joined = tuple[int, int]
# A function that gives the `Joined` of two neighbouring ids, or None if they may not join.
Join = Callable[[int, int], Joined | None]


def join_plainly(ids: list[int], join: Join) -> list[int]:
    """Joins the pair of lowest rank, the leftmost on a tie, until no neighbours may join."""
    while True:
        candidates = []
        for position, (left, right) in enumerate(pairwise(ids)):
            if joined := join(left, right):
                rank, joined_id = joined
                candidates.append((rank, position, joined_id))
        if not candidates:
            return ids
        _, position, joined_id = min(candidates)
        ids = [*ids[:position], joined_id, *ids[position + 2 :]]


class PlainMerger:
    """Merges a piece by the rules above, as they are written. The time is quadratic in the piece's length."""

    def __init__(self, bpe: Bpe) -> None:
        self._bpe = bpe

    def merge(self, piece: bytes, lookup: bool = True) -> list[int]:
        """The ids of a piece. Without `lookup`, rule 1 is skipped."""
        if lookup and (whole := self.whole(piece)) is not None:
            return [whole]
        return [token_id for token_id in self.join_all(self.symbols(piece)) if token_id >= 0]

    def whole(self, piece: bytes) -> int | None:
        """Rule 1: the id that whole-piece lookup gives, if any."""
        return self.entries.get(piece) if self._bpe.whole_piece_lookup else None

    def join_all(self, ids: list[int]) -> list[int]:
        """Rule 4: the ids that are left when no neighbours may join any more."""
        return join_plainly(ids, self.join)

    def join(self, left: int, right: int) -> Joined | None:
        """The rank of two neighbours and the id that they become. None if they may not join."""
        bpe = self._bpe
        if isinstance(bpe.order, ByList):
            return self.listed.get((left, right))
        if isinstance(bpe.order, ByRank):
            together = self._tokens[left] + self._tokens[right].removeprefix(bpe.continuing_prefix)
            token_id = bpe.vocabulary.get(together)
            return None if token_id is None else (token_id, token_id)
        assert_never(bpe.order)

    def symbols(self, piece: bytes) -> list[int]:
        """Rules 2 and 3: the ids that a piece starts as.

        With ranks, a byte that is no entry may still join a neighbour. Until then it has the negative id `~byte`.
        """
        return [token_id for token_id, _ in self.placed_symbols(piece)]

    def placed_symbols(self, piece: bytes) -> Iterator[tuple[int, int]]:
        """Each symbol's id, and its offset in the piece."""
        bpe, entries = self._bpe, self._bpe.vocabulary
        unknown_id = None if bpe.unknown_token is None else entries.get(bpe.unknown_token)
        characters = piece if bpe.byte_level else piece.decode(errors="surrogateescape")
        # As in tokenizers 0.23, an unknown token is held back until the next entry or unknown token, so
        # byte tokens that follow it come out before it.
        waiting: list[tuple[int, int]] = []
        end = 0
        for unit in characters:
            symbol = BYTES[unit] if isinstance(unit, int) else unit.encode(errors="surrogateescape")
            start, end = end, end + len(symbol)
            if start:
                symbol = bpe.continuing_prefix + symbol
            if end == len(piece):
                symbol += bpe.end_of_word_suffix
            if symbol in entries:
                if waiting:
                    yield waiting.pop()
                yield entries[symbol], start
            elif fallback := self._fallback(symbol):
                yield from (
                    (token_id, min(start + index, end - 1)) for index, token_id in enumerate(fallback)
                )
            elif unknown_id is not None:
                if waiting and not bpe.fuse_unknown:
                    yield waiting.pop()
                waiting = waiting or [(unknown_id, start)]
            elif isinstance(bpe.order, ByRank) and isinstance(unit, int):
                yield ~unit, start
        yield from waiting

    def _fallback(self, symbol: bytes) -> list[int]:
        """The ids of the symbol's `<0xHH>` tokens. Empty if byte fallback is off or one of them is missing."""
        bpe = self._bpe
        if not bpe.byte_fallback or (bpe.byte_level and not bpe.merges_stand_ins):
            return []
        spelling = to_stand_ins(symbol).encode() if bpe.byte_level else symbol
        names = [BYTE_ENTRIES[byte] for byte in spelling]
        return [bpe.vocabulary[name] for name in names] if all(n in bpe.vocabulary for n in names) else []

    def token(self, token_id: int) -> bytes:
        """The token of an id, or the byte of a negative one."""
        return self._tokens[token_id]

    @cached_property
    def entries(self) -> Mapping[bytes, int]:
        """What whole-piece lookup sees: the vocabulary, and foreign entries that spell other bytes."""
        bpe = self._bpe
        if bpe.merges_stand_ins or not bpe.foreign_entries:
            return bpe.vocabulary
        foreign = {from_mixed_spelling(entry): token_id for entry, token_id in bpe.foreign_entries.items()}
        return {**foreign, **bpe.vocabulary}

    @cached_property
    def _tokens(self) -> dict[int, bytes]:
        tokens = {token_id: token for token, token_id in self.entries.items()}
        return tokens | {~byte: token for byte, token in enumerate(BYTES)}

    @cached_property
    def listed(self) -> dict[tuple[int, int], Joined]:
        """The rank and result of each listed pair of ids. A merge that names a missing entry is left out."""
        entry = self._bpe.vocabulary.get
        skip = len(self._bpe.continuing_prefix)
        listed = {}
        for rank, (left, right) in enumerate(self._bpe.listed_merges):
            left_id, right_id, joined_id = entry(left), entry(right), entry(left + right[skip:])
            if left_id is not None and right_id is not None and joined_id is not None:
                listed[left_id, right_id] = rank, joined_id
        return listed
