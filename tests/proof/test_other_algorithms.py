"""Verdicts on SentencePiece's BPE, Unigram, WordPiece and WordLevel, and between formats."""

from dataclasses import replace

import pytest

from equivalence.formats.counterparts import for_tokenizers
from equivalence.model import AddedToken, ByList, EntryType, Model, UnigramRules
from equivalence.model.normalizers import Prepend, SentencePiece
from equivalence.model.pre_tokenizers import Bert, Metaspace, PrependScheme, WhitespaceSplit
from equivalence.proof import prove
from tests.proof.small_models import MARK_SPACES, MARKER, retyped, scored, unigram, word_level, word_piece
from tests.proof.test_prove import outcome

LETTERS = dict.fromkeys("abc" + MARKER, -9.0)
BY_SCORE = scored(LETTERS | {"ab": -1.0, "bc": -2.0, MARKER + "a": -3.0}, byte_fallback=True)
LLAMA = Model("llama", BY_SCORE, normalizers=(SentencePiece(remove_extra_whitespaces=False),))
LEGACY = replace(for_tokenizers(LLAMA), normalizers=(Prepend(MARKER), MARK_SPACES))


def alone(algorithm, *pre_tokenizers):
    return Model("small", algorithm, pre_tokenizers)


def merging(*merges):
    pairs = tuple(tuple(map(str.encode, merge.split())) for merge in merges)
    return replace(LEGACY, algorithm=replace(LEGACY.algorithm, order=ByList(pairs)))


def metaspace(prepend, split=False):
    return replace(LEGACY, normalizers=(), pre_tokenizers=(Metaspace(prepend=prepend, split=split),))


@pytest.mark.parametrize(
    ("converted", "expected"),
    [
        (LEGACY, "equal"),
        (merging("b c", "a b", MARKER + " a"), "abc"),
        (merging("a b", "b c"), "a"),
        (metaspace(PrependScheme.FIRST), " "),
        (replace(metaspace(PrependScheme.NEVER, split=True), normalizers=(Prepend(" "),)), "equal"),
        (replace(LLAMA, normalizers=(SentencePiece(),)), " "),
        (replace(LLAMA, algorithm=retyped(BY_SCORE, "ab", EntryType.UNUSED)), "ab"),
        (replace(LLAMA, algorithm=retyped(BY_SCORE, "bc", EntryType.USER_DEFINED)), "abc"),
    ],
)
def test_a_sentencepiece_model_against_its_conversions(converted, expected):
    assert outcome(LLAMA, converted) == outcome(converted, LLAMA) == expected


def test_a_normalizer_that_metaspace_replaced_is_not_blamed_alone():
    causes = prove(LLAMA, metaspace(PrependScheme.FIRST)).causes
    assert causes == ["The SentencePiece step is gone", "The Metaspace step is new"]


def test_special_tokens_of_a_conversion_leave_ordinary_text_equal():
    proof = prove(LLAMA, replace(LEGACY, added_tokens=(AddedToken("<unk>", 0),), prefix_ids=(1,)))
    assert (proof.ordinary_ids, proof.ids, proof.text) == ("equal", "differ", "<unk>")
    assert proof.causes == ["New added tokens: '<unk>'"]


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ({"ab": -1.0, "bc": -2.0}, {"ab": -5.0, "bc": -7.0}, "equal"),
        ({"ab": -1.0, "bc": -2.0}, {"ab": -1.0, "bc": -1.0}, "equal"),
        ({"ab": -2.0, "bc": -1.0}, {"ab": -1.0, "bc": -1.0}, "abc"),
        ({"ab": 0.0, "bc": 0.0}, {"ab": -0.0, "bc": 0.0}, "abc"),
    ],
)
def test_only_the_order_of_scores_matters_to_bpe(a, b, expected):
    assert outcome(alone(scored(LETTERS | a)), alone(scored(LETTERS | b))) == expected


UNIGRAM = LETTERS | {"ab": -3.0, "bc": -4.0, "a b": -1.0}


@pytest.mark.parametrize(
    ("edit", "expected", "causes"),
    [
        ({}, "equal", []),
        ({"a b": -2.0}, "equal", []),
        ({"bc": -2.0}, "abc", ["Scores changed: 'bc' -4.0 -> -2.0"]),
        ({"ca": -2.0, "cc": -2.0}, "ca", ["Entries added: 'ca'"]),
        ({"bc": -4.5}, "undecided", []),
    ],
)
def test_an_edited_unigram(edit, expected, causes):
    a, b = (alone(unigram(entries), WhitespaceSplit()) for entries in (UNIGRAM, UNIGRAM | edit))
    assert (outcome(a, b), prove(a, b).causes) == (expected, causes)


def test_engines_that_round_differently_differ_on_a_run():
    entries = {"l": -6.104355335235596, "ll": -7.6923394203186035, MARKER: -2.0122928619384766}
    a = replace(LLAMA, algorithm=unigram(entries))
    proof = prove(a, replace(a, algorithm=replace(a.algorithm, rules=UnigramRules.LLAMA_CPP)))
    assert (proof.ids, proof.text.endswith("lll")) == ("differ", True)
    assert proof.causes == ["Rounding of sums: sentencepiece -> llama.cpp"]


WORDS = ("a", "b", "##b", "[unused0]")


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (word_piece(*WORDS), "equal"),
        (word_piece("a", "b", "##b", "[unused1]"), "equal"),
        (word_piece("a", "b", "@@b", continuing_prefix=b"@@"), "equal"),
        (word_piece("a", "b", "##b", "ab"), "ab"),
        (word_piece(*WORDS, "##ab"), "aab"),
        (word_piece(*WORDS, max_characters=3), "bbbb"),
        (word_piece(*WORDS, unknown_token=b"a"), "c"),
        (word_level(*WORDS), "ab"),
    ],
)
def test_an_edited_word_piece(other, expected):
    assert outcome(alone(word_piece(*WORDS), Bert()), alone(other, Bert())) == expected


def test_an_edited_word_level():
    a = alone(word_level("a", "a b"), WhitespaceSplit())
    assert outcome(a, replace(a, algorithm=word_level("a", "b a"))) == "equal"
    assert outcome(a, replace(a, algorithm=word_level("a", "ba"))) == "ba"


def test_stripping_whitespace_that_the_split_drops_changes_nothing():
    token = AddedToken("[MASK]", 900)
    a, b = (
        replace(alone(word_piece(*WORDS), Bert()), added_tokens=(each,))
        for each in (token, replace(token, lstrip=True))
    )
    assert outcome(a, b) == "equal"
    assert outcome(replace(a, pre_tokenizers=()), replace(b, pre_tokenizers=())) == " [MASK]"
