"""A run never passes for more than it has checked, and goes on where it can."""

import pytest

from equivalence import check
from equivalence.errors import EquivalenceError
from equivalence.formats import embedded
from equivalence.inputs.plan import Batch, Sweep
from equivalence.report.shards import merge_reports
from equivalence.run.fatal_inputs import FatalInput
from equivalence.subjects import timeouts
from tests.fakes import BYTES, fake


def left_out(report):
    return " ".join(reason for cell in report.cells for run in cell.phases for reason in run.left_out)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(timeouts, "_FAILURES_PER_CALL", 3)


@pytest.mark.parametrize("fatal", ["\u017f", "\r\n"])
def test_a_run_goes_on_without_the_text_that_keeps_killing_the_subject(impatient, fatal):
    report = check(BYTES, fake("crash", on=fatal), phases=["fixtures", "specials"])
    assert [(finding.stage, finding.text) for finding in report.findings] == [("crash", fatal)]
    assert report.problems == []
    assert all(run.cases for run in report.cells[0].phases)
    assert f"Texts that hold {fatal!a} were no longer sent" in left_out(report)


def test_a_subject_that_dies_on_everything_is_one_finding_and_one_problem(impatient):
    report = check(BYTES, fake("crash"), phases=["specials", "vocabulary"])
    assert [(finding.stage, finding.text) for finding in report.findings] == [("crash", "")]
    assert [problem[:7] for problem in report.problems] == ["Gave up"]


def test_a_sweep_loses_only_the_fatal_character():
    assert FatalInput("b").removed_from(Sweep(["abc", "def"], " ")).rows == ["a", "c", "def"]


def test_a_long_fatal_text_drops_no_fixture_of_the_users():
    fatal, texts = FatalInput("a" * 200), ["b", "b " * 100]
    assert fatal.removed_from(Batch(texts)).texts == ["b"]
    assert fatal.removed_from(Batch(texts, required=True)).texts == texts


def test_a_malformed_reply_shows_its_line():
    (finding,) = check(BYTES, fake("result", on="\u01c5", value="oops"), phases="fixtures").findings
    assert finding.text == "\u01c5"
    assert '{"results": ["oops"]}' in finding.diff.actual.failure


def test_a_shard_with_no_share_has_no_verdict_and_still_merges():
    parts = [
        check(BYTES, lambda text: list(text.encode()), phases="specials", shard=(i, 9)) for i in range(1, 10)
    ]
    empty = next(part for part in parts if not part.cases)
    assert (empty.exit_status, empty.cells[0].ids) == (2, "not-run")
    assert merge_reports(parts).passed


def test_a_declared_feature_that_fails_is_not_a_pass():
    report = check(BYTES, fake(features=["pickle"]), phases="state")
    assert report.exit_status == 2
    assert "declares `pickle`, and failed at it" in report.problems[0]


def test_a_subject_that_dies_on_every_decode_is_blamed_for_decoding(impatient):
    report = check(BYTES, fake("crash on decode", features=["decode"]), phases="fixtures")
    assert [(finding.stage, finding.cause, finding.text) for finding in report.findings] == [
        ("crash", None, "")
    ]
    assert not report.whole


def test_a_crash_on_the_text_that_times_the_subject_is_a_finding(tmp_path):
    cases = tmp_path / "cases.toml"
    cases.write_text('[[case]]\nname = "n"\nreason = "r"\ntext = [{ repeat = "a ", times = 30000 }]\n')
    report = check(BYTES, fake("crash", on="word1999"), phases="specials", fixtures=cases)
    assert [finding.stage for finding in report.findings] == ["crash"]


def test_known_differences_are_not_updated_under_a_budget_of_zero(known):
    with pytest.raises(EquivalenceError, match="needs a whole run"):
        check(BYTES, fake(), phases="specials", known=known, update_known=True, budget=0)


def test_a_negative_number_of_workers_is_refused():
    with pytest.raises(EquivalenceError, match="at least 1"):
        check(BYTES, fake(), phases="specials", workers=-1)


def test_a_model_that_the_oracle_refuses_is_not_blamed_on_the_subject():
    report = check(BYTES, oracle=fake("refuse models"), phases="specials")
    assert report.problems == ["The oracle did not run bytes. Name one that can with --oracle."]
    assert {gap.kind for gap in report.gaps if gap.topic == "model"} == {"chosen"}


def test_an_oracle_that_refuses_every_embedded_model_is_named(monkeypatch):
    monkeypatch.setattr(embedded, "names", lambda: ["cl100k", "o200k", "r50k"])
    (problem,) = check(None, fake(), oracle=fake("refuse models"), phases="specials").problems
    assert problem.startswith("The oracle refused every embedded model")
