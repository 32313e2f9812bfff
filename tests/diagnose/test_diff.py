import random
from dataclasses import replace

import msgspec
import pytest

from equivalence.core.answer import Failure, FailureKind, Pieces
from equivalence.diagnose.diff import build_diff
from equivalence.formats import embedded, load
from equivalence.model import Bpe, ByList, Model
from equivalence.model.pre_tokenizers import WhitespaceSplit
from equivalence.reference import Reference
from equivalence.render.align import align_tokens
from equivalence.render.terminal import finding_text
from tests.render.reports import finding, huge_finding, ids, reference


def diff_of(text, actual, **keywords):
    return build_diff(
        reference(), text, reference().encode(text, keywords.get("special", False)), actual, **keywords
    )


def pieces(side):
    return [bytes.fromhex(piece).decode() for piece in side.pieces]


def diverging(diff):
    return [(bytes.fromhex(s.left), bytes.fromhex(s.right), s.byte_start) for s in diff.trace if s.diverges]


def test_a_cut_that_a_token_spans_is_dropped_and_the_rest_are_kept():
    diff = diff_of("he 1134", ids("he", " ", "1", "1", "34"))
    assert pieces(diff.expected) == ["he", " ", "113", "4"]
    assert pieces(diff.actual) == ["he", " ", "1134"]
    assert diff.actual.pieces_inferred and not diff.expected.pieces_inferred


def test_a_cut_is_added_only_where_merging_would_have_joined_the_tokens():
    assert pieces(diff_of("xyhez", ids("x", "y", "h", "e", "z")).actual) == ["xyh", "ez"]


def test_no_cut_is_inferred_inside_a_character_or_for_other_text():
    assert pieces(diff_of("é", ids(b"\xc3", b"\xa9")).actual) == ["é"]
    assert pieces(diff_of("é", ids("e")).actual) == []


def test_observed_pieces_are_taken_as_they_are():
    diff = diff_of("xy", ids("x", "y"), pieces=(None, Pieces(["x", "y"])))
    assert pieces(diff.actual) == ["x", "y"] and not diff.actual.pieces_inferred


def test_only_the_first_merge_that_the_subject_rules_out_is_marked():
    diff = diff_of("12 xheaaaaa", ids("12", " ", "x", "he", "aa", "a", "aa"))
    assert bytes.fromhex(diff.traced) == b" xheaaaaa"
    assert diverging(diff) == [(b"a", b"a", 6)]


def test_a_piece_that_is_an_entry_is_said_to_be_looked_up():
    diff = diff_of(" the", ids(" t", "he"))
    assert diff.looked_up and not diff.trace


def test_added_tokens_unknown_ids_and_failures_are_shown():
    diff = diff_of("<s>a", [500, 10**9], special=True)
    assert [(token.id, token.hex, token.unknown) for token in diff.actual.tokens] == [
        (500, b"<s>".hex(), False),
        (10**9, "", True),
    ]
    assert diff_of("a", Failure(FailureKind.CRASH, "signal 11")).actual.failure == "crash: signal 11"


def test_prefix_and_suffix_tokens_do_not_shift_the_trace():
    wrapping = Reference(replace(reference().model, prefix_ids=(500,), suffix_ids=(500,)))
    diff = build_diff(wrapping, "1aaa", wrapping.encode("1aaa", wrap=True), [500, *ids("1", "a", "aa"), 500])
    assert diverging(diff) == [(b"a", b"a", 0)] and len(diff.actual.tokens) == 5


def test_the_traced_piece_is_found_after_symbols_that_were_dropped():
    bpe = Bpe({b"a": 0, b"aa": 1}, ByList(((b"a", b"a"),)), byte_level=False)
    dropping = Reference(Model("dropping", bpe, (WhitespaceSplit(),)))
    diff = build_diff(dropping, "xxxxxa aaa", dropping.encode("xxxxxa aaa"), [0, 0, 1])
    assert bytes.fromhex(diff.traced) == b"aaa" and diverging(diff) == [(b"a", b"a", 0)]


def test_a_difference_amid_a_long_text_is_windowed_with_context():
    before = reference().encode("he" + " the" * 500)
    diff = diff_of(
        "he" + " the" * 500 + "1134" + " the" * 500, before + ids("1", "1", "34") + ids(" the") * 500
    )
    assert pieces(diff.actual) == [" the"] * 4 + ["1134"] + [" the"] * 4
    assert (diff.tokens_before, diff.tokens_after, diff.pieces_before) == (499, 496, 497)


def test_the_diff_of_a_million_characters_is_small_and_holds_the_difference():
    diff = huge_finding().diff
    assert len(msgspec.json.encode(diff)) < 2500
    assert diff.expected.piece_sizes == [1_000_001] and len(diverging(diff)) == 1


@pytest.mark.parametrize("name", [name for name in embedded.names() if name.startswith("tiny-")])
def test_whatever_a_subject_answers_the_diff_shows_where_it_differs(name):
    tokenizer, draw = Reference(load(name)), random.Random(name)
    for _ in range(25):
        text = "".join(
            draw.choices(["a", "b", "ab", "c", " ", "é", "1", "<s>", "\ud800"], k=draw.choice([0, 2, 6, 90]))
        )
        special, wrap = draw.random() < 0.5, draw.random() < 0.5
        expected = tokenizer.encode(text, special, wrap)
        actual, at = list(expected), draw.randint(0, len(expected))
        actual[at : at + draw.randint(0, 2)] = draw.choices(
            [*expected, 0, 1, -1, 2**40], k=draw.randint(0, 2)
        )
        diff = build_diff(tokenizer, text, expected, actual, special=special)
        assert align_tokens(diff).same == (expected == actual)
        assert [token.id for token in diff.actual.tokens] == actual[diff.tokens_before :][
            : len(diff.actual.tokens)
        ]
        assert ("^" in finding_text(finding(diff=diff)).partition("Tokens")[2]) == (expected != actual)
