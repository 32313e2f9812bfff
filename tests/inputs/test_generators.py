"""The parts from which the phases are made reach what they claim to."""

from functools import cache
from hashlib import blake2s
from math import gcd

import pytest

from equivalence import Reference, load
from equivalence.inputs.derived.competing_merges import CompetingMerges
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.derived.fragments import fragments, scalars_in
from equivalence.inputs.phases import PHASES
from equivalence.inputs.phases.packing import packed
from equivalence.inputs.plan import Batch, SizeSeries
from equivalence.model import Bpe, ByList, Model
from equivalence.model.pattern import CL100K
from equivalence.model.pre_tokenizers import matches_of


@cache
def facts_of(name):
    return ModelFacts(load(name))


def model_of(*merges):
    tokens = [*(bytes([byte]) for byte in range(256)), *map(b"".join, merges)]
    return Model(
        "test", Bpe({token: i for i, token in enumerate(tokens)}, ByList(merges)), matches_of(CL100K)
    )


def test_a_merge_meets_its_nearest_competitor_on_either_side():
    competing = CompetingMerges(
        Reference(model_of((b"b", b"x"), (b"a", b"b"), (b"b", b"c"), (b"b", b"d"), (b"z", b"a")))
    )
    assert competing.texts(later=True) == {"abx": 256, "abc": 257}
    assert competing.texts(later=False) == {"abx": 256, "abc": 257, "abd": 257, "zab": 257}
    assert competing.texts(later=False, within=1) == {"abx": 256, "abc": 257}


def test_a_competitor_that_the_split_keeps_away_gives_way_to_the_next():
    competing = CompetingMerges(Reference(model_of((b"a", b"b"), (b"b", b"1"), (b"b", b"c"))))
    assert competing.texts(later=True) == {"abc": 256}


@pytest.mark.parametrize("merge", [(b"\xa4", b"\xed"), (b"a", b"\xe4"), (b"\xbf", b"a"), (b"a", b"\xf4")])
def test_every_completion_of_a_fragment_holds_its_bytes(merge):
    (fragment,) = fragments(Reference(model_of(merge)))
    before, after = (scalars_in(side) or [""] for side in (fragment.before, fragment.after))
    texts = [
        *(one + fragment.whole + after[0] for one in before),
        *(before[0] + fragment.whole + one for one in after),
    ]
    assert len(texts) > 900
    assert all(b"".join(merge) in text.encode() for text in texts)


def test_a_boundary_that_only_a_fragment_spans_is_filled():
    model = model_of((b"\xa4", b"\xed"))
    texts = ModelFacts(model).spanning_tokens().fillings("\u0663\u4e2d")
    assert any(text[0].isnumeric() and text[1].isalpha() and b"\xa4\xed" in text.encode() for text in texts)


def test_every_case_of_a_contraction_is_walked():
    (automaton,), _ = facts_of("cl100k").automata()
    assert set(automaton.spellings()) >= {"'ll", "'lL", "'Ll", "'LL", "'vE", "'Re"}


def test_packed_lines_hold_every_text_and_keep_ascii_apart():
    texts = [f"<{letter * count}>" for letter in "a\xe9" for count in range(1, 100)]
    lines = list(packed(texts))
    assert all(any(text in line and text.isascii() == line.isascii() for line in lines) for text in texts)
    assert len(lines) < 10


def test_pieces_come_in_every_short_length_and_in_each_longer_window():
    all_series = [
        item for item in PHASES["sizes"].plan(facts_of("cl100k")).items if isinstance(item, SizeSeries)
    ]
    (series,) = (one for one in all_series if one.label == "pieces like 'a' of many lengths")
    lengths = {len(text) for size in series.sizes for text in series.texts_at(size)}
    assert lengths >= set(range(2, 513))
    assert all(lengths & set(range(start, start * 11 // 10)) for start in range(500, 9000, 97))
    (sensitive,) = (one.texts_at(1031)[0] for one in all_series if one.label == "repeats of sensitive text")
    period = sensitive.index(sensitive[:20], 1)
    assert gcd(period * len(sensitive[:period].encode()), 10) == 1


def test_the_longest_piece_is_varied_around_each_round_position():
    facts = facts_of("cl100k")
    (series,) = (
        i for i in PHASES["sizes"].plan(facts).items if getattr(i, "label", "") == "a long piece like 'a'"
    )
    (text,) = series.texts_at(series.sizes[-1])
    assert len(text) == 1_000_000 and len(facts.reference.pieces(text)) == 1
    encode = facts.reference.encode
    for limit in (100_000, 2**17):
        sides = [(text[at - 40 : at], text[at : at + 40]) for at in range(limit, len(text), limit)]
        assert all(len(set(left)) > 1 and len(set(right)) > 1 for left, right in sides)
        assert any(encode(left) + encode(right) != encode(left + right) for left, right in sides)


def test_a_series_keeps_to_one_kind_of_text():
    """Otherwise its early times would not show that a subject is too slow for its later steps."""
    for series in PHASES["sizes"].plan(facts_of("cl100k")).items:
        if isinstance(series, SizeSeries) and series.sizes[-1] >= 1_000_000:
            (last,), before = series.texts_at(series.sizes[-1]), series.texts_at(series.sizes[-2])[0]
            assert last.startswith(before[:-1]), series.label


def test_some_of_the_distinct_words_share_a_32_bit_hash():
    flood = next(item for item in PHASES["state"].plan(facts_of("cl100k")).items if isinstance(item, Batch))
    words = set("".join(flood.texts).encode().split())
    assert len({blake2s(word, digest_size=4).digest() for word in words}) < len(words)


def test_each_token_of_the_template_is_wrapped_at_each_end_of_a_text():
    batches = [
        item for item in PHASES["specials"].plan(facts_of("bert-style")).items if item.wrap and item.special
    ]
    assert {"[CLS] a", "a [SEP]"} <= {text for batch in batches for text in batch.texts}
