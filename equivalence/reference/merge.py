"""Merging: how one piece becomes tokens.

1. With whole-piece lookup, a piece that is an entry is that one token, and nothing below applies.
2. The piece starts as symbols: its bytes, or its characters. All but the first take the continuing prefix,
   and the last takes the end-of-word suffix.
3. A symbol that is no entry becomes `<0xHH>` tokens if byte fallback is on and each of its bytes has one;
   failing that the unknown token; failing that nothing, and its neighbours meet.
4. Of all the neighbours that may join, join the one pair of lowest rank, the leftmost on a tie. Repeat.

With a merge list the listed pairs may join, and a pair's rank is its last place in the list. With ranks, any
neighbours may join whose concatenation is an entry, and the rank is that entry's id.

    merges `b c`, `a b`            "abc"   ->  a bc       the earlier merge wins
    merges `a a`                   "aaa"   ->  aa a       leftmost on a tie
    merges `ab a`, `a b`           "abab"  ->  aba b      one occurrence at a time
    merges `b c`, `a b`, `ab c`    "abcx"  ->  a bc x     `a bc` is not listed
    ranks  `bc`, `ab`, `abc`       "abcx"  ->  abc x      but its concatenation has a rank
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from heapq import heapify, heappop, heappush
from typing import NamedTuple
from weakref import WeakKeyDictionary

from equivalence.model import Bpe
from equivalence.model.alphabet import from_mixed_spelling, to_stand_ins

# The rank of a pair, and the id that it becomes.
Joined = tuple[int, int]

_BYTES = [bytes([byte]) for byte in range(256)]
_REMEMBERED_PIECES = 1 << 17
_REMEMBERED_BYTES = 64


class Merge(NamedTuple):
    """One join: `left` and `right`, which start `byte_start` bytes into the piece, become one token."""

    rank: int
    left: bytes
    right: bytes
    byte_start: int


class Merger:
    def __init__(self, bpe: Bpe) -> None:
        self._bpe = bpe
        self._memory: dict[bytes, tuple[int, ...]] = {}

    def remembered(self, piece: bytes) -> tuple[int, ...]:
        """`merge`, memoised for short pieces."""
        ids = self._memory.get(piece)
        if ids is None:
            ids = tuple(self.merge(piece))
            if len(self._memory) >= _REMEMBERED_PIECES:
                self._memory.clear()
            if len(piece) <= _REMEMBERED_BYTES:
                self._memory[piece] = ids
        return ids

    def merge(self, piece: bytes, lookup: bool = True) -> list[int]:
        if lookup and (whole := self.whole(piece)) is not None:
            return [whole]
        ids: list[int | None] = list(self.symbols(piece))
        for _ in _joins(ids, self.join):
            pass
        return [token_id for token_id in ids if token_id is not None and token_id >= 0]

    def trace(self, piece: bytes) -> list[Merge]:
        """The joins that `merge` makes, in order."""
        if self.whole(piece) is not None:
            return []
        symbols = list(self._placed_symbols(piece))
        return [
            Merge(rank, self.token(left), self.token(right), symbols[at][1])
            for rank, at, left, right in _joins([token_id for token_id, _ in symbols], self.join)
        ]

    def whole(self, piece: bytes) -> int | None:
        """Rule 1: the id that whole-piece lookup gives, if any."""
        return self.entries.get(piece) if self._bpe.whole_piece_lookup else None

    def symbols(self, piece: bytes) -> list[int]:
        """Rules 2 and 3. Under ranks a byte that is no entry may still join, and goes by the id `~byte`."""
        if self._byte_ids:
            return list(map(self._byte_ids.__getitem__, piece))
        return [token_id for token_id, _ in self._placed_symbols(piece)]

    def join(self, left: int, right: int) -> Joined | None:
        """The rank of two neighbours and the id that they become, if they may join."""
        bpe = self._bpe
        if bpe.merges is not None:
            return self.listed.get((left, right))
        tokens = self._tokens
        rank = bpe.vocabulary.get(tokens[left] + tokens[right].removeprefix(bpe.continuing_prefix))
        return None if rank is None else (rank, rank)

    def token(self, token_id: int) -> bytes:
        return self._tokens[token_id]

    def _placed_symbols(self, piece: bytes) -> Iterator[tuple[int, int]]:
        """Each symbol's id, and its offset in the piece."""
        bpe, entries = self._bpe, self._bpe.vocabulary
        unknown_id = None if bpe.unknown_token is None else entries.get(bpe.unknown_token)
        characters = piece if bpe.byte_level else piece.decode(errors="surrogateescape")
        # An unknown waits for the next entry or unknown, so byte tokens overtake it (tokenizers 0.23).
        waiting: list[tuple[int, int]] = []
        end = 0
        for unit in characters:
            symbol = _BYTES[unit] if isinstance(unit, int) else unit.encode(errors="surrogateescape")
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
            elif bpe.merges is None and isinstance(unit, int):
                yield ~unit, start
        yield from waiting

    def _fallback(self, symbol: bytes) -> list[int]:
        bpe = self._bpe
        if not bpe.byte_fallback or (bpe.byte_level and not bpe.merges_stand_ins):
            return []
        spelling = to_stand_ins(symbol).encode() if bpe.byte_level else symbol
        names = [b"<0x%02X>" % byte for byte in spelling]
        return [bpe.vocabulary[name] for name in names] if all(n in bpe.vocabulary for n in names) else []

    @cached_property
    def _byte_ids(self) -> list[int] | None:
        """The id of each byte, in the usual case that nothing else decides a symbol."""
        bpe = self._bpe
        plain = bpe.byte_level and not bpe.continuing_prefix and not bpe.end_of_word_suffix
        if plain and all(byte in bpe.vocabulary for byte in _BYTES):
            return [bpe.vocabulary[byte] for byte in _BYTES]
        return None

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
        return tokens | {~byte: token for byte, token in enumerate(_BYTES)}

    @cached_property
    def listed(self) -> dict[tuple[int, int], Joined]:
        """A merge that names a missing entry can never fire."""
        entry = self._bpe.vocabulary.get
        skip = len(self._bpe.continuing_prefix)
        listed = {}
        for rank, (left, right) in enumerate(self._bpe.merges or ()):
            left_id, right_id, joined_id = entry(left), entry(right), entry(left + right[skip:])
            if left_id is not None and right_id is not None and joined_id is not None:
                listed[left_id, right_id] = rank, joined_id
        return listed


def _joins(
    ids: list[int | None], join: Callable[[int, int], Joined | None]
) -> Iterator[tuple[int, int, int, int]]:
    """Rule 4, in place: a joined token takes its left part's slot, and its right part's slot becomes None.

    Yields the rank, the slot and the two ids of each join. Scanning for the best pair would take quadratic
    time, so the pairs wait in a heap, as `rank * size + slot`. One that has changed since is passed over.
    """
    size = len(ids)
    following = list(range(1, size + 1))
    preceding = list(range(-1, size))
    tokens: list[int] = ids  # type: ignore[assignment]  # no link leads to an emptied slot
    pairs = [*map(join, tokens, tokens[1:]), None]
    heap = [pair[0] * size + slot for slot, pair in enumerate(pairs) if pair]
    heapify(heap)
    while heap:
        rank, slot = divmod(heappop(heap), size)
        pair = pairs[slot]
        if pair is None or pair[0] != rank:
            continue
        right = following[slot]
        yield rank, slot, tokens[slot], tokens[right]
        ids[slot], ids[right] = pair[1], None
        pairs[slot] = pairs[right] = None
        following[slot] = following[right]
        preceding[following[slot]] = slot
        for left in (preceding[slot], slot):
            if left >= 0 and following[left] < size:
                pair = pairs[left] = join(tokens[left], tokens[following[left]])
                if pair:
                    heappush(heap, pair[0] * size + left)


_MERGERS: WeakKeyDictionary[Bpe, Merger] = WeakKeyDictionary()


def merger_of(bpe: Bpe) -> Merger:
    """The one merger of a vocabulary, whose tables every variant of a model shares."""
    merger = _MERGERS.get(bpe)
    if merger is None:
        # It holds a twin of the record: holding the key itself would keep both alive for ever.
        merger = _MERGERS[bpe] = Merger(replace(bpe))
    return merger
