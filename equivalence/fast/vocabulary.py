"""The merger's tables, built once for each vocabulary."""

import marshal
import threading
from collections.abc import Mapping
from dataclasses import fields
from weakref import WeakKeyDictionary

import numpy as np

from equivalence.errors import InexpressibleError
from equivalence.fast.jit import Array
from equivalence.fast.merger import MergeTables
from equivalence.fast.merging import Rules, merge_each
from equivalence.fast.pairs import ABSENT, empty_pairs, pairs_in, with_pairs
from equivalence.fast.pieces import PackedPieces, pack
from equivalence.fast.seams import CrossingFilter, seams_of
from equivalence.fast.store import stored
from equivalence.fast.strings import strings_in, tally
from equivalence.fast.symbols import alphabet_of, as_text, ids_of
from equivalence.model import Bpe, ByRank
from equivalence.reference.merge_heap import merger_of

# A smaller vocabulary is compiled about as fast as its tables would be read.
_STORED_FROM = 10_000

_MERGERS: WeakKeyDictionary[Bpe, MergeTables] = WeakKeyDictionary()
_LOCK = threading.Lock()


def compiled_merger(bpe: Bpe) -> MergeTables:
    """The merge tables of a vocabulary, built once. Raises InexpressibleError, with the reason, if it cannot be
    compiled.
    """
    with _LOCK:
        if bpe not in _MERGERS:
            _MERGERS[bpe] = _compile(bpe)
        return _MERGERS[bpe]


def _compile(bpe: Bpe) -> MergeTables:
    entries = dict(bpe.vocabulary)
    ids = np.fromiter(entries.values(), np.int64, len(entries))
    if (
        max(ids.max(initial=0), len(bpe.listed_merges), *bpe.foreign_entries.values()) >= ABSENT
        or ids.min(initial=0) < 0
    ):
        raise InexpressibleError(f"ids and ranks must be below {ABSENT:,}")
    alphabet = alphabet_of(bpe, entries)
    distinct = bool(np.bincount(ids).max(initial=0) <= 1)
    if isinstance(bpe.order, ByRank) and not (alphabet.plain and distinct and not bpe.foreign_entries):
        raise InexpressibleError("ranks must be distinct, cover every byte and have no affix")
    if bpe.byte_level and bpe.byte_fallback and not alphabet.plain:
        raise InexpressibleError("the model is byte-level and has byte fallback")

    def build() -> list[Array]:
        no_merges = Rules(alphabet, empty_pairs(0), np.zeros(0, np.int32), np.full(1 << 16, ABSENT, np.int32))
        return _tables(bpe, entries, no_merges, distinct)

    if len(entries) < _STORED_FROM:
        arrays = build()
    else:
        values = [getattr(bpe, field.name) for field in fields(bpe) if field.name != "order"]
        values += (type(bpe.order).__name__, vars(bpe.order))
        definition = [dict(value) if isinstance(value, Mapping) else value for value in values]
        # Version 2 is the last whose output depends on values alone.
        arrays = stored(marshal.dumps(definition, 2), build)
    ranks, made, byte_ranks, slots, data, shapes, marks = arrays
    rules = Rules(alphabet, pairs_in(ranks), made, byte_ranks)
    return MergeTables(rules, strings_in(slots, data), len(shapes) > 0, CrossingFilter(shapes, marks))


def _tables(bpe: Bpe, entries: dict[bytes, int], rules: Rules, distinct: bool) -> list[Array]:
    whole = merger_of(bpe).entries
    tokens = list(filter(None if bpe.byte_level else as_text, whole))
    pieces, ids = pack(tokens), np.array([*map(whole.get, tokens)], np.int64)
    rules, left, right = _ranked(rules, pieces, ids) if isinstance(bpe.order, ByRank) else _listed(rules, bpe)
    if not bpe.whole_piece_lookup:
        # Without whole-piece lookup, the table is only a shortcut. It holds the entries that merge into one
        # token, each with the id that it gets.
        merged = merge_each(rules, pieces.data, pieces.spans)
        single = merged.counts == 1
        pieces, ids = _only(pieces, single), merged.ids[merged.starts[single]].astype(np.int64)
    seams = CrossingFilter(np.zeros(0, np.uint16), np.zeros(0, np.uint8))
    if distinct and _tokens_spell_their_text(rules, left, right):
        seams = seams_of(dict(zip(entries.values(), entries, strict=True)), left, right)
    return [rules.ranks.slots, rules.made, rules.byte_ranks, tally(pieces, ids).slots, pieces.data, *seams]


def _listed(rules: Rules, bpe: Bpe) -> tuple[Rules, Array, Array]:
    """Adds the merges of a list. One that names a missing entry is left out, and a repeated one has its last
    rank.
    """
    merges, skip = bpe.listed_merges, len(bpe.continuing_prefix)
    left, right = (ids_of(bpe.vocabulary, [pair[side] for pair in merges]) for side in (0, 1))
    made = ids_of(bpe.vocabulary, [first + second[skip:] for first, second in merges])
    ranks = np.flatnonzero(np.maximum.reduce([left, right, made]) != ABSENT)[::-1]
    ranks = ranks[np.unique(left[ranks].astype(np.int64) << 32 | right[ranks], return_index=True)[1]]
    left, right = left[ranks], right[ranks]
    rules = _with_merges(rules._replace(ranks=empty_pairs(len(ranks)), made=made), left, right, ranks)
    return rules, left, right


def _ranked(rules: Rules, tokens: PackedPieces, ids: Array) -> tuple[Rules, Array, Array]:
    """Adds the one merge that forms each token under ranks. Any two parts of it may join, but only one pair ever
    does.

    Until a token is formed no merge crosses its ends, so its bytes merge just as they would alone. Therefore
    merge each token's own bytes by the rules of the shorter ones: if two parts are left, they are its pair.
    """
    rules = rules._replace(ranks=empty_pairs(len(ids)), made=np.arange(ids.max() + 1, dtype=np.int32))
    lengths = tokens.spans[1::2] - tokens.spans[::2]
    lefts, rights = [], []
    for length in np.unique(lengths):
        chosen = lengths == length
        merged = merge_each(rules, tokens.data, _only(tokens, chosen).spans)
        two = merged.counts == 2
        lefts.append(merged.ids[merged.starts[two]])
        rights.append(merged.ids[merged.starts[two] + 1])
        rules = _with_merges(rules, lefts[-1], rights[-1], ids[chosen][two])
    return rules, np.concatenate(lefts), np.concatenate(rights)


def _with_merges(rules: Rules, left: Array, right: Array, ranks: Array) -> Rules:
    if rules.alphabet.plain:
        # Two bytes may share an id, so a merge may stand for several pairs of bytes.
        table = rules.byte_ranks.reshape(256, 256)
        of_bytes = np.isin(left, rules.alphabet.byte_ids) & np.isin(right, rules.alphabet.byte_ids)
        distinct, places = np.unique(rules.alphabet.byte_ids, return_inverse=True)
        by_id = np.full((256, 256), ABSENT, np.int32)
        by_id[distinct.searchsorted(left[of_bytes]), distinct.searchsorted(right[of_bytes])] = ranks[of_bytes]
        if of_bytes.any():
            np.minimum(table, by_id[np.ix_(places, places)], out=table)
    return rules._replace(ranks=with_pairs(rules.ranks, left, right, ranks))


def _tokens_spell_their_text(rules: Rules, left: Array, right: Array) -> bool:
    """Whether each token that merges stands for its own text and no symbol is dropped, as the filter needs."""
    if rules.alphabet.plain:
        return True
    if rules.alphabet.prefix_length or rules.alphabet.suffix_length or ABSENT in rules.alphabet.fallback_ids:
        return False
    return not np.isin(rules.alphabet.fallback_ids, np.concatenate([left, right])).any()


def _only(pieces: PackedPieces, chosen: Array) -> PackedPieces:
    spans = pieces.spans.reshape(-1, 2)[chosen].ravel()
    return PackedPieces(pieces.data, spans, np.arange(len(spans) // 2 + 1))
