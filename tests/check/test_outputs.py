"""Decoding, streams and offsets, from the phase to the report and back."""

import json
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from equivalence import EquivalenceError, Reference, check, load
from equivalence.cli import main
from equivalence.commands import check as run
from equivalence.commands.keep import keep_as_fixtures
from equivalence.core.case import Decode
from equivalence.inputs.depth import Depth
from equivalence.inputs.fixtures import load_fixtures
from equivalence.inputs.phases import PHASES, Phase
from equivalence.inputs.plan import Plan, Questions
from equivalence.render import write_all
from equivalence.report.store import read_report
from tests.fakes import faulty

EXAMPLE = Path(__file__).parents[2] / "examples" / "stream.py"
UTF16 = {"unit": "utf16", "declared": "code_points"}


@pytest.fixture(autouse=True)
def few_cases(monkeypatch, shared_facts):
    facts = run.ModelFacts
    monkeypatch.setattr(
        run, "ModelFacts", lambda model, **options: facts(model, **options | {"depth": Depth.QUICK})
    )


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_a_subject_without_the_features_passes_with_gaps():
    report = check("llama2", faulty("llama2", []), phases=["specials", "decoding", "offsets"])
    assert report.passed
    assert {gap.name for gap in report.gaps} >= {"decode", "skip_special", "stream", "offsets"}


def test_a_right_subject_passes_in_its_own_unit():
    subject = faulty("llama2", ["decode", "skip_special", "stream", "offsets", "special"], unit="utf16")
    report = check("llama2", subject, phases=["decoding", "offsets"])
    assert report.passed and not report.findings
    assert all(phase.cases for phase in report.cells[0].phases)
    assert command("adapter", subject, "llama2").exit_code == 0


def test_the_example_stream_passes():
    assert check("cl100k", f"py:{EXAMPLE}:load", phases=["decoding"]).passed


@pytest.mark.parametrize(
    ("feature", "fault", "parameters", "stage", "size", "drawn"),
    [
        ("decode", "byte-run-partly-replaced", {"by_byte": True}, "decode", 2, "Decoded"),
        ("stream", "stream-one-step-late", {}, "stream", 1, '"" late'),
        ("offsets", "wrong-offset-unit", UTF16, "offsets", 1, "0..2"),
    ],
)
def test_a_fault_is_named_shown_replayed_and_kept(feature, fault, parameters, stage, size, drawn, tmp_path):
    subject = faulty("llama2", [feature], {fault: parameters})
    report = check("llama2", subject, phases=["offsets" if feature == "offsets" else "decoding"])
    (finding,) = report.findings
    assert (finding.cause, finding.parameters, finding.stage) == (fault, parameters, stage)
    assert len(finding.ids or finding.steps or finding.text) == size

    write_all(report, tmp_path)
    assert read_report(tmp_path).findings == report.findings
    assert drawn in (tmp_path / "report.md").read_text(encoding="utf-8")
    assert f'{stage}-diff">' in (tmp_path / "report.html").read_text(encoding="utf-8")
    replayed = command(*shlex.split(finding.replay)[1:])
    assert replayed.exit_code == 1 and drawn in replayed.output

    assert [keep_as_fixtures(report, tmp_path / "kept.toml") for _ in range(2)] == [1, 0]
    (fixture,) = load_fixtures([tmp_path / "kept.toml"])
    assert fixture.further_case.op.name == feature


def test_a_kept_sequence_runs_in_any_phase(tmp_path):
    (tmp_path / "own.toml").write_text(
        '[[case]]\nname = "a"\nreason = "b"\nonly = ["llama2"]\ndecode = [258]\n'
    )
    subject = faulty("llama2", ["decode"], {"broken-utf8-dropped": {}})
    (finding,) = check("llama2", subject, phases=["offsets"], fixtures=[tmp_path / "own.toml"]).findings
    assert finding.ids == [258]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("decode = [1]", "Name it"),
        ('text = "a"\ndecode = [1]', "one input"),
        ('text = ""\ndecoded = ""', "goes with"),
    ],
)
def test_a_fixture_with_a_doubtful_input_is_refused(keys, message, tmp_path):
    (tmp_path / "own.toml").write_text(f'[[case]]\nname = "a"\nreason = "b"\n{keys}\n')
    with pytest.raises(EquivalenceError, match=message):
        load_fixtures([tmp_path / "own.toml"])


def test_an_accepted_difference_without_a_fault_excuses_no_other(tmp_path):
    def gate(faults=None, **options):
        subject = faulty("cl100k", ["decode", "stream"], faults, replaces=["\u2028", "\n"])
        return check("cl100k", subject, phases=["decoding"], known=tmp_path / "known.toml", **options)

    assert gate(update_known=True).passed
    accepted = gate()
    assert accepted.passed and all(f.known and not f.cause and f.text == "\u2028" for f in accepted.findings)
    assert "stream-not-flushed" in [f.cause for f in gate({"stream-not-flushed": {}}).findings if not f.known]


def test_a_named_error_excuses_only_the_ids_that_cause_it(tmp_path, monkeypatch):
    ids = Reference(load("cl100k")).encode("a zebra\u2028")
    questions = Questions(Decode(), [(0xFF,), (*ids, 0xFF, *ids)])
    monkeypatch.setitem(PHASES, "decoding", Phase(lambda _: Plan([questions])))

    def gate(replaces, **options):
        subject = faulty("cl100k", ["decode"], {"broken-utf8-fails": {}}, replaces=replaces)
        return check("cl100k", subject, phases=["decoding"], known=tmp_path / "known.toml", **options)

    assert gate(["", ""], update_known=True).passed
    assert [(f.cause, f.known) for f in gate(["", ""]).findings] == [("broken-utf8-fails", True)]
    report = gate(["zebra", "zebr"])
    assert (report.exit_status, report.stale) == (1, [])


def test_a_stream_that_fails_on_the_way_has_one_cause(tmp_path):
    subject = faulty("llama2", ["decode", "stream"], {"stream-invalid-prefix": {}})
    options = {"phases": ["decoding"], "known": tmp_path / "known.toml"}
    first = check("llama2", subject, phases=["decoding"])
    assert [finding.cause for finding in first.findings] == ["stream-invalid-prefix"]
    assert check("llama2", subject, update_known=True, **options).passed
    assert [(f.cause, f.known) for f in check("llama2", subject, **options).findings] == [
        ("stream-invalid-prefix", True)
    ]


def test_a_fault_that_fits_only_the_smallest_sequence_is_not_named():
    """Every U+FEFF is dropped, and `decoding-drops-bom` drops only one at the start."""
    (finding,) = check(
        "cl100k", faulty("cl100k", ["decode"], replaces=["\ufeff", ""]), phases=["decoding"]
    ).findings
    assert (finding.cause, finding.text) == (None, "\ufeff")


def test_a_decoder_that_carries_bytes_into_the_next_call_is_caught():
    (finding,) = check("cl100k", faulty("cl100k", ["decode"], carries=True), phases=["decoding"]).findings
    assert finding.stage == "state" and "after the ids" in finding.explanation


def test_wrong_ids_fail_the_offsets_phase():
    report = check("llama2", faulty("llama2", ["offsets"], {"leading-bom-dropped": {}}), phases=["offsets"])
    assert [finding.cause for finding in report.findings] == ["leading-bom-dropped"]


def test_sequences_and_offsets_are_exported_only_on_request(tmp_path):
    def vectors(*phases):
        command("export", "tiny-dropped", tmp_path / "out.jsonl", *(f"--phase={phase}" for phase in phases))
        return [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()[1:]]

    assert all("text" in vector and "offsets" not in vector for vector in vectors())
    asked = vectors("decoding", "offsets")
    streams, spans = ([vector for vector in asked if key in vector] for key in ("steps", "offsets"))
    assert streams and all("".join(vector["streamed"]) == vector["decoded"] for vector in streams)
    assert spans and all(len(vector["offsets"]) == len(vector["ids"]) for vector in spans)


def test_encode_prints_offsets():
    rows = json.loads(command("encode", "llama2", "\U0001f9ed", "--offsets", "--wrap", "--json").output)
    assert [(row["start"], row["end"]) for row in rows] == [(0, 0)] + [(0, 1)] * 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ids", "1,x"], "not an id"),
        (["--stream", "1/99999"], "no id 99999"),
        (["a", "--skip-special"], "--ids"),
    ],
)
def test_diff_refuses_bad_ids(arguments, message):
    result = command("diff", "llama2", "--against", "reference", *arguments)
    assert result.exit_code == 2 and message in result.stderr
