"""The tables of BPE by ranks or by a merge list."""

import numpy as np

from equivalence.errors import InexpressibleError
from equivalence.fast.jit import Array, Step
from equivalence.fast.merger import MergeTables, single_tokens
from equivalence.fast.merging import Rules, merging_step, with_steady_ranks
from equivalence.fast.pairs import ABSENT, add_pairs, empty_pairs, pairs_in
from equivalence.fast.parts import CompiledAlgorithm, Parts, encode_each
from equivalence.fast.pieces import PackedPieces, pack
from equivalence.fast.seams import NO_SEAMS, Seams, seams_of
from equivalence.fast.store import stored_if_large
from equivalence.fast.strings import strings_in, strings_of
from equivalence.fast.symbols import SymbolTable, alphabet_of, as_text, ids_of, spell_each
from equivalence.model import Bpe, ByRank
from equivalence.reference.merge_heap import merger_of

# A workspace reserves room for the most symbols that its text can become, so their number is limited.
_MOST_SYMBOLS_PER_BYTE = 64


def bpe_tables(bpe: Bpe) -> MergeTables:
    """The tables of a vocabulary. Raises InexpressibleError, with the reason, if it cannot be compiled."""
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

    if alphabet.symbols_per_byte > _MOST_SYMBOLS_PER_BYTE:
        raise InexpressibleError("byte fallback would spell out very long affixes")
    byte_ids = alphabet.byte_ids[: 256 * alphabet.plain]
    byte_ranks = np.full(len(byte_ids) ** 2, ABSENT, np.int32)
    no_merges = Rules(empty_pairs(0), np.zeros(0, np.int32), byte_ids, byte_ranks, empty_pairs(0))

    def build() -> list[Array]:
        return _tables(bpe, entries, alphabet, no_merges, distinct)

    ranks, made, byte_ranks, slots, data, *seams = stored_if_large(bpe, build)
    rules = with_steady_ranks(no_merges._replace(ranks=pairs_in(ranks), made=made, byte_ranks=byte_ranks))
    return MergeTables(_algorithm(alphabet, rules), strings_in(slots, data), Seams(*seams), ranks=rules.ranks)


def _algorithm(alphabet: SymbolTable, rules: Rules) -> CompiledAlgorithm:
    def steps(parts: Parts, longest: int) -> list[Step]:
        merging = merging_step(rules, parts, longest * alphabet.symbols_per_byte)
        return [merging] if alphabet.plain else [spell_each.bind(alphabet, parts), merging]

    return CompiledAlgorithm(steps, alphabet.symbols_per_byte)


def _tables(
    bpe: Bpe, entries: dict[bytes, int], alphabet: SymbolTable, rules: Rules, distinct: bool
) -> list[Array]:
    whole = merger_of(bpe).entries
    tokens = list(filter(None if bpe.byte_level else as_text, whole))
    pieces, ids = pack(tokens), ids_of(whole, tokens)
    by_rank = isinstance(bpe.order, ByRank)
    rules, left, right = _ranked(alphabet, rules, pieces, ids) if by_rank else _listed(rules, bpe)
    # Without whole-piece lookup, the table is only a shortcut.
    table = (
        strings_of(pieces, ids)
        if bpe.whole_piece_lookup
        else single_tokens(_algorithm(alphabet, rules), pieces)
    )
    seams = NO_SEAMS
    if distinct and _tokens_spell_their_text(alphabet, left, right):
        numbers = np.zeros(ABSENT, np.int32)
        numbers[np.fromiter(entries.values(), np.int64, len(entries))] = np.arange(len(entries))
        seams = seams_of(pack([*entries]), numbers[left], numbers[right])
    return [rules.ranks.slots, rules.made, rules.byte_ranks, table.slots, table.data, *seams]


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
    rules = rules._replace(ranks=empty_pairs(len(ranks)), made=made)
    _add_merges(rules, left, right, ranks)
    return rules, left, right


def _ranked(
    alphabet: SymbolTable, rules: Rules, tokens: PackedPieces, ids: Array
) -> tuple[Rules, Array, Array]:
    """Adds the one merge that forms each token under ranks. Any two parts of it may join, but only one pair ever
    does.

    Until a token is formed no merge crosses its ends, so its bytes merge just as they would alone. Therefore
    merge each token's own bytes by the rules of the shorter ones: if two parts are left, they are its pair.
    """
    rules = rules._replace(ranks=empty_pairs(len(ids)), made=np.arange(ids.max() + 1, dtype=np.int32))
    lengths = tokens.spans[1::2] - tokens.spans[::2]
    order, lefts, rights = lengths.argsort(kind="stable"), [], []
    for chosen in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        spans = tokens.spans.reshape(-1, 2)[chosen].ravel()
        pool, places = encode_each(_algorithm(alphabet, rules), tokens._replace(spans=spans))
        two = pool[places] == 2
        lefts.append(pool[places[two] + 1])
        rights.append(pool[places[two] + 2])
        _add_merges(rules, lefts[-1], rights[-1], ids[chosen][two])
    return rules, np.concatenate(lefts), np.concatenate(rights)


def _add_merges(rules: Rules, left: Array, right: Array, ranks: Array) -> None:
    if (of_bytes := np.isin(left, rules.byte_ids) & np.isin(right, rules.byte_ids)).any():
        # Two bytes may share an id, so a merge may stand for several pairs of bytes.
        table = rules.byte_ranks.reshape(256, 256)
        distinct, places = np.unique(rules.byte_ids, return_inverse=True)
        by_id = np.full((256, 256), ABSENT, np.int32)
        by_id[distinct.searchsorted(left[of_bytes]), distinct.searchsorted(right[of_bytes])] = ranks[of_bytes]
        np.minimum(table, by_id[np.ix_(places, places)], out=table)
    add_pairs(rules.ranks, left, right, ranks)


def _tokens_spell_their_text(alphabet: SymbolTable, left: Array, right: Array) -> bool:
    """Whether each token that merges stands for its own text and no symbol is dropped, as `seams` needs."""
    if alphabet.plain:
        return True
    if alphabet.prefix_length or alphabet.suffix_length or ABSENT in alphabet.fallback_ids:
        return False
    return not np.isin(alphabet.fallback_ids, np.concatenate([left, right])).any()
