"""The rules of `merge`, made quick: a heap finds the next pair, and the ids of short pieces are remembered.

Nothing here adds a rule. The tests compare it with `PlainMerger` on random vocabularies of every kind.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from heapq import heapify, heappop, heappush
from typing import NamedTuple
from weakref import WeakKeyDictionary

from equivalence.model import Bpe
from equivalence.model.alphabet import BYTES
from equivalence.reference.merge import Join, PlainMerger

_REMEMBERED_PIECES = 1 << 17
_REMEMBERED_BYTES = 64


class Merge(NamedTuple):
    """One join: `left` and `right`, which start `byte_start` bytes into the piece, become one token."""

    rank: int
    left: bytes
    right: bytes
    byte_start: int


class Merger(PlainMerger):
    """Merges a piece of n symbols in time n log n."""

    def __init__(self, bpe: Bpe) -> None:
        super().__init__(bpe)
        # The same as `merge`, but the ids of short pieces are cached.
        self.remembered = remembering(self.merge)

    def join_all(self, ids: list[int]) -> list[int]:
        return join_by_heap(ids, self.join)

    def symbols(self, piece: bytes) -> list[int]:
        return list(map(self._byte_ids.__getitem__, piece)) if self._byte_ids else super().symbols(piece)

    def trace(self, piece: bytes) -> list[Merge]:
        """The joins that `merge` makes, in order."""
        if self.whole(piece) is not None:
            return []
        symbols = list(self.placed_symbols(piece))
        return [
            Merge(rank, self.token(left), self.token(right), symbols[at][1])
            for rank, at, left, right in joins([token_id for token_id, _ in symbols], self.join)
        ]

    @cached_property
    def _byte_ids(self) -> list[int] | None:
        """The id of each byte, if every byte is an entry and there are no affixes. Otherwise None."""
        bpe = self._bpe
        plain = bpe.byte_level and not bpe.has_affixes
        if plain and all(byte in bpe.vocabulary for byte in BYTES):
            return [bpe.vocabulary[byte] for byte in BYTES]
        return None


def remembering(merge: Callable[[bytes], list[int]]) -> Callable[[bytes], tuple[int, ...]]:
    """`merge`, with the ids of short pieces cached, and those of the latest long one.

    A model with no split has one long piece for each text, whose ids are needed again for its offsets and its diff.
    """
    short: dict[bytes, tuple[int, ...]] = {}
    long: dict[bytes, tuple[int, ...]] = {}

    def remembered(piece: bytes) -> tuple[int, ...]:
        ids = short.get(piece) or long.get(piece)
        if ids is None:
            ids = tuple(merge(piece))
            memory, most = (short, _REMEMBERED_PIECES) if len(piece) <= _REMEMBERED_BYTES else (long, 1)
            if len(memory) >= most:
                memory.clear()
            memory[piece] = ids
        return ids

    return remembered


def join_by_heap(ids: list[int], join: Join) -> list[int]:
    """The same ids as `join_plainly` gives, in time n log n."""
    slots: list[int | None] = list(ids)
    for _ in joins(slots, join):
        pass
    return [token_id for token_id in slots if token_id is not None]


def joins(ids: list[int | None], join: Join) -> Iterator[tuple[int, int, int, int]]:
    """Rule 4, in place: a joined token takes its left part's slot, and its right part's slot becomes None.

    Yields the rank, the slot and the two ids of each join. Scanning for the best pair would take quadratic
    time, so the pairs wait in a heap, as `rank * size + slot`. A pair that has changed since is skipped.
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
    """The merger of a vocabulary. It is made once, so that all variants of a model share its tables."""
    merger = _MERGERS.get(bpe)
    if merger is None:
        # The merger gets a copy of the record. If it held the key itself, neither would ever be freed.
        merger = _MERGERS[bpe] = Merger(replace(bpe))
    return merger
