"""Verdicts on the edits that users make. `test_brute_force` holds the arguments behind them."""

import json
from dataclasses import fields, replace

import pytest
from click.testing import CliRunner

from equivalence import formats
from equivalence.cli import main
from equivalence.model import (
    AddedToken,
    Bpe,
    Model,
    Pattern,
    Quirk,
    ScoredBpe,
    UnicodeVersions,
    Unigram,
    WordLevel,
    WordPiece,
)
from equivalence.model import normalizers as rewrite
from equivalence.model.normalizers import NormalForm
from equivalence.model.pre_tokenizers import Behavior, Digits, Metaspace, Split
from equivalence.proof import pairs, prove
from equivalence.reference import Reference
from equivalence.reference.normalize import normalize
from equivalence.unicode import tables
from tests.proof.small_models import MARK_SPACES, listed, model, ranked, with_fallback, without

WORDS = r"[a-z]+|[^a-z]"
PLAIN = model(listed("a b"))
NFC, NFD, NFKC = (rewrite.Normalize(form) for form in (NormalForm.NFC, NormalForm.NFD, NormalForm.NFKC))


def outcome(a, b):
    """The counterexample to the ids, once the reference has confirmed it, or else the verdict."""
    proof = prove(a, b)
    if proof.ids != "differ":
        return proof.ids
    example = proof.counterexample
    first, second = (Reference(each).encode(example.text, example.special, example.wrap) for each in (a, b))
    assert example.ids == (first, second)
    assert first != second
    return example.text


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (listed("a b", "c d"), listed("c d", "a b"), "equal"),
        (listed("a b", "b c"), listed("b c", "a b"), "abc"),
        (listed("a b", "ab c"), listed("ab c", "a b"), "equal"),
        (listed("a b", "b c", "ab c"), listed("a b", "b c", "ab c", "a bc"), "equal"),
        (listed("a b", "ab c"), listed("a b", entries=["abc"]), "abc"),
        (listed("a b", "b c"), listed("a b", "b c", "a b"), "abc"),
        (listed("a b", "b c", "ab c"), listed("b c", "a b", "a bc"), "equal"),
        (
            listed("a b", "b c", "c d", "ab c", entries=["x"]),
            listed("b c", "a b", "c d", "a bc", entries=["x"]),
            "abcd",
        ),
        (ranked("ab", "abc", "bc"), listed("a b", "ab c", "b c"), "equal"),
        (ranked("ab", "bc"), ranked("bc", "ab"), "ab"),
        (listed("a b"), listed("a b", whole_piece_lookup=True), "equal"),
        (listed(entries=["ab"]), listed(entries=["ab"], whole_piece_lookup=True), "ab"),
        (listed("a b"), without(listed("a b"), b"\xc0"), "equal"),
        (listed("a b"), without(listed("a b"), b"\x04"), "\x04"),
    ],
)
def test_edited_merges(a, b, expected):
    assert outcome(model(a), model(b)) == outcome(model(b), model(a)) == expected


def test_a_merge_that_the_lookup_hides_shows_in_a_longer_piece():
    a, b = (listed(*merges, entries=["ab"], whole_piece_lookup=True) for merges in (["a b"], []))
    assert len(outcome(model(a, WORDS), model(b, WORDS))) == 3
    assert outcome(model(a, r"[\s\S]{1,2}"), model(b, r"[\s\S]{1,2}")) == "equal"


def test_a_merge_matters_only_if_a_piece_can_hold_it():
    a, b = listed("a !"), listed(entries=["a!"])
    assert outcome(model(a, WORDS), model(b, WORDS)) == "equal"
    assert outcome(model(a), model(b)) == "a!"


def test_symbols_meet_across_a_dropped_byte():
    a, b = (without(bpe, b"\x04") for bpe in (listed("a !"), listed(entries=["a!"])))
    assert outcome(model(a, WORDS), model(b, WORDS)) == "equal"
    assert outcome(*(model(bpe, r"a\x04!|[\s\S]") for bpe in (a, b))) == "a\x04!"


def test_pieces_can_differ_while_ids_never_do():
    proof = prove(model(listed("a b"), WORDS), model(listed("a b"), r"[a-z]+|[^a-z]+"))
    assert (proof.pieces, proof.ids, len(proof.text), proof.exit_status) == ("differ", "equal", 2, 0)
    assert outcome(model(listed("! !"), WORDS), model(listed("! !"), r"[a-z]+|[^a-z]+")) == "!!"


def test_a_cut_that_no_token_spans_shows_through_the_lookup():
    a, b = (model(ranked("abc"), pattern) for pattern in (r"[a-z]+|[^a-z]", r"[a-z]{1,3}|[^a-z]"))
    assert len(outcome(a, b)) == 4


def test_a_byte_fallback_model_saved_twice_is_equal():
    original = with_fallback("a b", "b c", "ab c", "a bc")
    assert outcome(original, with_fallback("a b", "b c", "a bc", "ab c", fuse_unknown=True)) == "equal"
    assert outcome(original, with_fallback("a b", "b c", "ab c", whole_piece_lookup=True)) == "equal"
    assert (
        outcome(original, replace(original, algorithm=without(original.as_bpe(), b"<0xF1>"))) >= "\U00040000"
    )
    assert (
        outcome(original, replace(original, normalizers=(), pre_tokenizers=(Metaspace(split=False),))) == " "
    )


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ((NFC,), (NFD, NFC), "equal"),
        ((NFKC,), (NFKC, NFC), "equal"),
        ((NFC,), (NFKC,), "\xa0"),
        ((), (NFC,), "\u0340"),
        ((), (rewrite.Lowercase(),), "A"),
        ((rewrite.Lowercase(), NFC), (NFC, rewrite.Lowercase()), "J\u030c"),
        ((rewrite.Strip(),), (rewrite.Strip(left=False), rewrite.Strip(right=False)), "equal"),
        ((rewrite.Prepend(" "), MARK_SPACES), (MARK_SPACES, rewrite.Prepend("\u2581")), "equal"),
        ((rewrite.Replace(Pattern("  +"), " "),), (rewrite.Replace(Pattern(" {2,}"), " "),), "equal"),
        ((rewrite.Replace(Pattern("xy+"), ""),), (rewrite.Replace(Pattern("xy{1,4}"), ""),), "xyyyyy"),
        ((rewrite.Replace(Pattern("x+"), "-"),), (rewrite.Replace(Pattern("x+|(?=yz)"), "-"),), "yz"),
    ],
)
def test_edited_normalizers(a, b, expected):
    assert outcome(replace(PLAIN, normalizers=a), replace(PLAIN, normalizers=b)) == expected


def test_lowercasing_twice_is_lowercasing_once_in_every_version():
    for version in tables.VERSIONS:
        lowering = replace(
            PLAIN, normalizers=(rewrite.Lowercase(),), unicode=UnicodeVersions(lowercase=version)
        )
        once = normalize(lowering, "".join(tables.lowercase(version)))
        assert normalize(lowering, once) == once


def test_a_unicode_version_matters_only_where_a_step_reads_it():
    older = UnicodeVersions(normal_forms=9)
    assert outcome(PLAIN, replace(PLAIN, unicode=older)) == "equal"
    assert (
        len(outcome(replace(PLAIN, normalizers=(NFKC,)), replace(PLAIN, normalizers=(NFKC,), unicode=older)))
        == 1
    )
    letters = model(listed(), r"\p{L}", Behavior.REMOVED)
    assert len(outcome(letters, replace(letters, unicode=UnicodeVersions(regex=15)))) == 1


@pytest.mark.parametrize(
    ("change", "expected", "special"),
    [
        ({"id": 901}, "<s>", True),
        ({"special": False}, "<s>", False),
        ({"lstrip": True}, " <s>", True),
        ({"rstrip": True}, "<s> ", True),
        ({"single_word": True}, "<s>q", True),
        ({"normalized": True}, "equal", None),
    ],
)
def test_an_edited_added_token(change, expected, special):
    token = AddedToken("<s>", 900)
    a, b = (replace(PLAIN, added_tokens=(each,)) for each in (token, replace(token, **change)))
    proof = prove(a, b)
    assert outcome(a, b) == expected
    assert (proof.counterexample and proof.counterexample.special) == special
    assert proof.ordinary_ids == ("differ" if special is False else "equal")


def test_the_pass_of_an_added_token_matters_where_tokens_overlap():
    first, second = AddedToken("xy", 900), AddedToken("yz", 901)
    a, b = (
        replace(PLAIN, added_tokens=(token, second)) for token in (first, replace(first, normalized=True))
    )
    assert outcome(a, b) == "xyz"


def test_a_special_token_hides_a_plain_one_even_when_not_recognised():
    a = replace(PLAIN, added_tokens=(AddedToken("s>", 900, special=False),))
    proof = prove(a, replace(a, added_tokens=(*a.added_tokens, AddedToken("<s>", 901))))
    assert (proof.ordinary_ids, proof.text) == ("differ", "<s>")


def test_prefix_ids_show_when_wrapping():
    proof = prove(PLAIN, replace(PLAIN, prefix_ids=(1,)))
    assert (proof.ids, proof.ordinary_ids, proof.text, proof.counterexample.wrap) == (
        "differ",
        "equal",
        "",
        True,
    )


def test_what_is_neither_proved_nor_refuted_is_undecided():
    lowering = replace(model(listed("A B")), normalizers=(rewrite.Lowercase(),))
    proof = prove(lowering, replace(lowering, algorithm=listed(entries=["AB"])))
    assert (proof.ids, proof.text, proof.exit_status) == ("undecided", None, 3)
    assert "the merges differ on 'AB'" in proof.ids_reason


def test_the_limit_on_pairs_is_never_taken_for_a_proof(monkeypatch):
    monkeypatch.setattr(pairs, "MOST_PAIRS", 0)
    assert outcome(model(listed("a b", "b c", "ab c")), model(listed("b c", "a b", "a bc"))) == "undecided"


def test_the_proofs_know_every_setting_of_a_model():
    """A setting that the proofs ignored would give a wrong "equal". Teach them a new one, then count it here."""
    records = (ScoredBpe, Unigram, WordPiece, WordLevel, rewrite.SentencePiece, rewrite.Precompiled)
    assert [len(fields(record)) for record in records] == [5, 6, 4, 2, 6, 1]
    records = (Model, Bpe, AddedToken, UnicodeVersions, Split)
    assert [len(fields(record)) for record in records] + [len(Quirk)] == [13, 11, 7, 12, 3, 7]


def test_changes_are_listed_even_when_they_do_not_matter():
    a = model(listed("a b", "c d"), added_tokens=(AddedToken("<s>", 900),))
    b = model(
        listed("c d", "a b", whole_piece_lookup=True), added_tokens=(AddedToken("<s>", 900, normalized=True),)
    )
    assert prove(a, b).changes == [
        "Merges reordered: 'a' + 'b' now after 'c' + 'd'",
        "Whole-piece lookup: off -> on",
        "Added tokens changed: '<s>' (normalized: off -> on)",
    ]


DIGITS = model(listed("1 1"))
DIGITS = replace(DIGITS, pre_tokenizers=(Digits(individual=True), *DIGITS.pre_tokenizers), normalizers=(NFC,))
SHIFTED = replace(DIGITS.algorithm, vocabulary={entry: i + 1 for entry, i in DIGITS.vocabulary.items()})


@pytest.mark.parametrize(
    ("edit", "change"),
    [
        ({"pre_tokenizers": DIGITS.pre_tokenizers[1:]}, "The Digits step is gone"),
        (
            {"pre_tokenizers": (Digits(), *DIGITS.pre_tokenizers[1:])},
            "The Digits step changed (individual: on -> off)",
        ),
        ({"normalizers": ()}, "NFC is gone"),
        ({"normalizers": (NFKC,)}, "NFC became NFKC"),
        ({"normalizers": (NFC, rewrite.Lowercase())}, "The Lowercase step is new"),
        ({"algorithm": SHIFTED}, "Every id is 1 higher"),
        ({"prefix_ids": (1,)}, "Prefix ids: none -> 1"),
    ],
)
def test_the_cause_is_the_change_that_the_counterexample_depends_on(edit, change):
    proof = prove(DIGITS, replace(DIGITS, unicode=UnicodeVersions(scripts=16), **edit))
    assert {*proof.changes} == {change, "Unicode version of scripts: 9 -> 16"}
    assert proof.causes == [change]


def run(*arguments):
    return CliRunner().invoke(main, ["prove", *map(str, arguments)])


def test_patterns_alone_have_no_ids():
    result = run("regex:cl100k", "regex:llama3", "--json")
    verdicts = json.loads(result.stdout)
    assert (result.exit_code, verdicts["pieces"], verdicts["ids"], verdicts["text"]) == (
        1,
        "differ",
        None,
        "\n ",
    )
    assert run("regex:gpt2", "regex:r50k").exit_code == 0


def test_the_command_shows_each_sides_own_tokens(tmp_path):
    a, b = tmp_path / "a.json", tmp_path / "b.json"
    formats.save(model(listed("x y", "y z")), a)
    formats.save(model(listed("y z", "x y")), b)
    result = run(a, b)
    assert result.exit_code == 1
    assert all(part in result.stdout for part in ('"xyz"', '"xy"', '"yz"', "256", "257", "other tokens"))
    assert (run(a, a).exit_code, run(a, tmp_path / "absent.json").exit_code) == (0, 2)
    assert "Assumed" in run(a, a).stdout


def test_of_added_tokens_with_one_normalized_text_the_lowest_id_is_compared():
    upper, lower = (
        AddedToken(text, i, special=False, normalized=True) for text, i in (("XY", 901), ("xy", 900))
    )
    one = replace(PLAIN, normalizers=(rewrite.Lowercase(),), added_tokens=(upper,))
    assert outcome(one, replace(one, added_tokens=(upper, lower))).lower() == "xy"
    assert outcome(*(replace(one, added_tokens=tokens) for tokens in [(lower,), (upper, lower)])) == "equal"
