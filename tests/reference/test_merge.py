from itertools import pairwise
from random import Random

import pytest

from equivalence.model import Bpe
from equivalence.reference.merge import Merge, merger_of


def bpe_of(entries, merges="", **flags):
    """Entries are separated by spaces and merges by commas. With `merges=None`, the entries are ranks."""
    pairs = None if merges is None else tuple(tuple(m.encode().split()) for m in merges.split(",") if m)
    vocabulary = {entry.encode(): token_id for token_id, entry in enumerate(entries.split())}
    return Bpe(vocabulary, pairs, **{"byte_level": merges is None, **flags})


UNKNOWN = {"unknown_token": b"?"}
FALLBACK = {"byte_fallback": True, **UNKNOWN}
RULES = {
    "the earlier merge wins": (bpe_of("a b c ab bc", "b c,a b"), "abc", "a bc"),
    "leftmost on a tie": (bpe_of("a aa", "a a"), "aaa", "aa a"),
    "one occurrence at a time": (bpe_of("a b ab aba", "ab a,a b"), "abab", "aba b"),
    "a repeated merge has its last place": (bpe_of("a b c ab bc", "a b,b c,a b"), "abc", "a bc"),
    "only listed pairs join": (bpe_of("a b c bc ab abc", "b c,a b,ab c"), "abca", "a bc a"),
    "ranks join any split": (bpe_of("a b c bc ab abc", None), "abca", "abc a"),
    "a byte with no rank may still join": (bpe_of("a ab", None), "aabc", "a ab"),
    "lookup takes a whole piece": (bpe_of("a b c abc", whole_piece_lookup=True), "abc", "abc"),
    "lookup takes no part of one": (bpe_of("a b c abc", whole_piece_lookup=True), "abcc", "a b c c"),
    "without lookup an entry may be unreachable": (bpe_of("a b ab"), "ab", "a b"),
    "neighbours of a dropped symbol meet": (bpe_of("a b ab", "a b"), "axb", "ab"),
    "an unknown for each character": (bpe_of("a ?", **UNKNOWN), "ax\xe9a", "a ? ? a"),
    "fusing stops at a literal unknown": (bpe_of("?", fuse_unknown=True, **UNKNOWN), "xx?x", "? ? ?"),
    "an unknown can merge": (bpe_of("a ? ?a", "? a", **UNKNOWN), "xa", "?a"),
    "fallback spells the bytes": (bpe_of("a <0xC3> <0xA9> ?", **FALLBACK), "a\xe9", "a <0xC3> <0xA9>"),
    "fallback takes all bytes or none": (bpe_of("<0xC3> ?", **FALLBACK), "\xe9", "?"),
    "byte tokens overtake an unknown": (bpe_of("a <0x62> ?", **FALLBACK), "xba", "<0x62> ? a"),
    "a prefix goes on later symbols": (
        bpe_of("b ##b ##c ##bc", "##b ##c", continuing_prefix=b"##"),
        "bbc",
        "b ##bc",
    ),
    "a dropped symbol still counts": (bpe_of("a ##a", continuing_prefix=b"##"), "xa", "##a"),
    "a suffix goes on the last": (bpe_of("a b b$ ab$", "a b$", end_of_word_suffix=b"$"), "abab", "a b ab$"),
}


@pytest.mark.parametrize("rule", RULES)
def test_rule(rule):
    bpe, piece, tokens = RULES[rule]
    assert [
        bpe.tokens[token_id].decode() for token_id in merger_of(bpe).merge(piece.encode())
    ] == tokens.split()


def test_the_heap_joins_what_a_scan_for_the_lowest_rank_would():
    random = Random(0)
    for _ in range(300):
        entries = {"".join(random.choices("ab", k=random.randint(2, 5))): None for _ in range(15)}
        bpe = bpe_of(" ".join(["a", "b", *entries]), None)
        parts = [random.choice((b"a", b"b")) for _ in range(random.randint(0, 30))]
        merged = merger_of(bpe).merge(b"".join(parts))
        while ranked := [
            (bpe.vocabulary[a + b], at)
            for at, (a, b) in enumerate(pairwise(parts))
            if a + b in bpe.vocabulary
        ]:
            _, at = min(ranked)
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
        assert merged == [bpe.vocabulary[part] for part in parts]


def test_a_long_piece_tries_a_few_pairs_for_each_byte(monkeypatch):
    merger, tried = merger_of(bpe_of("a aa aaaa", None)), []
    join = merger.join
    monkeypatch.setattr(merger, "join", lambda *pair: tried.append(pair) or join(*pair))
    assert merger.merge(b"a" * 20_000) == [2] * 5_000
    assert len(tried) < 3 * 20_000


def test_the_trace_gives_each_join_in_order_with_its_offset():
    merger = merger_of(bpe_of("\xe9 b c bc \xe9bc", "b c,\xe9 bc"))
    assert merger.trace("\xe9bc".encode()) == [Merge(0, b"b", b"c", 2), Merge(1, "\xe9".encode(), b"bc", 0)]
    assert merger_of(bpe_of("a b ab", "a b", whole_piece_lookup=True)).trace(b"ab") == []
