"""Unigram's Viterbi search, with each engine's rounding. `reference/unigram.py` gives the rules.

A piece is never cut into parts, because the rounding of a sum depends on all the text before it.
"""

from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, Step, helper, kernel
from equivalence.fast.memory import lesser, width_at
from equivalence.fast.merger import MergeTables, single_tokens
from equivalence.fast.parts import CompiledAlgorithm, Parts, row_of
from equivalence.fast.pieces import pack
from equivalence.fast.store import stored_if_large
from equivalence.fast.strings import strings_in
from equivalence.fast.trie import NO_VALUE, child, trie_of, value_at
from equivalence.fast.unknown import UNKNOWN, Unknowns, resolving_step, unknown_tables, unknowns_in
from equivalence.model import EntryType, Unigram, UnigramRules
from equivalence.reference.unigram import LARGEST_SUM, UnigramEncoder


class _Lattice(NamedTuple):
    entries: Array
    # The score of each id, and last that of an unknown character.
    scores: Array
    longest_entry: int
    # Whether a sum is rounded to float32 when it is kept, and whether before it is compared. In the second case large
    # sums are also brought back to zero.
    keeps_float32: bool
    compares_float32: bool


class _Paths(NamedTuple):
    # For each byte of a part, the best path that ends before it: its sum, and its last token. A token is its length
    # in bytes in the high half of a word, and its id in the low half. It is 0 until some path ends there.
    sums: Array
    last: Array


def unigram_tables(unigram: Unigram) -> MergeTables:
    """The tables of a Unigram model."""
    as_tokenizers = unigram.rules is UnigramRules.TOKENIZERS
    keeps_float32 = unigram.rules in (UnigramRules.SENTENCEPIECE, UnigramRules.SENTENCEPIECE_0_2_1)
    rounding = keeps_float32, unigram.rules is UnigramRules.SENTENCEPIECE
    longest = max([4, *map(len, unigram.entries)])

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
        paths = _Paths(np.empty(longest + 1, np.float64), np.empty(longest + 1, np.int64))
        return [_search.bind(lattice, parts, paths), resolving_step(unknowns, parts, longest)]

    return CompiledAlgorithm(steps)


@kernel
def _search(count: int, lattice: _Lattice, parts: Parts, paths: _Paths) -> int:
    """Writes the symbols of each part's best path."""
    for part in range(count):
        start, stop, place = row_of(parts.rows, part)
        _find_paths(lattice, parts.data, start, stop - start, paths)
        # The path is read from its end, and then turned round.
        end, low, high = stop - start, place + 1, place
        while end:
            parts.pool[high + 1], high, end = paths.last[end], high + 1, end - (paths.last[end] >> 32)
        parts.pool[place] = high - place
        while low < high:
            parts.pool[low], parts.pool[high] = parts.pool[high], parts.pool[low]
            low, high = low + 1, high - 1
    return count


@helper
def _find_paths(lattice: _Lattice, data: Array, first: int, size: int, paths: _Paths) -> None:
    """Rules 1 to 3: finds the best path to each position of the `size` bytes from `data[first]` on."""
    for end in range(size + 1):
        paths.last[end] = 0
    paths.sums[0], start, unknown = 0.0, 0, len(lattice.scores) - 1
    while start < size:
        here, width = paths.sums[start], width_at(data, first + start)
        if lattice.compares_float32 and abs(here) > LARGEST_SUM:
            for end in range(start + 1, lesser(start + lattice.longest_entry, size) + 1):
                paths.sums[end] = np.float32(paths.sums[end] - here)
            here = 0.0
        node, end = lattice.entries[0], start
        while end < start + width:
            node, end = child(lattice.entries, node, data[first + end]), end + 1
        if value_at(node) == NO_VALUE:
            _extend(lattice, paths, start, end, unknown, here, lattice.keeps_float32)
        while node:
            if value_at(node) != NO_VALUE:
                _extend(lattice, paths, start, end, value_at(node), here, lattice.compares_float32)
            node, end = child(lattice.entries, node, data[first + end]) if end < size else 0, end + 1
        start += width


@helper
def _extend(
    lattice: _Lattice, paths: _Paths, start: int, end: int, token: int, here: float, rounds: bool
) -> None:
    """Rule 3: extends the path whose sum is `here` by a token. With `rounds`, the sum is compared as float32."""
    exact = here + lattice.scores[token]
    rounded, best, last = np.float64(np.float32(exact)), paths.sums[end], paths.last[end]
    wins = (last == 0) | ((rounded if rounds else exact) > best)
    paths.sums[end] = (rounded if lattice.keeps_float32 else exact) if wins else best
    paths.last[end] = end - start << 32 | token if wins else last
