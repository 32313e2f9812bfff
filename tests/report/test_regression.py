import pytest

from equivalence.report.records import SubjectInfo, Verdict
from equivalence.report.regression import compare
from tests.render.reports import cell, finding, ids, refused, report, tie_break


def test_findings_are_sorted_into_new_fixed_and_unchanged():
    kept = finding(cause="kept")
    result = compare(report(finding(), kept), report(kept, tie_break()))
    assert (result.appeared, result.fixed, result.unchanged) == ([tie_break()], [finding()], [kept])
    assert result.exit_status == 1


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        (finding(), finding(actual=ids("1")), 1),
        (finding(), finding(count=8), 1),
        (finding(), finding(count=6), 0),
        (finding(), finding(parameters={"most": 5}), 1),
        (finding(code_points=["U+0031"]), finding(code_points=["U+0031-0032"]), 1),
        (finding(code_points=["U+0031-0032"]), finding(code_points=["U+0031"]), 0),
        (finding(known=True), finding(), 1),
        (finding(), finding(known=True), 0),
        (finding(cause=None), finding("other", cause=None), 1),
        (finding(cause=None, ids=[228]), finding(cause=None, ids=[255]), 1),
        (finding(cause=None, ids=[1]), finding(cause=None, ids=[1], skip_special=True), 1),
        (finding(cause=None, steps=[[1, 2]]), finding(cause=None, steps=[[1], [2]]), 1),
    ],
)
def test_a_change_is_a_regression_when_it_is_for_the_worse(old, new, status):
    result = compare(report(old), report(new))
    assert (len(result.changed), result.exit_status) == (1, status)


def test_another_seed_may_find_another_input_and_count_for_the_same_cause():
    result = compare(report(finding()), report(finding("112345", count=99), seed=1))
    assert (len(result.unchanged), result.exit_status, result.moved) == (1, 0, ["the seed: 0 -> 1"])


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"cells": [refused()]}, 1),
        ({"cells": [cell("other", phases=["properties"])]}, 1),
        ({"cells": [cell(phases=["sizes"])]}, 1),
        ({"cells": [cell(phases=["properties"], cases=10)]}, 1),
        ({"cells": [cell(phases=["properties"], left_out=["Over budget."])]}, 1),
        ({"cells": [cell(phases=["properties"], pieces=Verdict.NOT_RUN)]}, 1),
        ({"complete": False}, 2),
        ({"seed": 1}, 1),
        ({"shard": "1/2"}, 1),
        ({"oracle": SubjectInfo(spec="tiktoken")}, 1),
    ],
)
def test_a_finding_is_not_fixed_where_the_new_run_did_not_look(fields, status):
    same = {"cells": [cell(phases=["properties"])]}
    old = report(finding(phases=["properties"]), **same)
    result = compare(old, report(**same | fields))
    assert (result.fixed, result.unchecked, result.exit_status) == ([], old.findings, status)
    assert compare(old, report(**same)).fixed == old.findings


def test_a_subject_is_followed_to_its_next_version():
    old = report(finding(subject="port==1.0"), cells=[cell(subject="port==1.0")])
    result = compare(old, report(finding(), subjects=[SubjectInfo(spec="port", name="port", version="2.0")]))
    assert (len(result.unchanged), result.exit_status, result.moved) == (1, 0, ["port: port 1.0 -> port 2.0"])
