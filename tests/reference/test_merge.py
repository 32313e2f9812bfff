from dataclasses import fields
from itertools import product
from random import Random

import pytest

from equivalence import load
from equivalence.errors import InexpressibleError
from equivalence.model import Bpe, ByList, ByRank, Model
from equivalence.reference import Reference, plain_stages
from equivalence.reference.merge import PlainMerger
from equivalence.reference.merge_heap import Merge, Merger, merger_of


def bpe_of(entries, merges="", **flags):
    """Entries are separated by spaces and merges by commas. With `merges=None`, the entries are ranks."""
    pairs = None if merges is None else tuple(tuple(m.encode().split()) for m in merges.split(",") if m)
    vocabulary = {entry.encode(): token_id for token_id, entry in enumerate(entries.split())}
    return Bpe(
        vocabulary, ByRank() if pairs is None else ByList(pairs), **{"byte_level": merges is None, **flags}
    )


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


@pytest.mark.parametrize("merger", [PlainMerger, merger_of])
@pytest.mark.parametrize("rule", RULES)
def test_rule(rule, merger):
    bpe, piece, tokens = RULES[rule]
    assert [bpe.tokens[token_id].decode() for token_id in merger(bpe).merge(piece.encode())] == tokens.split()


SETTINGS = {
    "byte_level": (True, False),
    "whole_piece_lookup": (False, True),
    "unknown_token": (None, b"?"),
    "fuse_unknown": (False, True),
    "byte_fallback": (False, True),
    "continuing_prefix": (b"", b"#"),
    "end_of_word_suffix": (b"", b"$"),
    "merges_stand_ins": (False, True),
}


def random_bpe(random, by_rank, settings):
    """A few merges over `a`, `b` and `?`, in any order, with repeats, and sometimes with a shared id."""
    prefix, suffix = settings["continuing_prefix"], settings["end_of_word_suffix"]
    symbols = [b"".join(parts) for parts in product((b"", prefix), (b"a", b"b", b"?"), (b"", suffix))]
    tokens, merges = [*symbols, b"<0x78>"], []
    for _ in range(25):
        left, right = random.choices(tokens, k=2)
        merges.append((left, right))
        tokens.append(left + right[len(prefix) :])
    tokens += [bytes([byte]) for byte in range(256 * (random.random() < 0.3))]
    random.shuffle(tokens)
    random.shuffle(merges)
    vocabulary = {token: token_id for token_id, token in enumerate(tokens)}
    if random.random() < 0.2:
        vocabulary[tokens[0]] = vocabulary[tokens[1]]
    return Bpe(vocabulary, ByRank() if by_rank else ByList(tuple(merges)), **settings)


@pytest.mark.parametrize("by_rank", [True, False])
def test_the_heap_gives_what_the_plain_rule_gives_under_every_combination_of_settings(by_rank):
    random, merged = Random(0), 0
    for values in product(*SETTINGS.values()):
        bpe = random_bpe(random, by_rank, dict(zip(SETTINGS, values, strict=True)))
        plain, heap = PlainMerger(bpe), merger_of(bpe)
        for length in range(25):
            piece = "".join(random.choices("aaaabbbbx\xe9", k=length)).encode()
            ids = plain.merge(piece)
            assert list(heap.remembered(piece)) == ids, (bpe, piece)
            merged += len(heap.trace(piece)) > 1
    assert merged > 1000


def test_the_settings_above_are_all_that_a_vocabulary_has():
    assert {field.name for field in fields(Bpe)} == {*SETTINGS, "vocabulary", "order", "foreign_entries"}


@pytest.mark.parametrize("name", ["cl100k", "llama2", "clip"])
def test_the_plain_stages_do_not_use_the_heap(name, monkeypatch):
    model, text = load(name), "It's the 3rd time, \U0001f9ed  again"
    ids = Reference(model).encode(text)
    monkeypatch.setattr(merger_of(model.algorithm), "remembered", lambda piece: ())
    monkeypatch.setattr(Merger, "join_all", lambda self, ids: [])
    assert Reference(model, plain_stages(model)).encode(text) == ids != Reference(model).encode(text)


def test_code_for_bpe_refuses_another_algorithm():
    with pytest.raises(InexpressibleError, match="not BPE"):
        Model("m", object()).as_bpe()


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
