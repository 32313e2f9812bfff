import json
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from equivalence import EquivalenceError, Reference, check, load
from equivalence.commands.keep import keep_as_fixtures
from equivalence.inputs.phases import PHASES, Phase
from equivalence.inputs.plan import Batch, Plan
from equivalence.report.shards import merge_reports
from equivalence.run.growth import too_slow
from equivalence.run.pattern_vocabulary import with_vocabulary
from equivalence.subjects.process_session import ProcessSession
from tests.fakes import BYTES, fake
from tests.fakes.ports import DIGITS_IN_TWOS, MODEL, NO_LONG_S, port

QUICK = ["fixtures", "specials"]


def essence(report):
    return report.cases, [(f.cause, f.text, f.count) for f in report.findings]


def test_the_engines_agree_with_the_reference_on_ids_and_pieces():
    report = check([MODEL, "llama2"], phases=["fixtures"])
    assert report.passed
    verdicts = {(cell.model, cell.subject): (cell.ids, cell.pieces) for cell in report.cells}
    assert verdicts.pop(("llama2", "tiktoken")) == ("not-run", "not-run")
    assert set(verdicts.values()) == {("same", "same")}


def test_a_named_pair_that_cannot_run_is_not_a_pass():
    report = check(["llama2", MODEL], "tiktoken", phases=["specials"])
    assert report.exit_status == 2
    assert "tiktoken did not run llama2" in report.problems[0]


def test_a_subject_that_refuses_every_model_is_shown_a_real_encoding():
    report = check(None, fake("refuse models"))
    assert report.exit_status == 2
    assert "equivalence check cl100k_base --against" in report.problems[0]


def test_a_subject_that_does_not_start_is_not_a_pass():
    report = check(MODEL, "cmd:no-such-program-anywhere", phases=QUICK)
    assert (report.exit_status, report.cells[0].ids) == (2, "not-run")


def test_what_a_subject_lacks_is_reported_as_left_out():
    (cell,) = check(MODEL, port(), phases=["specials"]).cells
    assert "lacks the `special` feature" in cell.phases[0].left_out[0]


def test_the_findings_do_not_depend_on_the_number_of_workers():
    one, three = (
        check(MODEL, "py:tests.fakes.ports:make", phases=[*QUICK, "vocabulary"], workers=n) for n in (1, 3)
    )
    assert one.findings
    assert essence(one) == essence(three)


def test_shards_add_up_to_the_whole_run():
    subject = port(DIGITS_IN_TWOS)
    whole = check(MODEL, subject, phases=QUICK)
    parts = [check(MODEL, subject, phases=QUICK, shard=(index, 2)) for index in (1, 2)]
    assert all(0 < part.cases < whole.cases for part in parts)
    assert essence(merge_reports(parts)) == essence(whole)


@pytest.mark.parametrize("budget", [float("nan"), -1])
def test_a_budget_must_be_a_number_of_seconds(budget):
    with pytest.raises(EquivalenceError, match="must be a number of seconds"):
        check(MODEL, port(), budget=budget)


def test_a_process_that_was_loaded_ahead_serves_the_diagnosis_and_is_then_closed(monkeypatch):
    loaded, load_model = [], ProcessSession.load

    def recording(session, model):
        loaded.append(session.pid)
        return load_model(session, model)

    monkeypatch.setattr(ProcessSession, "load", recording)
    assert check(MODEL, "py:tests.fakes.ports:make", phases="fixtures", workers=1).findings
    lane, diagnosis = loaded
    assert lane != diagnosis
    assert not psutil.pid_exists(diagnosis)


def test_a_budget_says_what_it_left_out():
    def slow(text):
        time.sleep(0.002)
        return port()(text)

    report = check(MODEL, slow, phases=["vocabulary"], budget=0.05)
    assert report.passed
    (phase,) = report.cells[0].phases
    assert "did not fit in the budget" in phase.left_out[-1]
    assert phase.cases > 0
    assert "entries" not in phase.coverage


def test_a_fault_of_the_oracle_is_a_difference_and_is_blamed_on_it():
    (finding,) = check(MODEL, port(), oracle=port(NO_LONG_S), phases=["fixtures"]).findings
    assert (finding.cause, finding.in_oracle, finding.known) == ("long-s-not-folded", True, False)
    assert (finding.expected, finding.actual) == (port(NO_LONG_S)(finding.text), port()(finding.text))


def test_a_fault_that_a_fork_shares_with_its_release_is_no_difference():
    report = check(MODEL, port(NO_LONG_S, DIGITS_IN_TWOS), oracle=port(NO_LONG_S), phases=["fixtures"])
    assert [finding.cause for finding in report.findings] == ["digit-cap"]


def test_an_oracle_that_fails_is_never_a_match():
    def fragile(text):
        if "~" in text:
            raise ValueError("no tildes")
        return port()(text)

    report = check(MODEL, port(), oracle=fragile, phases=["fixtures"])
    assert report.exit_status == 2
    assert "The oracle failed on '~'" in report.problems[0]
    assert check(MODEL, fragile, oracle=fragile, phases=["fixtures"]).exit_status == 1


def test_a_pattern_alone_can_be_checked():
    def splitting_by(pattern):
        return Reference(with_vocabulary(load(f"regex:{pattern}"))).encode

    model = r"regex:\p{L}+|\s+|."
    assert check(model, "tiktoken", phases=["fixtures"]).passed
    (finding,) = check(model, splitting_by(r"\p{L}+|\s|."), phases=["fixtures"]).findings
    assert finding.stage == "split"
    assert len(finding.text) == 2 and finding.text.isspace()


def test_a_kept_finding_fails_the_next_run_from_its_fixture(tmp_path):
    kept = tmp_path / "kept.toml"
    only_this = lambda text: [] if text == "Z" else port()(text)  # noqa: E731
    assert check(MODEL, only_this, phases=["fixtures"]).passed
    report = check(MODEL, only_this, phases=["vocabulary"])
    assert (keep_as_fixtures(report, kept), keep_as_fixtures(report, kept)) == (1, 0)
    assert check(MODEL, only_this, phases=["fixtures"], fixtures=[kept]).findings[0].text == "Z"


def test_a_fixture_that_the_reference_contradicts_is_not_a_pass(tmp_path):
    path = tmp_path / "own.toml"
    path.write_text(f'[[case]]\nname = "n"\nreason = "r"\ntext = "a"\nids.{MODEL} = [1, 2]\n')
    report = check(MODEL, port(), phases=["fixtures"], fixtures=[path])
    assert report.exit_status == 2
    assert "expects the ids [1, 2]" in report.problems[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"phases": ["fixture"]}, "Did you mean 'fixtures'"),
        ({"shard": (3, 2)}, "from 1 to N"),
        ({"update_known": True}, "--known"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(EquivalenceError, match=message):
        check(MODEL, port(), **options)


def test_quadratic_growth_stops_a_series_and_one_slow_step_does_not():
    assert "power 2.0" in too_slow([(1000, 0.05), (2000, 0.2), (4000, 0.8)], 16_000, 1)
    assert too_slow([(1000, 0.001), (16_000, 0.02), (64_000, 0.08), (256_000, 1.2)], 1_000_000, 1) is None


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_an_interrupted_run_leaves_an_incomplete_report_and_no_process(tmp_path):
    subject = fake("hang", on="a", ranks=True)
    command = [
        sys.executable,
        "-m",
        "equivalence",
        "check",
        MODEL,
        "--against",
        subject,
        "--report",
        tmp_path,
    ]
    # A shell's background job ignores SIGINT, and so would its children.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        [*command, "--phase", "specials"], stdout=subprocess.PIPE, text=True, preexec_fn=heed
    ) as process:
        while len(children := psutil.Process(process.pid).children(recursive=True)) < 2:
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=60)
    assert process.returncode == 2
    assert "INCOMPLETE" in output
    assert json.loads((tmp_path / "report.json").read_text())["complete"] is False
    _, alive = psutil.wait_procs(children, timeout=10)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


def test_a_phase_runs_only_on_the_models_that_it_suits(monkeypatch):
    phase = Phase(lambda _: Plan([Batch(["a"])]), applies_to=lambda model: model.name != BYTES.name)
    monkeypatch.setitem(PHASES, "state", phase)
    report = check([BYTES, "cl100k"], "reference", phases=["specials", "state"])
    assert [[run.phase for run in cell.phases] for cell in report.cells] == [
        ["specials"],
        ["specials", "state"],
    ]
    assert report.passed
    assert check(BYTES, "reference", phases="state").exit_status == 2
