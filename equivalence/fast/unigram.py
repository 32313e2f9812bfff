"""Unigram's Viterbi search, with each engine's rounding. `reference/unigram.py` gives the rules.

The rounding of a sum depends on all the text before it, so a word's best path may too. A *word* here starts at a marker
of a space that no entry can cross. Its path is remembered with its *margin*: by how much, at least, each of its tokens
would win without rounding. Where rounding cannot make up that margin, the path is used again, and only its own scores
are added. Otherwise the word is searched again.
"""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from equivalence.errors import InexpressibleError
from equivalence.fast.jit import Array, Step, helper, kernel
from equivalence.fast.memo import MOST_NUMBERS, Memo, empty_memo, forget_if_full, recall, remember
from equivalence.fast.memory import (
    SPARE,
    WINDOW,
    as_float32,
    bytes_between,
    copy,
    lesser,
    lowest_bit,
    prefetch,
    reserved,
    width_at,
    word_at,
)
from equivalence.fast.merger import MergeTables, single_tokens
from equivalence.fast.parts import CompiledAlgorithm, Parts, row_of
from equivalence.fast.pieces import PackedPieces, pack
from equivalence.fast.store import stored_if_large
from equivalence.fast.strings import NOT_FOUND, home, key_of, strings_in
from equivalence.fast.trie import NO_VALUE, child, trie_of, value_at
from equivalence.fast.unknown import UNKNOWN, Unknowns, resolving_step, unknown_tables, unknowns_in
from equivalence.model import EntryType, Unigram, UnigramRules
from equivalence.model.alphabet import MARKER
from equivalence.reference.unigram import LARGEST_SUM, UnigramEncoder

# The last token of a path is one number: its length in bytes, and then this many bits for its id.
_ID_BITS = 21
_MOST_BYTES = 1023
_ID_MASK = (1 << _ID_BITS) - 1
_MARKER = MARKER.encode()
_MARKER_WORD = int.from_bytes(_MARKER, "little")
_BEFORE_MARKER = re.compile(b".(?=%b)" % _MARKER, re.DOTALL)
# A longer word seldom comes again.
_LONGEST_WORD = 64
# Twice the most that rounding changes a number, relative to its size, and a little more.
_FLOAT32_ERROR, _FLOAT64_ERROR = 1.01 * 2.0**-23, 1.01 * 2.0**-52
# Larger than any sum, and small enough for a float32.
_FAR = 1e37


class _Lattice(NamedTuple):
    entries: Array
    # The score of each id, and last that of an unknown character.
    scores: Array
    longest_entry: int
    # Whether a sum is rounded to float32 when it is kept, and whether before it is compared. In the second case large
    # sums are also brought back to zero.
    keeps_float32: bool
    compares_float32: bool
    # One number: the greatest size of a score.
    largest_score: Array
    # For each byte, whether some entry has it before a marker.
    before_marker: Array


class _Work(NamedTuple):
    # Rings with a place for each position: the sum of its best path, and the closest that another came to that.
    sums: Array
    leads: Array
    # Where each of the next few words ends.
    ends: Array
    # At the place that the memo gives for a word: its margin, the number of its symbols, and the symbols.
    words: Memo
    paths: Array
    # The same memory, as float32.
    margins: Array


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

    def algorithm_of(
        trie: Array, scores: Array, before_marker: Array, *resolving: Array
    ) -> CompiledAlgorithm:
        lattice = _Lattice(trie, scores, longest, *rounding, abs(scores).max(keepdims=True), before_marker)
        return _algorithm(lattice, unknowns_in(resolving, trie if as_tokenizers else trie_of({})))

    def build() -> list[Array]:
        trie, before_marker, entries = _of_entries(unigram.entries, unigram.types)
        reference, replaced = UnigramEncoder(unigram), {}
        if as_tokenizers and (unknown_id := unigram.unknown_id) is not None and unknown_id in unigram.tokens:
            replaced[unknown_id] = [UNKNOWN] * len(unigram.entries[unknown_id].decode())
        scores = np.array([*reference.scores, reference.unknown_score], np.float64)
        arrays = [trie, scores, before_marker, *unknown_tables(unigram, replaced)]
        tokens = single_tokens(algorithm_of(*arrays), entries)
        return [tokens.slots, tokens.data, *arrays]

    slots, data, *arrays = stored_if_large(unigram, build)
    return MergeTables(algorithm_of(*arrays), strings_in(slots, data))


@lru_cache(maxsize=2)
def _of_entries(
    entries: tuple[bytes, ...], types: tuple[EntryType, ...]
) -> tuple[Array, Array, PackedPieces]:
    """The tables that no score or setting changes: the trie, `before_marker`, and the entries that match text."""
    matching = (EntryType.NORMAL, EntryType.USER_DEFINED)
    ids = {entry: i for i, entry in enumerate(entries) if entry and types[i] in matching}
    before = {
        byte for entry in ids if entry.find(_MARKER, 1) > 0 for (byte,) in _BEFORE_MARKER.findall(entry)
    }
    return trie_of(ids), np.array([byte in before for byte in range(256)], np.uint8), pack([*ids])


def _algorithm(lattice: _Lattice, unknowns: Unknowns) -> CompiledAlgorithm:
    def steps(parts: Parts, longest: int) -> list[Step]:
        paths = reserved(MOST_NUMBERS + _LONGEST_WORD + 2 + SPARE, np.int32)
        sums, leads = np.zeros((2, _MOST_BYTES + 1), np.float64)
        work = _Work(sums, leads, np.zeros(32, np.int32), empty_memo(), paths, paths.view(np.float32))
        return [_search.bind(lattice, parts, work), resolving_step(unknowns, parts, longest)]

    return CompiledAlgorithm(steps)


@kernel
def _search(count: int, lattice: _Lattice, parts: Parts, work: _Work) -> int:
    """Writes the symbols of each part's best path, word by word."""
    for part in range(count):
        first, stop, place = row_of(parts.rows, part)
        start, written, total = first, place, 0.0
        while start < stop:
            for index in range(_next_words(lattice, parts.data, work, start, stop)):
                end = work.ends[index]
                # A word that is a whole part is in the cache of parts.
                is_kept = end - start <= _LONGEST_WORD and end - start < stop - first
                written, total = _put_word(lattice, parts, work, start, end, written, total, is_kept)
                start = end
        parts.pool[place] = written - place
    return count


@helper
def _next_words(lattice: _Lattice, data: Array, work: _Work, start: int, stop: int) -> int:
    """Lists the ends of the next few words, and prefetches their slots in the memo. Returns how many they are."""
    count = 0
    while start < stop and count < len(work.ends):
        work.ends[count] = end = _word_end(lattice, data, start, stop)
        if end - start <= _LONGEST_WORD:
            prefetch(work.words.table.slots, home(work.words.table, key_of(data, start, end)))
        start, count = end, count + 1
    return count


@helper
def _word_end(lattice: _Lattice, data: Array, at: int, stop: int) -> int:
    """The next marker after `at` that no entry can cross, or `stop`."""
    lead = _MARKER_WORD & 0xFF
    while True:
        at += 1 + lowest_bit(bytes_between(data, at + 1, lead, lead) | 1 << WINDOW - 1)
        if at >= stop:
            return stop
        if word_at(data, at) & 0xFFFFFF == _MARKER_WORD and not lattice.before_marker[data[at - 1]]:
            return at


@helper
def _put_word(
    lattice: _Lattice,
    parts: Parts,
    work: _Work,
    start: int,
    stop: int,
    last: int,
    total: float,
    is_kept: bool,
) -> tuple[int, float]:
    """Writes a word's symbols after `pool[last]`. `total` is the sum before it. Returns the new `last` and `total`."""
    pool, size, error = parts.pool, stop - start, _rounding_error(lattice, total, stop - start)
    key = key_of(parts.data, start, stop if is_kept else start)
    place = recall(work.words, parts.data, key)
    if place != NOT_FOUND and work.margins[place] > error:
        for index in range(work.paths[place + 1]):
            pool[last + 1] = symbol = work.paths[place + 2 + index]
            total, last = total + lattice.scores[symbol], last + 1
            total = as_float32(total) if lattice.keeps_float32 else total
        return last, total
    _find_paths(lattice, parts, start, size, last, work, total)
    length, lead = _read_path(pool, last, size, work.leads)
    if is_kept and place == NOT_FOUND and lead > error:
        forget_if_full(work.words)
        place = remember(work.words, parts.data, key, length + 2)
        work.margins[place], work.paths[place + 1] = 0.99 * (lead - error), length
        copy(work.paths, place + 2, pool, last + 1, last + 1 + length)
    return last + length, work.sums[last + size & _MOST_BYTES]


@helper
def _rounding_error(lattice: _Lattice, total: float, size: int) -> float:
    """The most that rounding can change the difference between two paths through `size` bytes that follow `total`.

    Each path has at most `size` tokens, and each token rounds once. If the sums might be brought back to zero on the
    way, or overflow, the result is beyond every margin.
    """
    largest = (total if total > 0.0 else -total) + size * lattice.largest_score[0] + 1.0
    if largest < (LARGEST_SUM - 1.0 if lattice.compares_float32 else _FAR):
        error: float = size * largest * (_FLOAT32_ERROR if lattice.keeps_float32 else _FLOAT64_ERROR)
        return error
    return _FAR


@helper
def _read_path(pool: Array, place: int, size: int, leads: Array) -> tuple[int, float]:
    """Replaces the last tokens of `size` positions with the symbols of the best path.

    Returns how many they are, and the least lead of any.
    """
    # The path is read from its end. Its symbols gather at the end of the room, and then move to the front.
    end = first = place + size
    least = _FAR
    while end > place:
        token, lead = pool[end], leads[end & _MOST_BYTES]
        pool[first], first, end = token & _ID_MASK, first - 1, end - (token >> _ID_BITS)
        least = lead if lead < least else least
    for index in range(1, place + size - first + 1):
        pool[place + index] = pool[first + index]
    return place + size - first, least


@helper
def _find_paths(
    lattice: _Lattice, parts: Parts, first: int, size: int, place: int, work: _Work, total: float
) -> None:
    """Rules 1 to 3: finds the best path to each position of the `size` bytes from `data[first]` on.

    Positions are counted as places in the pool. There each has the last token of its best path, or 0 until some path
    ends there. `total` is the sum of the text before.
    """
    data, pool, start, stop, shift = parts.data, parts.pool, place, place + size, first - place
    for end in range(start + 1, stop + 1):
        pool[end] = 0
    sums, unknown = work.sums, len(lattice.scores) - 1
    sums[start & _MOST_BYTES] = total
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
            _extend(lattice, pool, work, start, end, unknown, here, lattice.keeps_float32)
        while node:
            _extend(lattice, pool, work, start, end, value_at(node), here, lattice.compares_float32)
            node, end = child(lattice.entries, node, data[end + shift]) if end < stop else 0, end + 1
        start += width


@helper
def _extend(
    lattice: _Lattice, pool: Array, work: _Work, start: int, end: int, token: int, here: float, rounds: bool
) -> None:
    """Rule 3: extends the path whose sum is `here` by a token. With `rounds`, the sum is compared as float32.

    A token of NO_VALUE changes nothing. A branch for that case would often be mispredicted.
    """
    exact = here + lattice.scores[lesser(token, len(lattice.scores) - 1)]
    rounded, ring, last = as_float32(exact), end & _MOST_BYTES, pool[end]
    best, lead, compared = work.sums[ring], work.leads[ring], rounded if rounds else exact
    wins = (token != NO_VALUE) & ((last == 0) | (compared > best))
    work.sums[ring] = (rounded if lattice.keeps_float32 else exact) if wins else best
    pool[end] = end - start << _ID_BITS | token if wins else last
    distance = compared - best if compared > best else best - compared
    lead = distance if (token != NO_VALUE) & (distance < lead) else lead
    work.leads[ring] = lead if last else _FAR
