from contextlib import ExitStack
from dataclasses import replace

import pytest

from equivalence import Reference
from equivalence.cache import cache_dir
from equivalence.compare.comparison import WRONG_DIGEST, compare, wrong_sides
from equivalence.compare.oracle import Oracle
from equivalence.compare.tokenizer import StoredAnswers, SubjectTokenizer
from equivalence.core.answer import Failure, FailureKind, Pieces, Text
from equivalence.core.case import ENCODE, Case, Decode, Encode, PreTokenize, RoundTrip
from equivalence.model.normalizers import Lowercase
from equivalence.subjects import digest, resolve
from tests.fakes import BYTES, fake

ERROR = Failure(FailureKind.ERROR, "no")


@pytest.fixture
def started():
    with ExitStack() as stack:

        def start(spec):
            session = stack.enter_context(resolve(spec).open())
            session.load(BYTES)
            return SubjectTokenizer(session, Reference(BYTES))

        yield start


@pytest.mark.parametrize(
    ("op", "given", "answer"),
    [
        (ENCODE, "ab", [97, 98]),
        (PreTokenize(), "ab", Pieces(["ab"])),
        (RoundTrip(), "ab", Text("ab")),
        (Decode(), (97, 255), Text("a\ufffd")),
    ],
)
def test_each_operation_has_its_own_kind_of_answer(started, op, given, answer):
    subject = started("reference")
    assert not compare(Oracle(BYTES), subject, op, [given]).mismatches
    (mismatch,) = compare(StoredAnswers({op: {given: []}}), subject, op, [given]).mismatches
    assert mismatch == (0, [], answer)


def test_two_failures_are_no_match(started):
    subject = started(lambda text: 1 / 0)
    (failure,) = subject.ask(ENCODE, ["a"])
    assert compare(StoredAnswers({ENCODE: {"a": failure}}), subject, ENCODE, ["a"]).mismatches


def test_what_a_side_cannot_be_asked_is_a_gap_and_not_a_case(started):
    subject = started(lambda text: list(text.encode()))
    comparison = compare(Oracle(BYTES), subject, ENCODE, ["a", "\ud800", "b"])
    assert (comparison.compared, [gap.name for gap in comparison.gaps]) == ([0, 2], ["surrogates"])
    comparison = compare(Oracle(BYTES), subject, Encode(special=True), ["a"])
    assert (comparison.compared, [gap.name for gap in comparison.gaps]) == ((), ["special"])


def test_a_mismatch_keeps_its_place_when_digests_go_first(started):
    oracle = StoredAnswers({ENCODE: {"a": [97], "b": [0], "c": [99]}})
    comparison = compare(oracle, started("reference"), ENCODE, ["a", "b", "c"], digests_first=True)
    assert comparison.mismatches == [(1, [0], [98])]


def test_a_wrong_digest_of_right_ids_is_a_mismatch(started, monkeypatch):
    subject = started("reference")
    monkeypatch.setattr(subject, "digests", lambda op, texts: ["0" * 64] * len(texts))
    (mismatch,) = compare(Oracle(BYTES, fast=False), subject, ENCODE, ["a"], digests_first=True).mismatches
    assert mismatch.actual is WRONG_DIGEST


@pytest.mark.parametrize("case", [Case("a", RoundTrip()), Case((97,), Decode())])
def test_a_failed_decoding_is_traced_back_to_its_case(started, case):
    subject = started(fake("crash on decode", features=["decode"]))
    subject.ask(case.op, [case.input])
    assert [failed.case for failed in subject.take_failures()] == [case]


def test_the_reference_says_which_of_two_subjects_is_wrong():
    assert list(wrong_sides([1], [1], [2])) == [(False, [2])]
    assert list(wrong_sides([1], ERROR, [1])) == [(True, ERROR)]
    assert list(wrong_sides([1], [3], [2])) == [(False, [2]), (True, [3])]


def test_stored_digests_belong_to_one_model_and_one_division_into_texts():
    half, other = "ab" * 10_000, replace(BYTES, normalizers=(Lowercase(),))
    requests = [(BYTES, [half + "A", half]), (BYTES, [half, "A" + half]), (other, [half, "A" + half])]
    for model, texts in requests * 2:
        assert Oracle(model).digests(ENCODE, texts) == [
            digest(Reference(model).encode(text)) for text in texts
        ]
    assert len(list(cache_dir("digests").glob("*.txt"))) >= len(requests)
