"""SentencePiece's BPE, as tables for the merge loop. `reference/scored_merge.py` gives the rules.

An entry has a merge for each way to cut it into two symbols. A character that is no entry may be one of them: its
symbol is its code point plus the number of entries.

There is no split, so the text is cut at `seams`: places that no merge and no user-defined entry can cross.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from equivalence.errors import InexpressibleError
from equivalence.fast.jit import Array, Step, kernel
from equivalence.fast.memory import character_at
from equivalence.fast.merger import NO_ID, MergeTables, single_tokens
from equivalence.fast.merging import Rules, merging_step
from equivalence.fast.pairs import ABSENT, pairs_in, pairs_of
from equivalence.fast.parts import CompiledAlgorithm, Parts, row_of
from equivalence.fast.pieces import pack
from equivalence.fast.seams import NO_SEAMS, Seams, seams_between
from equivalence.fast.store import stored_if_large
from equivalence.fast.strings import strings_in
from equivalence.fast.symbols import fallback_ids_of
from equivalence.fast.trie import NO_VALUE, longest_key, trie_of
from equivalence.fast.unknown import UNKNOWN, resolving_step, unknown_tables, unknowns_in
from equivalence.model import EntryType, ScoredBpe
from equivalence.reference.merge_heap import join_by_heap
from equivalence.reference.scored_merge import ScoredMerger
from equivalence.unicode.charset import CODE_POINTS


class _Alphabet(NamedTuple):
    user_defined: Array
    # The symbol of each code point, up to the last one that is an entry.
    symbols: Array
    entries: int


def scored_bpe_tables(bpe: ScoredBpe) -> MergeTables:
    """The tables of a BPE model that merges by score."""
    entries = len(bpe.entries)
    if entries + CODE_POINTS >= ABSENT:
        raise InexpressibleError(f"ids must be below {ABSENT - CODE_POINTS:,}")
    missing_bytes = int((fallback_ids_of(bpe.vocabulary if bpe.byte_fallback else {}) == ABSENT).sum())
    # A run of unknown text may lie across a seam. Its parts give the ids of the whole if each byte has its own token,
    # or if none has and two unknown tokens that meet can be made one.
    is_text = bpe.unknown_id in bpe.tokens and bpe.types[bpe.unknown_id or 0] is not EntryType.UNKNOWN
    may_cut = missing_bytes == 0 or (missing_bytes == 256 and not is_text)

    def build() -> list[Array]:
        mergeable, kept = (
            bpe.texts_of(EntryType.NORMAL, EntryType.UNUSED),
            bpe.texts_of(EntryType.USER_DEFINED),
        )
        characters = {ord(text): token_id for text, token_id in mergeable.items() if len(text) == 1}
        symbols = np.arange(max(characters, default=0) + 1, dtype=np.int32) + entries
        symbols[[*characters]] = [*characters.values()]
        reference = ScoredMerger(bpe, join_by_heap)
        halves = [(a, b) for a, b in _halves(mergeable) if all(len(x) == 1 or x in mergeable for x in (a, b))]
        arrays = [trie_of({text.encode(): token_id for text, token_id in kept.items()}), symbols]
        arrays += _merges(halves, mergeable, reference.ranks, entries)
        arrays += unknown_tables(bpe, _unused(bpe, reference))
        tokens = single_tokens(
            _algorithm(entries, *arrays), pack([text.encode() for text in mergeable if text])
        )
        seams = (
            seams_between((a.encode(), b.encode()) for a, b in (*halves, *_halves(kept)))
            if may_cut
            else NO_SEAMS
        )
        return [tokens.slots, tokens.data, *seams, *arrays]

    slots, data, full, short, *arrays = stored_if_large(bpe, build)
    fused_id = NO_ID if missing_bytes == 0 or bpe.unknown_id is None else bpe.unknown_id
    return MergeTables(_algorithm(entries, *arrays), strings_in(slots, data), Seams(full, short), fused_id)


def _halves(texts: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Each way to cut one of the texts in two."""
    return ((text[:at], text[at:]) for text in texts for at in range(1, len(text)))


def _merges(
    halves: list[tuple[str, str]], ids: Mapping[str, int], ranks: Mapping[int, int], entries: int
) -> list[Array]:
    """The slots of the pairs' ranks, the id that each rank makes, and the slots of the pairs whose rank is tied."""
    rows = [
        (
            *(ids[half] if half in ids else entries + ord(half) for half in (a, b)),
            ids[a + b],
            ranks[ids[a + b]],
        )
        for a, b in halves
    ]
    left, right, joined, rank = np.array(rows, np.int64).reshape(-1, 4).T
    made = np.zeros(rank.max(initial=0) + 1, np.int32)
    made[rank] = joined
    made[rank[made[rank] != joined]] = ABSENT
    tied = made[rank] == ABSENT
    results = pairs_of(left[tied], right[tied], joined[tied])
    return [pairs_of(left, right, rank).slots, made, results.slots]


def _unused(bpe: ScoredBpe, reference: ScoredMerger) -> dict[int, list[int]]:
    """The tokens that each unused entry is split back into. An entry that can form at all does so alone too."""
    return {
        unused_id: [
            UNKNOWN if token_id is None else token_id for _, token_id in reference.tokens(text.encode())
        ]
        for text, unused_id in bpe.texts_of(EntryType.UNUSED).items()
    }


def _algorithm(
    entries: int,
    user_defined: Array,
    symbols: Array,
    ranks: Array,
    made: Array,
    tied: Array,
    *resolving: Array,
) -> CompiledAlgorithm:
    alphabet, none = _Alphabet(user_defined, symbols, entries), np.zeros(0, np.int32)
    rules, unknowns = (
        Rules(pairs_in(ranks), made, none, none, pairs_in(tied)),
        unknowns_in(resolving, trie_of({})),
    )

    def steps(parts: Parts, longest: int) -> list[Step]:
        spelling = _spell_each.bind(alphabet, parts)
        return [spelling, merging_step(rules, parts, longest), resolving_step(unknowns, parts, longest)]

    return CompiledAlgorithm(steps)


@kernel
def _spell_each(count: int, alphabet: _Alphabet, parts: Parts) -> int:
    """Rule 1: writes each part's starting symbols in the place of its ids."""
    for part in range(count):
        (at, stop, place), size = row_of(parts.rows, part), 0
        while at < stop:
            end, symbol = longest_key(alphabet.user_defined, parts.data, at, stop)
            if symbol == NO_VALUE:
                code, width = character_at(parts.data, at)
                symbol = alphabet.symbols[code] if code < len(alphabet.symbols) else alphabet.entries + code
                end = at + width
            parts.pool[place + size + 1], size, at = symbol, size + 1, end
        parts.pool[place] = size
    return count
