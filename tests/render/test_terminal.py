import io
import re
import sys

import pytest

from equivalence.core.answer import Text
from equivalence.core.stage import Stage
from equivalence.diagnose.diff import build_diff
from equivalence.render import terminal
from equivalence.report.records import Example, PhaseRun, Stale, Touched, Verdict
from tests.render.reports import (
    FORBIDDEN,
    HOSTILE,
    cell,
    finding,
    hostile_report,
    huge_finding,
    ids,
    reference,
    refused,
    report,
    tie_break,
)


@pytest.fixture
def printed(monkeypatch):
    def run(report, *, encoding="utf-8", **environment):
        for name in ("COLUMNS", "FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE"):
            monkeypatch.delenv(name, raising=False)
        with monkeypatch.context() as patch:
            for name, value in environment.items():
                patch.setenv(name, value)
            patch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding, newline=""))
            terminal.print_report(report)
        stream.flush()
        return stream.buffer.getvalue().decode(encoding)

    return run


def test_a_finding_shows_its_cause_at_a_glance():
    shown = tie_break(explanation="Ties go to the right.", fix="Take the leftmost.")
    assert terminal.finding_text(shown).split("\n") == [
        "NEW  ties-rightmost",
        "     port on small, merge stage, 7 cases (fixtures)",
        "",
        "  Cause     Ties go to the right.",
        '  Input     "aaa"',
        "",
        '  Tokens    reference  "aa"  "a"',
        "                       256   97",
        '            port       "a"   "aa"',
        "                       97    256",
        "                       ^^^^^^^^^^",
        "",
        '  Merges    of the reference, in "aaa"',
        '            1.  "a" + "a"  rank 256 at byte 0  <- port does not make this merge',
        "",
        "  Fix       Take the leftmost.",
        "  Replay    equivalence diff small aaa --against port",
    ]


def test_a_finding_shows_every_detail_that_it_has():
    shown = terminal.finding_text(
        finding(
            "\u00a01134",
            ids(b"\xc2", b"\xa0", "1", "1", "34"),
            code_points=["U+0C5C-0C5D"],
            examples=[Example(text="further")],
            corpus=Touched(documents=3, tokens=1, file="a.jsonl", line=4),
            link="https://example.com/1",
            after=["earlier"],
            in_oracle=True,
        )
    )
    details = [
        "U+00A0 NO-BREAK SPACE",
        '"1134"',
        "inferred",
        "U+0C5C-0C5D",
        '"further"',
        '"earlier"',
        "the oracle",
    ]
    for detail in (*details, "3 documents and 1 token; first at a.jsonl:4", "https://example.com/1"):
        assert detail in shown


def test_a_decode_finding_shows_both_texts():
    diff = build_diff(reference(), "he", ids("he"), ids("he"), decoded=(Text("he"), Text(" he")))
    shown = terminal.finding_text(finding("he", ids("he"), diff=diff, stage=Stage.DECODE))
    assert '  Decoded   reference  "he"\n            port       " he"' in shown


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({}, "PASSED: no difference in 100 cases (1 model, 1 subject)."),
        ({"shard": "2/4"}, "PASSED: .* only shard 2/4."),
        ({"cells": [cell(), refused("other")]}, "PASSED: .* 1 pair was not run."),
        ({"cells": [cell(left_out=["Over budget."])]}, "PASSED: .* Left out: other checks."),
        ({"complete": False}, "INCOMPLETE: .* incomplete."),
        ({"cells": [refused()]}, "INCOMPLETE: nothing was checked.*"),
        ({"problems": ["The oracle failed."]}, "INCOMPLETE: .* 1 problem .*"),
        (
            {"stale": [Stale(model="m", subject="s", cause=None, text="", what="is gone")]},
            "FAILED: .* is stale.",
        ),
    ],
)
def test_the_last_line_is_the_verdict_with_its_limits(printed, fields, verdict):
    last = printed(report(**fields), COLUMNS="40").splitlines()[-1]
    assert last == verdict or re.fullmatch(verdict, last)


def test_what_repeats_across_models_is_said_once(printed):
    models = [f"model-{number}" for number in range(55)]
    cells = [c for model in models for c in (cell(model, left_out=["No wrap."]), refused(model, "other"))]
    findings = [f for model in models for f in (finding(model=model, known=True), tie_break(model=model))]
    shown = printed(report(*findings, cells=cells))
    for once in ("digit-cap", "ties-rightmost", "No wrap. (port 1.0 on every model)", "no such vocabulary"):
        assert shown.count(once) == 1
    assert shown.count("not run [1]") == 55 and "385 cases  55 models" in shown


@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "cp1252"])
def test_hostile_text_stays_text_in_any_encoding(printed, encoding):
    shown = printed(hostile_report(), encoding=encoding) + printed(
        report(huge_finding(), finding("é中")), encoding=encoding
    )
    assert set(shown).isdisjoint(FORBIDDEN) and "[/INST] [red]" in shown and len(shown) < 20_000
    assert not re.search(r"^\s*::", shown, re.MULTILINE)
    assert ('"a" × 1000001' if encoding == "utf-8" else '"a" * 1000001') in shown


def test_an_error_stays_text(capsys):
    terminal.print_error(HOSTILE)
    shown = capsys.readouterr().err
    assert shown.startswith("Error: </script>") and set(shown).isdisjoint(FORBIDDEN)


def test_a_narrow_terminal_wraps_all_but_the_command_and_the_verdict(printed):
    cells = [cell(subject=subject) for subject in ("port", "second", "third")]
    shown = printed(
        report(finding("12345 the" * 3, ids("12", "34", "5", " the") * 3), cells=cells), COLUMNS="50"
    )
    assert [line.split()[0] for line in shown.splitlines() if len(line) > 50] == ["Replay", "FAILED:"]
    assert shown.count("Model") == 3


def test_colour_is_for_terminals_that_want_it(printed):
    terminal_like = {"FORCE_COLOR": "1", "TERM": "xterm"}
    assert "\x1b" not in printed(report(finding()))
    assert "31m" in printed(report(finding()), **terminal_like)
    assert "31m" not in printed(report(finding()), NO_COLOR="1", **terminal_like)


def test_progress_in_a_log_is_an_occasional_line_on_standard_error(monkeypatch, capsys):
    clock = iter(range(1000))
    with monkeypatch.context() as patch:
        patch.setattr(terminal.time, "monotonic", lambda: next(clock))
        with terminal.progress() as update:
            for done in range(1, 41):
                update("small: sizes", done, 40)
    assert tuple(capsys.readouterr()) == ("", "[15 s] 37% small: sizes\n[30 s] 75% small: sizes\n")


def test_a_corpus_gives_the_totals_that_its_counts_are_read_against(printed):
    corpus = cell(phases=())
    corpus.phases.append(PhaseRun(phase="corpus", cases=2, coverage={"tokens compared": 1500}))
    assert "2 documents and 1,500 tokens were compared" in printed(report(cells=[corpus]))
    assert "were compared" not in printed(report())


def test_a_new_fault_of_the_oracle_is_neither_called_accepted_nor_traced_against_the_subject():
    text = terminal.finding_text(tie_break(in_oracle=True, reason="An old rule."))
    assert "Why       An old rule." in text and "Merges" not in text
    assert "Accepted  An old rule." in terminal.finding_text(tie_break(known=True, reason="An old rule."))


def test_a_run_that_ended_before_its_diagnosis_does_not_say_that_nothing_differs(printed):
    unjudged = cell(ids=Verdict.NOT_RUN, pieces=Verdict.NOT_RUN)
    assert "INCOMPLETE: no verdict in 100 cases" in printed(report(cells=[unjudged], complete=False))
