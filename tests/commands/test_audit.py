"""`equivalence audit`, on small folders. tests/outside has the audits of real models."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner
from junitparser import JUnitXml

from equivalence import audit
from equivalence.cli import main
from equivalence.commands.audit_engines import loaders
from equivalence.commands.audit_files import audit_files
from equivalence.commands.check import Interrupted
from equivalence.formats import load, save
from equivalence.formats.counterparts import for_tokenizers
from equivalence.formats.listing import tokenizer_files
from equivalence.inputs.ordinary_lines import by_script, corpus_lines
from equivalence.model import ByList
from equivalence.model.normalizers import NormalForm, Normalize
from equivalence.report.store import read_report
from tests.check.test_renumbered_files import rotated
from tests.diagnose.test_definition import BASE, MERGES, SPLIT

QUICK = {"phases": ["fixtures"]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model/onnx").mkdir(parents=True)
    save(BASE, "model/tokenizer.json")


def rows(report):
    return {row.way: row for row in report.audit.rows}


def test_files_that_agree_are_proved_and_pass():
    save(BASE, "model/onnx/tokenizer.json")
    save(replace(BASE, pre_tokenizers=(SPLIT,), normalizers=(), added_tokens=()), "model/vocab.json")
    report = audit("model", "reference", **QUICK)
    assert report.exit_status == 0
    assert {way: row.verdict for way, row in rows(report).items()} == {
        "tokenizer.json and 1 more like it": "same",
        "vocab.json": "same",
        "reference": "same",
    }


def test_the_worst_row_comes_first_with_its_share_of_lines_by_script():
    save(replace(BASE, normalizers=()), "model/onnx/tokenizer.json")
    other_merges = replace(BASE.algorithm, order=ByList(MERGES[:2]))
    save(
        replace(BASE, algorithm=other_merges, pre_tokenizers=(SPLIT,), normalizers=(), added_tokens=()),
        "model/vocab.json",
    )
    Path("text.txt").write_text("the cat\nthe dog\n\n\u0438\u0306\nno change\n")
    report = audit("model", "reference", corpus=["text.txt"], **QUICK)
    assert (report.exit_status, report.audit.lines) == (1, {"Latin": 3, "Cyrillic": 1})
    assert [(row.way, row.verdict, row.lines) for row in report.audit.rows[:2]] == [
        ("vocab.json", "different", {"Latin": 2}),
        ("onnx/tokenizer.json", "different", {"Cyrillic": 1}),
    ]


def test_a_token_that_only_the_side_files_add_is_a_difference_of_the_main_file():
    Path("model/added_tokens.json").write_text(json.dumps({"<zq>": 260}))
    report = audit("model", "reference", **QUICK)
    assert (report.exit_status, rows(report)["tokenizer.json"].verdict) == (1, "different")
    assert [finding.explanation for finding in report.findings] == ["Added tokens removed: '<zq>'."]


def test_a_file_with_other_ids_has_that_named_and_its_tokens_still_compared():
    Path("model/tokenizer.json").unlink()
    source = load("embedded:tiny-unigram")
    save(rotated(for_tokenizers(source)), "model/tokenizer.json")
    Path("model/spiece.model").write_bytes(source.origin.path.read_bytes())
    report = audit("model", "reference", phases=["fixtures", "vocabulary"])
    assert (report.exit_status, report.problems) == (1, [])
    assert "Every id but 1 is 1 lower" in report.findings[0].explanation
    (cell,) = (cell for cell in report.cells if "spiece" in cell.subject)
    assert all(phase.cases for phase in cell.phases)


def test_a_file_that_does_not_load_is_a_row_and_never_a_pass():
    Path("model/tokenizer.model").write_bytes(b"\n\x05broken")
    report = audit("model", "reference", **QUICK)
    assert (report.exit_status, rows(report)["tokenizer.model"].verdict) == (2, "not-run")


@pytest.mark.parametrize(("line", "status"), [("plain", 0), ("\U00011935\U00011930", 1)])
def test_a_shipped_known_difference_never_covers_an_ordinary_line(line, status, monkeypatch):
    # tokenizers 0.23 has the normal forms of Unicode 9, which do not compose this pair.
    save(replace(BASE, normalizers=(Normalize(NormalForm.NFC),)), "model/tokenizer.json")
    monkeypatch.setattr("equivalence.commands.audit.sample_lines", lambda: [line])
    assert audit("model", "tokenizers==0.23.3", **QUICK).exit_status == status


def test_an_interrupted_audit_calls_no_engine_the_same():
    def interrupt(label, done, _):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(Interrupted) as stopped:
        audit("model", "reference", phases=["fixtures", "specials"], progress=interrupt)
    assert rows(stopped.value.report)["reference"].verdict == "not-run"


def test_an_audit_in_which_no_engine_runs_does_not_pass():
    report = audit("regex:gpt2", **QUICK)
    assert (report.exit_status, len(report.problems)) == (2, 1)


def test_every_engine_of_the_table_has_a_row():
    found = {each.way: each.obstacle for each in loaders(audit_files("model", {}, lambda _: None))}
    releases = ["tokenizers 1.0.1", "tokenizers 0.23.3", "transformers 5.27.1", "transformers 4.57.6"]
    assert [way for way, obstacle in found.items() if not obstacle] == [*releases, "transformers-slow 4.57.6"]
    assert found["sentencepiece"] == "The model has no file that it reads."


def test_only_tokenizer_files_are_listed():
    others = ["config.json", "README.txt", "model.safetensors", "mmproj-f16.gguf", "a-00002-of-00002.gguf"]
    for name in [*others, "a-00001-of-00002.gguf", "spiece.model"]:
        Path("model", name).touch()
    assert list(tokenizer_files("model")) == ["a-00001-of-00002.gguf", "spiece.model", "tokenizer.json"]


def test_lines_are_whole_and_have_the_script_of_most_of_their_letters():
    Path("text.txt").write_bytes("a \u4e2d\u6587\r\n \r\n12 + 3\r\nlast".encode())
    lines = corpus_lines(["text.txt"], None, BASE)
    assert sorted(lines) == ["12 + 3", "a \u4e2d\u6587", "last"]
    assert by_script(lines) == {"Han": 1, "Symbols": 1, "Latin": 1}


def test_the_command_writes_every_report_and_accepts_a_known_change(monkeypatch):
    monkeypatch.setattr(
        "equivalence.commands.audit.audit", lambda *a, **options: audit(*a, **options, **QUICK)
    )
    save(replace(BASE, pre_tokenizers=(SPLIT,)), "model/onnx/tokenizer.json")
    words = ["audit", "model", "--against", "reference", "--report", "out"]
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == read_report("out").exit_status == 1
    for page in (result.stdout, Path("out/report.md").read_text(), Path("out/report.html").read_text()):
        assert "The Digits step is gone." in page and "Lines by script: Latin" in page
    assert JUnitXml.fromfile("out/junit.xml").failures
    for more in (["--update-known"], []):
        assert CliRunner().invoke(main, [*words, "--known", "known.toml", *more]).exit_code == 0
