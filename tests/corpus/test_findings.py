"""From a corpus to causes, with how much each touches."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from equivalence import check
from equivalence.cli import main
from equivalence.corpus import journal
from equivalence.errors import EquivalenceError
from equivalence.report.records import Touched
from equivalence.report.shards import merge_reports
from equivalence.subjects import timeouts
from tests.corpus.helpers import (
    BOM_LINE,
    BYTES,
    MODEL,
    PROSE,
    essence,
    model,
    phase_of,
    run,
    subject,
    write_records,
)
from tests.fakes import faulty

right = subject()
javascript = subject("javascript-whitespace")


@pytest.fixture
def corpus(tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    (folder / "a.txt").write_text(PROSE * 70 + BOM_LINE + PROSE * 70 + BOM_LINE, encoding="utf-8", newline="")
    write_records(folder / "b.jsonl", [PROSE, "", PROSE + BOM_LINE, PROSE * 50, BOM_LINE])
    (folder / "empty.txt").touch()
    return folder


def test_a_right_subject_passes_and_everything_is_counted(corpus):
    report = run(right, corpus)
    texts = [(PROSE * 70 + BOM_LINE) * 2, PROSE, "", PROSE + BOM_LINE, PROSE * 50, BOM_LINE]
    assert report.passed and report.settings["corpus"] == [str(corpus)]
    assert phase_of(report).coverage == {
        "documents compared": 6,
        "characters compared": sum(map(len, texts)),
        "tokens compared": sum(len(right(text)) for text in texts),
    }


def test_a_cause_is_named_placed_and_counted_alike_in_one_page_or_many(corpus, monkeypatch):
    def wrong(text):
        return javascript(text.replace("zebra", "cobra"))

    write_records(
        corpus / "c.jsonl", [PROSE, *(f"the {word} zebra grazing" for word in ("striped", "wildest"))]
    )
    report = run(wrong, corpus)
    named, other = report.findings
    lost = len(set(right(BOM_LINE)) - set(javascript(BOM_LINE)))
    assert (named.cause, named.count, named.phases) == ("javascript-whitespace", 3, ["corpus"])
    assert named.corpus == Touched(documents=3, tokens=4 * lost, file=(corpus / "a.txt").as_posix(), line=71)
    assert (other.text, other.corpus.documents, other.corpus.line) == ("zebra", 2, 2)
    assert len(named.text) <= 3 and report.exit_status == 1
    monkeypatch.setattr(journal, "PAGE_EXCERPTS", 1)
    assert essence(run(wrong, corpus)) == essence(report)


def test_an_accepted_difference_excuses_no_other_even_in_the_same_word(corpus, tmp_path, monkeypatch):
    known = tmp_path / "known.toml"

    def port(text):
        return javascript(text.replace(*swap))

    swap = ("", "")
    assert run(port, corpus, known=known, update_known=True).passed
    (accepted,) = run(port, corpus, known=known).findings
    assert accepted.known and accepted.corpus.documents == 3
    swap = ("zebra", "cobra")
    write_records(corpus / "c.jsonl", [PROSE, "a considerable \ufeffthezebra grazing"])
    monkeypatch.setattr(journal, "PAGE_EXCERPTS", 1)
    report = run(port, corpus, known=known)
    assert [(f.text, f.corpus.line) for f in report.findings if not f.known] == [("zebra", 2)]
    assert report.exit_status == 1


def test_two_subjects_that_share_a_fault_agree_and_a_wrong_oracle_is_blamed(corpus):
    assert run(javascript, corpus, oracle=subject("javascript-whitespace")).passed
    (finding,) = run(right, corpus, oracle=javascript).findings
    assert (finding.in_oracle, finding.cause, finding.corpus.line) == (True, "javascript-whitespace", 71)


def test_a_text_on_which_both_sides_fail_is_no_pass(corpus):
    def fragile(text):
        return right(text) if "\ufeff" not in text else 1 / 0

    report = run(fragile, corpus / "a.txt", oracle=fragile)
    assert [(f.stage, f.text, f.corpus.line) for f in report.findings] == [("error", "\ufeff", 71)]
    assert "The oracle failed" in report.problems[0] and not report.digests


def test_a_digest_that_the_ids_do_not_bear_out_is_a_finding(tmp_path):
    adapter = tmp_path / "adapter.py"
    adapter.write_text(
        "import json, sys\n"
        "for request in map(json.loads, sys.stdin):\n"
        f"    results = ['0' * 64 if request.get('digest') else {right('a')} for _ in request.get('texts', ())]\n"
        "    reply = {'results': results} if results else {'name': 'x', 'version': '1', 'features': ['digest']}\n"
        "    print(json.dumps(reply), flush=True)\n"
    )
    report = run(
        f"cmd:{shlex.join([sys.executable, str(adapter)])}", write_records(tmp_path / "a.jsonl", ["a"])
    )
    assert [finding.stage for finding in report.findings] == ["state"]
    assert "--corpus=" in report.findings[0].replay


def test_a_subject_that_keeps_crashing_is_given_up_on(tmp_path, monkeypatch):
    monkeypatch.setattr(timeouts, "_FAILURES_PER_CALL", 3)
    settings = json.dumps({"behaviour": "crash", "on": "\x07", "ranks": False, "features": []})
    fake = shlex.join([sys.executable, "-S", str(Path(__file__).parents[1] / "fakes/subject.py"), settings])
    report = check(
        BYTES,
        f"cmd:{fake}",
        corpus=write_records(tmp_path / "a.jsonl", ["a", *"\x07" * 200]),
        phases=[],
    )
    assert "Gave up" in report.problems[0] and "The phase did not finish." in phase_of(report).left_out
    assert [(finding.stage, finding.corpus.line) for finding in report.findings] == [("crash", 2)]


def test_lone_surrogates_that_cannot_be_sent_are_said_to_be_left_out(tmp_path):
    report = run(right, write_records(tmp_path / "a.jsonl", ["a", "b\ud800"]))
    assert report.cases == 1 and "surrogates" in phase_of(report).left_out[0]


def test_text_that_is_not_sent_for_want_of_special_tokens_is_not_put_down_to_surrogates(tmp_path):
    report = run(right, write_records(tmp_path / "a.jsonl", ["a"]), oracle=faulty(MODEL, ["always_special"]))
    names = {gap.name for gap in report.gaps}
    assert report.exit_status == 2 and "special" in names and "surrogates" not in names


def test_shards_add_up_to_the_whole_run(corpus):
    shards = [run(right, corpus, shard=(index, 2)) for index in (1, 2)]
    merged, whole = merge_reports(shards), run(right, corpus)
    assert [shard.cases for shard in shards] == [3, 3]
    assert set(merged.digests) == set(whole.digests) and essence(merged)[2:] == essence(whole)[2:]


def test_a_budget_checks_something_and_names_the_rest(tmp_path):
    report = run(right, write_records(tmp_path / "a.jsonl", [PROSE] * 1000), budget=1e-6)
    assert 0 < report.cases < 1000 and not report.digests
    assert "a.jsonl" in phase_of(report).left_out[0]


def test_a_corpus_with_no_text_is_no_pass(corpus):
    assert run(right, corpus / "empty.txt").exit_status == 2


def test_the_other_phases_run_beside_the_corpus(corpus):
    report = run(right, corpus, phases=["specials"])
    assert [phase.phase for phase in report.cells[0].phases if phase.cases] == ["specials", "corpus"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"corpus": ["no such folder"]}, "No file matches"),
        ({"phases": ["corpus"]}, "needs a corpus"),
        ({"scheduler": "tcp://127.0.0.1:1"}, "needs a corpus"),
        ({"corpus": [__file__], "scheduler": "tcp://127.0.0.1:1"}, "py:MODULE:FUNCTION"),
        ({"corpus": [__file__], "digests": "no such report"}, "Cannot read"),
        ({"corpus": [__file__], "digests": "old", "oracle": "tiktoken"}, "not both"),
    ],
)
def test_bad_options_are_refused_before_the_subject_is_asked_anything(options, message):
    asked = []
    with pytest.raises(EquivalenceError, match=message):
        check(model(), asked.append, **options)
    assert not asked


def test_undecodable_text_is_an_error_that_names_the_place(corpus):
    (corpus / "z.txt").write_bytes(b"caf\xe9 ")
    with pytest.raises(EquivalenceError, match=r"z\.txt is not UTF-8.*offset 3"):
        run(right, corpus)


def test_the_command_checks_a_field_against_tiktoken(tmp_path):
    records, folder = write_records(tmp_path / "a.jsonl", [PROSE] * 99, "body"), tmp_path / "report"
    words = ["check", MODEL, "--against=tiktoken", f"--corpus={records}", "--field=body", "--phase=corpus"]
    result = CliRunner().invoke(main, [*words, f"--report={folder}"])
    assert result.exit_code == 0 and "99 cases" in result.output
    result = CliRunner().invoke(main, [*words, f"--report={folder}", f"--digests={folder}"])
    assert result.exit_code == 2 and (folder / "report.json").exists()
