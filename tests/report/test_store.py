import json
import shlex
from pathlib import Path

import jsonschema
import pytest
from msgspec.structs import replace

from equivalence.commands.check import check
from equivalence.errors import EquivalenceError
from equivalence.render import clear_reports, write_all
from equivalence.report.records import CorpusChange, Paths, ScoredToken, Token, TokenCount, WordMatch
from equivalence.report.replay import from_file
from equivalence.report.store import read_report, schema, write_report
from tests.render.reports import cell, finding, hostile_report, report
from tools.report_schema import PUBLISHED

# Written by release 0.1.0. Never regenerate it: every later release must open it as it is.
FORMAT_1 = Path(__file__).parent / "format-1-report.json"

LONG = "\ufeff\ud800\r\n" + "".join(map(str, range(500)))


def test_surrogates_and_control_characters_survive_the_file(tmp_path):
    write_report(hostile_report(), tmp_path)
    assert read_report(tmp_path) == hostile_report()


def test_the_published_schema_is_current():
    assert json.loads(PUBLISHED.read_bytes()) == schema(), "run: python -m tools.report_schema"


def test_reports_meet_the_published_schema_and_a_damaged_one_does_not(tmp_path):
    validator = jsonschema.Draft202012Validator(json.loads(PUBLISHED.read_bytes()))
    write_report(hostile_report(), tmp_path)
    for file in (tmp_path / "report.json", FORMAT_1):
        fields = json.loads(file.read_bytes())
        validator.validate(fields)
    fields["findings"][0]["stage"] = "nowhere"
    assert not validator.is_valid(fields)


def test_a_format_1_report_still_opens_and_renders(tmp_path):
    write_all(read_report(FORMAT_1), tmp_path)
    for name in ("report.json", "report.html", "report.md", "junit.xml"):
        assert "digit-cap" in (tmp_path / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_saved_again_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "Résumé 1.JSON").write_text(FORMAT_1.read_text("utf-8"), encoding, newline="\r\n")
    assert read_report(tmp_path / "Résumé 1.JSON") == read_report(FORMAT_1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "not a report"),
        (lambda text: text[:500], "not a report"),
        (lambda text: "[]", "lacks"),
        (lambda text: text.replace('"findings"', '"finding"'), "lacks"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "format 2.*Upgrade"),
        (lambda text: text.replace('"seed": 0', '"seed": "0"'), r"\$\.seed"),
        (lambda text: text.replace('"hex": "', '"hex": "z'), "hexadecimal"),
    ],
)
def test_a_damaged_report_is_refused_with_the_cause(tmp_path, damage, message):
    (tmp_path / "report.json").write_text(damage(FORMAT_1.read_text("utf-8")), "utf-8")
    with pytest.raises(EquivalenceError, match=message):
        read_report(tmp_path)


def with_diff(**fields):
    return report(finding(diff=replace(finding().diff, **fields)))


NOT_HEX = Token(1, "zz")
CHANGE = CorpusChange(documents=1, documents_changed=1, tokens_before=1, tokens_after=1)


@pytest.mark.parametrize(
    "damaged",
    [
        with_diff(steps=[[NOT_HEX]]),
        with_diff(spanned=[NOT_HEX]),
        with_diff(paths=Paths(expected=[], actual=[ScoredToken("zz", 0.0)])),
        with_diff(word=WordMatch(word="61", characters=1, entries=["zz"])),
        with_diff(word=WordMatch(word="61", characters=1, failed_on="zz")),
        report(cells=[cell(corpus_change=replace(CHANGE, lost=[TokenCount(NOT_HEX, 1)]))]),
    ],
)
def test_every_field_of_bytes_is_checked_before_it_is_rendered(tmp_path, damaged):
    write_report(damaged, tmp_path)
    with pytest.raises(EquivalenceError, match="hexadecimal"):
        read_report(tmp_path)


def test_an_input_with_no_short_spelling_is_saved_where_its_command_says(tmp_path):
    first = write_report(report(finding(LONG), finding()), tmp_path / "Ann's run")
    moved = write_report(first, tmp_path / "moved")
    for written, folder in ((first, "Ann's run"), (moved, "moved")):
        option, file = shlex.split(written.findings[0].replay)[-2:]
        assert option == "--file" and Path(file).is_relative_to(tmp_path / folder)
        assert from_file(Path(file).read_bytes()) == LONG
    assert len(list((tmp_path / "moved/inputs").iterdir())) == 1


def test_clearing_removes_only_what_a_run_wrote(tmp_path):
    write_all(report(finding(LONG)), tmp_path)
    mine = {"mine.txt", "0123456789abcdef.txt"}
    for name in mine:
        (tmp_path / "inputs" / name).touch()
    clear_reports(tmp_path)
    assert {file.name for file in tmp_path.rglob("*") if file.is_file()} == mine
    with pytest.raises(EquivalenceError, match="Cannot write"):
        clear_reports(tmp_path / "inputs/mine.txt")


def test_a_real_runs_report_meets_the_schema_and_reads_back(tmp_path):
    written = write_all(
        check("tiny-ranks", lambda text: list(text.encode()), phases=["vocabulary"]), tmp_path
    )
    jsonschema.validate(
        json.loads((tmp_path / "report.json").read_bytes()), json.loads(PUBLISHED.read_bytes())
    )
    assert written.findings and read_report(tmp_path) == written
