import pytest

from equivalence.errors import EquivalenceError
from equivalence.report.records import ModelInfo, Stale, SubjectInfo, Touched, Verdict
from equivalence.report.shards import merge_reports
from tests.render.reports import cell, finding, refused, report, tie_break


def test_cases_add_up_and_one_cause_keeps_its_smallest_input():
    first = finding(
        "112345", count=2, code_points=["U+0031"], corpus=Touched(documents=1, tokens=5, file="b", line=1)
    )
    second = finding(
        count=3,
        code_points=["U+0032-0033"],
        phases=["boundaries"],
        corpus=Touched(documents=2, tokens=1, file="a", line=9),
    )
    merged = merge_reports(
        [report(shard="3/3"), report(first, shard="1/3"), report(second, tie_break(), shard="2/3")]
    )
    joined = merged.findings[0]
    assert (merged.cases, merged.shard, merged.complete, len(merged.findings)) == (300, None, True, 2)
    assert (merged.cells[0].ids, merged.cells[0].phases[0].cases) == (Verdict.DIFFERENT, 300)
    assert (joined.text, joined.count, joined.code_points) == ("12345", 5, ["U+0031-0033"])
    assert (joined.phases, [example.text for example in joined.examples]) == (
        ["fixtures", "boundaries"],
        ["112345"],
    )
    assert joined.corpus == Touched(documents=3, tokens=6, file="a", line=9)


def misclassified(text, given, *labels):
    parameters = {"taken_for": {given: list(labels)}}
    return finding(text, cause="misclassified", parameters=parameters, code_points=list(labels))


@pytest.mark.parametrize("in_each_shard", [True, False])
def test_two_faults_of_one_name_stay_two_findings(in_each_shard):
    numbers = [misclassified(f"{c}'s", "U+0021", f"U+{ord(c):04X}") for c in "\xbc\xbd"]
    marks = [misclassified(f"{c}'s", "U+0021", f"U+{ord(c):04X}") for c in "\u0300\u0301"]
    shards = list(zip(numbers, marks, strict=True)) if in_each_shard else [[each] for each in numbers + marks]
    merged = merge_reports([report(*some, shard=f"{n}/{len(shards)}") for n, some in enumerate(shards, 1)])
    assert [each.code_points for each in merged.findings] == [["U+00BC-00BD"], ["U+0300-0301"]]


def test_unnamed_findings_are_joined_by_their_triggers():
    def unnamed(text, trigger):
        return finding(text, cause=None, trigger=trigger, count=1)

    first = report(unnamed("12345", "Digits."), unnamed("aaa", "Letters."), shard="1/2")
    merged = merge_reports([first, report(unnamed("bbbb", "Letters."), shard="2/2")])
    assert [(each.trigger, each.count) for each in merged.findings] == [("Digits.", 1), ("Letters.", 2)]


def test_a_known_finding_does_not_take_in_a_new_one():
    merged = merge_reports([report(finding(known=True), shard="1/2"), report(finding("112345"), shard="2/2")])
    assert [finding.known for finding in merged.findings] == [True, False] and merged.exit_status == 1


def test_an_entry_that_every_shard_finds_stale_is_listed_once():
    stale = [Stale(model="small", subject="port", cause=None, text="a", what="is gone")]
    assert merge_reports([report(shard=f"{n}/2", stale=stale) for n in (1, 2)]).stale == stale


@pytest.mark.parametrize(
    ("others", "status"),
    [
        ([report(shard="2/2")], 0),
        ([], 2),
        ([report(shard="2/2", complete=False)], 2),
        ([report(shard="2/2", problems=["The oracle failed."])], 2),
        ([report(shard="2/2", cells=[refused()])], 2),
    ],
    ids=["whole", "missing", "interrupted", "problem", "pair not run"],
)
def test_only_whole_shards_make_a_pass(others, status):
    assert merge_reports([report(shard="1/2"), *others]).exit_status == status


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"shard": "1/2"}, "twice"),
        ({"shard": None}, "not a shard"),
        ({"shard": "3/2"}, "not a shard"),
        ({"shard": "2/3"}, "totals"),
        ({"seed": 1}, "seed"),
        ({"version": "0.2.0"}, "version of equivalence"),
        ({"settings": {"phases": ["sizes"]}}, "options"),
        ({"cells": [cell("other")]}, "list of models"),
        ({"models": [ModelInfo(name="small", sha256="cd", entries=1)]}, "definition of small"),
        ({"subjects": [SubjectInfo(spec="port", name="port", version="2.0")]}, "version of port"),
    ],
)
def test_a_repeated_or_foreign_shard_is_an_error(fields, message):
    with pytest.raises(EquivalenceError, match=message):
        merge_reports([report(shard="1/2"), report(**{"shard": "2/2"} | fields)])
