"""Unigram's Viterbi search, with each engine's rounding. `reference/unigram.py` gives the rules.

A piece is never cut into parts, because the rounding of a sum depends on all the text before it.
"""

from typing import NamedTuple

import numpy as np

from equivalence.errors import InexpressibleError
from equivalence.fast.jit import Array, Step, helper, kernel
from equivalence.fast.memory import as_float32, lesser, width_at
from equivalence.fast.merger import MergeTables, single_tokens
from equivalence.fast.parts import CompiledAlgorithm, Parts, row_of
from equivalence.fast.pieces import pack
from equivalence.fast.store import stored_if_large
from equivalence.fast.strings import (
    strings_in,
)
from equivalence.fast.trie import NO_VALUE, child, trie_of, value_at
from equivalence.fast.unknown import UNKNOWN, Unknowns, resolving_step, unknown_tables, unknowns_in
from equivalence.model import EntryType, Unigram, UnigramRules
from equivalence.reference.unigram import LARGEST_SUM, UnigramEncoder

# The last token of a path is one number: its length in bytes, and then this many bits for its id.
_ID_BITS = 21
_MOST_BYTES = 1023
_ID_MASK = (1 << _ID_BITS) - 1


class _Lattice(NamedTuple):
    entries: Array
    # The score of each id, and last that of an unknown character.
    scores: Array
    longest_entry: int
    # Whether a sum is rounded to float32 when it is kept, and whether before it is compared. In the second case large
    # sums are also brought back to zero.
    keeps_float32: bool
    compares_float32: bool


def unigram_tables(unigram: Unigram) -> MergeTables:
    """The tables of a Unigram model."""
    as_tokenizers = unigram.rules is UnigramRules.TOKENIZERS
    keeps_float32 = unigram.rules in (UnigramRules.SENTENCEPIECE, UnigramRules.SENTENCEPIECE_0_2_1)
    rounding = keeps_float32, unigram.rules is UnigramRules.SENTENCEPIECE
    longest = max([4, *map(len, unigram.entries)])
    if len(unigram.entries) >= 1 << _ID_BITS:
        raise InexpressibleError(f"ids must be below {(1 << _ID_BITS) - 1:,}")
    if longest > _MOST_BYTES:
        raise InexpressibleError(f"an entry has more than {_MOST_BYTES:,} bytes")

    def algorithm_of(trie: Array, scores: Array, *resolving: Array) -> CompiledAlgorithm:
        lattice = _Lattice(trie, scores, longest, *rounding)
        return _algorithm(lattice, unknowns_in(resolving, trie if as_tokenizers else trie_of({})))

    def build() -> list[Array]:
        ids = {
            text.encode(): i for text, i in unigram.texts_of(EntryType.NORMAL, EntryType.USER_DEFINED).items()
        }
        reference, replaced = UnigramEncoder(unigram), {}
        if as_tokenizers and (unknown_id := unigram.unknown_id) is not None and unknown_id in unigram.tokens:
            replaced[unknown_id] = [UNKNOWN] * len(unigram.entries[unknown_id].decode())
        arrays = [trie_of(ids), np.array([*reference.scores, reference.unknown_score], np.float64)]
        arrays += unknown_tables(unigram, replaced)
        tokens = single_tokens(algorithm_of(*arrays), pack([*filter(None, ids)]))
        return [tokens.slots, tokens.data, *arrays]

    slots, data, *arrays = stored_if_large(unigram, build)
    return MergeTables(algorithm_of(*arrays), strings_in(slots, data))


def _algorithm(lattice: _Lattice, unknowns: Unknowns) -> CompiledAlgorithm:
    def steps(parts: Parts, longest: int) -> list[Step]:
        sums = np.zeros(_MOST_BYTES + 1, np.float64)
        return [_search.bind(lattice, parts, sums), resolving_step(unknowns, parts, longest)]

    return CompiledAlgorithm(steps)


@kernel
def _search(count: int, lattice: _Lattice, parts: Parts, sums: Array) -> int:
    """Writes the symbols of each part's best path."""
    for part in range(count):
        start, stop, place = row_of(parts.rows, part)
        _find_paths(lattice, parts, start, stop - start, place, sums)
        parts.pool[place] = _read_path(parts.pool, place, stop - start)
    return count


@helper
def _read_path(pool: Array, place: int, size: int) -> int:
    """Replaces the last tokens of `size` positions with the symbols of the best path. Returns how many they are."""
    # The path is read from its end. Its symbols gather at the end of the room, and then move to the front.
    end = first = place + size
    while end > place:
        token = pool[end]
        pool[first], first, end = token & _ID_MASK, first - 1, end - (token >> _ID_BITS)
    for index in range(1, place + size - first + 1):
        pool[place + index] = pool[first + index]
    return place + size - first


@helper
def _find_paths(lattice: _Lattice, parts: Parts, first: int, size: int, place: int, sums: Array) -> None:
    """Rules 1 to 3: finds the best path to each position of the `size` bytes from `data[first]` on.

    Positions are counted as places in the pool. There each has the last token of its best path, or 0 until some path
    ends there. `sums` is a ring with the sums of those paths.
    """
    data, pool, start, stop, shift = parts.data, parts.pool, place, place + size, first - place
    for end in range(start + 1, stop + 1):
        pool[end] = 0
    sums[start & _MOST_BYTES], unknown = 0.0, len(lattice.scores) - 1
    while start < stop:
        here, width = sums[start & _MOST_BYTES], width_at(data, start + shift)
        if lattice.compares_float32 and (here > LARGEST_SUM or here < -LARGEST_SUM):
            for end in range(start + 1, start + lattice.longest_entry + 1):
                sums[end & _MOST_BYTES] = as_float32(sums[end & _MOST_BYTES] - here)
            here = 0.0
        node, end = lattice.entries[0], start
        while end < start + width:
            node, end = child(lattice.entries, node, data[end + shift]), end + 1
        if value_at(node) == NO_VALUE:
            _extend(lattice, pool, sums, start, end, unknown, here, lattice.keeps_float32)
        while node:
            _extend(lattice, pool, sums, start, end, value_at(node), here, lattice.compares_float32)
            node, end = child(lattice.entries, node, data[end + shift]) if end < stop else 0, end + 1
        start += width


@helper
def _extend(
    lattice: _Lattice, pool: Array, sums: Array, start: int, end: int, token: int, here: float, rounds: bool
) -> None:
    """Rule 3: extends the path whose sum is `here` by a token. With `rounds`, the sum is compared as float32.

    A token of NO_VALUE changes nothing. A branch for that case would often be mispredicted.
    """
    exact = here + lattice.scores[lesser(token, len(lattice.scores) - 1)]
    rounded, best, last = as_float32(exact), sums[end & _MOST_BYTES], pool[end]
    wins = (token != NO_VALUE) & ((last == 0) | ((rounded if rounds else exact) > best))
    sums[end & _MOST_BYTES] = (rounded if lattice.keeps_float32 else exact) if wins else best
    pool[end] = end - start << _ID_BITS | token if wins else last
