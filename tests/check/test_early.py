"""Findings come while the run goes on, and a run that is cut short shows what it has."""

from threading import Event

import pytest

from equivalence import EquivalenceError, check
from equivalence.commands.check import Interrupted
from equivalence.core.verdict import Topic
from equivalence.inputs.phases import PHASES, Phase
from equivalence.inputs.plan import Batch, Plan
from equivalence.render.terminal import print_early_finding, report_text
from equivalence.run import clock, early
from tests.fakes.ports import DIGITS_IN_TWOS, MODEL, NO_LONG_S, port

FIRST, LAST = "It is 1234567 now", "the last text"


@pytest.fixture(autouse=True)
def two_phases(monkeypatch):
    monkeypatch.setitem(PHASES, "fixtures", Phase(lambda _: Plan([Batch([FIRST])])))
    monkeypatch.setitem(PHASES, "specials", Phase(lambda _: Plan([Batch([LAST])])))
    monkeypatch.setattr(early, "_QUIET_SECONDS", 0)


def run(subject, **options):
    return check(MODEL, subject, phases=["fixtures", "specials"], **options)


def interrupted_at_last(encode):
    def subject(text):
        if text == LAST:
            raise KeyboardInterrupt
        return encode(text)

    return subject


def test_a_finding_is_announced_before_later_phases_run_and_the_report_is_the_same(capsys):
    events, encode = [], port(DIGITS_IN_TWOS)

    def subject(text):
        events.extend([text] * (text == LAST))
        return encode(text)

    report = run(subject, on_finding=events.append)
    assert (events[0].cause, events[1:]) == ("digit-cap", [LAST])
    assert report.findings == run(subject).findings
    print_early_finding(events[0])
    assert capsys.readouterr().err.startswith("FOUND  digit-cap")


def test_fail_fast_stops_at_the_first_finding():
    report = run(interrupted_at_last(port(DIGITS_IN_TWOS)), fail_fast=True)
    assert ([finding.cause for finding in report.findings], report.exit_status) == (["digit-cap"], 1)
    assert "--fail-fast stopped the run" in report_text(report)


def test_fail_fast_does_not_stop_at_a_known_difference(tmp_path):
    known = tmp_path / "known.toml"
    run(port(DIGITS_IN_TWOS), known=known, update_known=True)
    report = run(port(DIGITS_IN_TWOS), known=known, fail_fast=True)
    assert (report.passed, report.cases) == (True, 2)
    with pytest.raises(EquivalenceError, match="--fail-fast"):
        run(port(NO_LONG_S), known=known, update_known=True, fail_fast=True)


def test_fail_fast_stops_a_process_in_a_corpus(tmp_path, monkeypatch):
    monkeypatch.setattr("equivalence.corpus.tasks.task_characters", lambda _: 1000)
    (tmp_path / "text.jsonl").write_text('{"text": "It is 1234567 now"}\n' * 5000)
    subject = "py:tests.fakes.ports:make"
    report = check(MODEL, subject, phases="corpus", corpus=tmp_path / "text.jsonl", fail_fast=True)
    assert [finding.cause for finding in report.findings] == ["digit-cap"]
    assert 0 < report.cases < 5000


def test_an_interrupted_run_keeps_its_early_findings():
    with pytest.raises(Interrupted) as raised:
        run(interrupted_at_last(port(DIGITS_IN_TWOS)), on_finding=lambda _: None)
    report = raised.value.report
    assert ([finding.cause for finding in report.findings], report.complete) == (["digit-cap"], False)


def test_an_interrupted_run_shows_its_smallest_difference_without_calling_it_new():
    with pytest.raises(Interrupted) as raised:
        run(interrupted_at_last(port(DIGITS_IN_TWOS)))
    assert raised.value.report.exit_status == 2
    assert FIRST in report_text(raised.value.report)


def test_a_diagnosis_that_is_out_of_time_asks_no_more_and_still_fails_the_run(monkeypatch):
    monkeypatch.setattr(clock, "_DIAGNOSIS_SECONDS", -1)
    asked, encode = set(), port(DIGITS_IN_TWOS)
    report = run(lambda text: asked.add(text) or encode(text))
    assert (report.exit_status, asked) == (1, {FIRST, LAST})
    assert [(finding.text, finding.cause) for finding in report.findings] == [(FIRST, None)]
    assert Topic.STOPPED in [gap.topic for gap in report.gaps]


def test_running_out_of_time_does_not_turn_a_known_difference_into_a_new_one(monkeypatch, tmp_path):
    encode = port()
    options = {"subject": lambda text: encode(text.replace("now", "won")), "known": tmp_path / "known.toml"}
    run(update_known=True, **options)
    monkeypatch.setattr(clock, "_DIAGNOSIS_SECONDS", -1)
    assert run(**options).passed


def test_a_failing_run_ends_when_its_budget_does(monkeypatch):
    """The second phase never ends by itself."""
    released = Event()
    monkeypatch.setitem(PHASES, "specials", Phase(lambda _: released.wait() and Plan([])))
    monkeypatch.setattr(clock, "_LEAST_RUN_SECONDS", 0)
    try:
        report = run("py:tests.fakes.ports:make", budget=0.01)
    finally:
        released.set()
    assert report.exit_status == 1 and "The budget ran out" in report_text(report)
