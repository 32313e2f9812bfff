"""Causes that are named from the subject's own definition."""

import json
from dataclasses import replace

import pytest

from equivalence import check
from equivalence.faults.model_changes import changes_between
from equivalence.formats import load, save
from equivalence.model import AddedToken, Bpe, ByList, Model, decoders
from equivalence.model.normalizers import Lowercase, NormalForm, Normalize
from equivalence.model.pre_tokenizers import ByteLevel, Digits, Punctuation
from equivalence.subjects.process_session import ProcessSession

MERGES = ((b"1", b"2"), (b" ", b" "), (b"t", b"h"))
ENTRIES = [*(bytes([byte]) for byte in range(256)), *(left + right for left, right in MERGES)]
NFC, SPLIT = Normalize(NormalForm.NFC), ByteLevel(use_regex=True)
BASE = Model(
    "base",
    Bpe({entry: i for i, entry in enumerate(ENTRIES)}, ByList(MERGES)),
    (Digits(individual=True), SPLIT),
    (NFC,),
    added_tokens=(AddedToken("<|end|>", len(ENTRIES)),),
    decoders=(decoders.ByteLevel(),),
)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(BASE, "base.json")


def checked(other, **options):
    save(other, "other.json")
    return check("base.json", "reference on other.json", phases=["fixtures"], **options)


def causes(report):
    return {(f.cause, f.explanation) for f in report.findings if not f.known}


def test_each_change_that_matters_is_one_finding_and_the_others_are_none():
    # No fixture has the new token's text.
    unused = (*BASE.added_tokens, AddedToken("<|never|>", len(ENTRIES) + 1))
    report = checked(replace(BASE, pre_tokenizers=(SPLIT,), normalizers=(), added_tokens=unused))
    assert causes(report) == {("step-removed", "The Digits step is gone."), ("step-removed", "NFC is gone.")}


def test_a_changed_vocabulary_is_named():
    report = checked(replace(BASE, algorithm=replace(BASE.algorithm, order=ByList(MERGES[:2]))))
    assert causes(report) == {("vocabulary-changed", "Merges removed: 't' + 'h'.")}


def test_a_definition_that_does_not_predict_the_answers_is_not_believed(monkeypatch):
    # It claims to have lost a step that it still has, and says nothing of the step that it has gained.
    monkeypatch.setattr(
        ProcessSession, "definition", lambda _: replace(load("base.json"), pre_tokenizers=(SPLIT,))
    )
    report = checked(replace(BASE, normalizers=(NFC, Lowercase())))
    assert report.exit_status == 1
    assert "Digits" not in json.dumps([finding.explanation for finding in report.findings])


def test_an_accepted_change_excuses_no_other():
    no_digits = replace(BASE, pre_tokenizers=(SPLIT,))
    checked(no_digits, known="known.toml", update_known=True)
    report = checked(no_digits, known="known.toml")
    assert (report.exit_status, [f.known for f in report.findings]) == (0, [True])
    report = checked(replace(no_digits, normalizers=()), known="known.toml")
    assert (causes(report), report.stale) == ({("step-removed", "NFC is gone.")}, [])
    assert [entry.what for entry in checked(BASE, known="known.toml").stale] == ["is gone"]


@pytest.mark.parametrize(
    "steps",
    [
        (),
        (SPLIT,),
        (Punctuation(), SPLIT),
        (Punctuation(), Digits(), Punctuation(), SPLIT),
        (SPLIT, Digits(True)),
    ],
)
def test_the_changes_lead_to_the_other_model_in_any_order(steps):
    other = replace(
        BASE, pre_tokenizers=steps, normalizers=(Lowercase(), NFC), prefix_ids=(1,), added_tokens=()
    )
    for order in (1, -1):
        model = BASE
        for change in changes_between(BASE, other)[::order]:
            model = change.edit(model)
        assert model == other
