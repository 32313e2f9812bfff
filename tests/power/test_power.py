"""The measurement of power: its shortcuts agree with the long way, and its report can say that a target failed."""

from functools import cache
from pathlib import Path

import pytest

from equivalence import Reference, load
from equivalence.faults.catalogue import CATALOGUE, applied
from equivalence.faults.simulation import Simulation
from equivalence.inputs.derived.competing_merges import CompetingMerges
from equivalence.inputs.plan import Batch, Plan, SizeSeries, Sweep
from tools.power import measure as measuring
from tools.power import mutants, report
from tools.power.confirm import CheckSummary
from tools.power.groups import chosen_subjects
from tools.power.measure import Measurement, identity, measure
from tools.power.recording import CorrectTokenizer, Recording
from tools.power.sources import CL100K, ModelSources
from tools.power.store import ResultStore
from tools.power.subject import FaultySubject, Group, answers_differ, first_difference

TEXTS = [
    "",
    "a b",
    "1000",
    " the",
    "The the",
    "a" + " " * 14,
    "a\n\nb",
    "a\0b",
    "\t's",
    "\xbd's",
    "<|endoftext|>",
]


@cache
def correct(model="cl100k"):
    return CorrectTokenizer(load(model), simple=True)


def recorded(*items, features=(), model="cl100k"):
    return Recording(correct(model), Plan(items), 0.0).requests(frozenset(features))


@pytest.mark.parametrize(
    ("fault", "parameters"),
    [
        ("digit-cap", {"most": 2}),
        ("decimal-digits-only", {}),
        ("ties-break-rightmost", {"from_bytes": 0}),
        ("cache-key-ignores-case", {}),
        ("text-ends-at-nul", {}),
        ("encoded-line-by-line", {}),
        ("character-across-blocks", {"size": 1}),
        ("special-always-recognised", {}),
        ("empty-text-fails", {"how": "error"}),
    ],
)
def test_a_shortcut_catches_a_fault_on_just_the_texts_that_show_it(fault, parameters):
    subject = FaultySubject(Group.CATALOGUE, "cl100k", fault, applied(fault, parameters))
    texts = [*TEXTS, "the\nThe", "\xe9's"]
    quick = [first_difference(subject, correct(), recorded(Batch([text]))) is not None for text in texts]
    slow = [
        answers_differ(Simulation(correct().model, [subject.applied]), request)
        for text in texts
        for _, request in recorded(Batch([text]))
    ]
    assert quick == slow
    assert any(quick) and not all(quick)


def test_only_what_the_gate_sends_is_recorded():
    items = (
        Batch(["a", "\ud800"]),
        Batch(["<|endoftext|>"], special=True),
        Sweep(["xy"], "-"),
        SizeSeries("run", lambda size: ["q" * size], [2, 3]),
    )
    assert [list(request.texts) for _, request in recorded(*items)] == [["a"], ["-x-y-"], ["qq"], ["qqq"]]
    assert [
        list(request.texts) for _, request in recorded(*items[:2], features=["special", "surrogates"])
    ] == [
        ["a", "\ud800"],
        ["<|endoftext|>"],
    ]


@pytest.mark.parametrize("moves", [{0: None}, {40: None}, {1: 300, 300: 1}, {7: 900, 900: 7}], ids=str)
def test_a_moved_merge_is_served_as_its_model_would_be(moves):
    model = correct("gpt2-style").model
    subject = mutants.merge_mutant("gpt2-style", model.as_bpe().listed_merges, moves)
    served, edited = Simulation(model, [subject.applied]).reference, Reference(subject.as_model(model))
    texts = list(CompetingMerges(Reference(model)).texts(later=True))
    assert list(map(served.encode, texts)) == list(map(edited.encode, texts))
    requests = recorded(Batch(texts), model="gpt2-style")
    assert first_difference(subject, correct("gpt2-style"), requests) is not None


def test_every_fault_of_the_catalogue_is_served_and_no_two_subjects_share_a_result():
    subjects = chosen_subjects()
    assert {subject.applied.fault for subject in subjects} >= set(CATALOGUE.values())
    assert len(set(map(identity, subjects))) == len(subjects)


def test_a_survivor_is_set_aside_only_if_it_is_proved_equal(tmp_path, monkeypatch):
    sources = ModelSources(Path(), tmp_path, "cl100k")
    monkeypatch.setattr(sources, "_plan", lambda _: Plan([Batch(["a"])]))
    right = sources.model.pre_tokenizers[0].pattern.source
    changes = {
        "equal": applied(
            "pattern-edit", {"edit": "", "right": right, "wrong": right.replace("ll|ve", "ve|ll")}
        ),
        "differ": applied("misclassified", {"taken_for": {"U+0663": ["U+0065"]}}),
    }
    for verdict, change in changes.items():
        result = measure(
            sources,
            ResultStore(tmp_path / "results"),
            mutants.model_mutant(Group.CLASS, "cl100k", "", change),
        )
        assert result.verdict == verdict
        assert not result.caught_by(*measuring.GENERATED)


def test_results_outlive_an_interrupted_run_and_follow_the_texts(tmp_path):
    path = tmp_path / "results"
    one, other = (Plan([Batch(texts)]).hash for texts in (["ab", "c"], ["a", "bc"]))
    ResultStore(path).get(("fault", one), lambda: None)
    path.write_bytes(path.read_bytes() + b'\n{"half')
    assert ResultStore(path).get(("fault", one), lambda: 1.0) is None
    assert ResultStore(path).get(("fault", other), lambda: 2.0) == 2.0
    assert ResultStore(path).get(("fault", other), lambda: 3.0) == 2.0


def result(group, name="fault", verdict=None, **seconds):
    return Measurement(FaultySubject(group, CL100K, name, applied("no-tokens", {})), seconds, verdict)


def test_the_report_counts_undecided_mutants_and_names_survivors():
    results = [
        result(Group.PATTERN, boundaries=0.5, vectors=None),
        result(Group.PATTERN, "a|b", "undecided", boundaries=None, fixtures=0.1),
        result(Group.PATTERN, verdict="equal"),
    ]
    text = report.markdown(results, [], [])
    assert "| pattern edits | 1 | 2 | **1 (50%)** | 0 (0%) |" in text
    assert r"| a\|b | undecided | fixtures |" in text
    assert "Over 1% of the machine-made mutants survived in the group `pattern edits`." in text


def test_each_target_can_be_missed():
    passed, failed = (CheckSummary(CL100K, "", "", None, [], status, 1, 0.0) for status in (0, 1))
    assert report.shortfalls([result(Group.CATALOGUE, sizes=0.0)], [passed], [failed]) == []
    assert len(report.shortfalls([result(Group.CATALOGUE), result(Group.SWAPPED)], [failed], [passed])) == 4
