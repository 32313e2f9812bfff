"""An interrupted run goes on where it stopped, and only if nothing that matters has changed."""

import os
from dataclasses import replace

import pytest

from equivalence import check
from equivalence.commands.check import Interrupted
from equivalence.subjects import Subject
from tests.corpus.helpers import BOM_LINE, PROSE, essence, model, phase_of, run, subject, write_records

right = subject()


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "a.txt").write_text(BOM_LINE + PROSE * 40, encoding="utf-8")
    write_records(tmp_path / "b.jsonl", [f"{number} {PROSE * 9}" for number in range(20)] + [BOM_LINE])
    return tmp_path


def interrupt(against, corpus, **options):
    """After four tasks: one file is finished, and the next is begun."""
    steps = iter(range(3))

    def progress(*_):
        if next(steps, None) is None:
            raise KeyboardInterrupt

    with pytest.raises(Interrupted) as caught:
        run(against, corpus, progress=progress, **options)
    return caught.value.report


def resumed(report):
    return any("Resumed" in note for note in phase_of(report).notes)


def test_a_resumed_run_gives_the_same_report_and_repeats_nothing(corpus, journals):
    wrong, asked = subject("javascript-whitespace"), []

    def port(text):
        asked.append(text)
        return wrong(text)

    whole = run(port, corpus)
    first_chunk = asked[0]
    partial = interrupt(port, corpus)
    assert partial.exit_status == 2 and 0 < partial.cases < whole.cases and "--resume" in partial.problems[0]
    asked.clear()
    report = run(port, corpus, resume=True)
    assert resumed(report) and essence(report) == essence(whole) and first_chunk not in asked
    assert not list(journals.iterdir())


def test_an_engine_resumes_unasked_but_not_from_another_build_nor_from_a_completed_run(corpus, monkeypatch):
    interrupt("tiktoken", corpus)
    with monkeypatch.context() as patch:
        patch.setattr(Subject, "build", "another")
        assert not resumed(run("tiktoken", corpus))
    assert resumed(run("tiktoken", corpus))
    assert not resumed(run("tiktoken", corpus))


def test_a_subject_whose_build_is_unknown_resumes_only_on_request(corpus):
    interrupt(right, corpus)
    assert not resumed(run(right, corpus))


@pytest.mark.parametrize("name", ["a.txt", "b.jsonl"])
def test_a_change_to_a_file_that_was_begun_starts_the_run_afresh(corpus, name):
    interrupt(right, corpus)
    (corpus / name).write_bytes((corpus / name).read_bytes().replace(b"fox", b"cat", 1))
    report = run(right, corpus, resume=True)
    assert not resumed(report) and essence(report) == essence(run(right, corpus))


def test_another_model_of_the_same_name_starts_afresh(corpus):
    interrupt(right, corpus)
    other = replace(model(), added_tokens=())
    assert not resumed(check(other, right, corpus=corpus, phases=[], resume=True))


def test_a_damaged_journal_is_not_used(corpus, journals):
    interrupt(right, corpus)
    for path in journals.iterdir():
        path.write_bytes(b"damaged" * 1000)
    report = run(right, corpus, resume=True)
    assert report.passed and not resumed(report) and not list(journals.iterdir())


@pytest.mark.parametrize("damage", ["text", "schema", "truncated", "folder"])
def test_damaged_progress_is_discarded_and_saved_anew(corpus, journals, damage):
    wrong = subject("javascript-whitespace")
    interrupt(wrong, corpus)
    (path,) = journals.iterdir()
    sound = path.read_bytes()
    if damage == "folder":
        path.unlink()
        path.mkdir()
    else:
        changed = {
            "text": sound.replace(b"ufeff", b"ufefe"),
            "schema": sound.replace(b"tokens", b"tok\xffns"),
        }
        path.write_bytes(changed.get(damage, sound[:9000]))
        assert path.read_bytes() != sound
    assert not resumed(interrupt(wrong, corpus, resume=True))
    report = run(wrong, corpus, resume=True)
    assert resumed(report) and essence(report) == essence(run(wrong, corpus))


def test_only_journals_are_removed_from_their_folder_when_old(corpus, journals):
    for name in ("mine.txt", "0" * 40 + ".sqlite"):
        (journals / name).touch()
        os.utime(journals / name, (0, 0))
    run(right, corpus)
    assert [path.name for path in journals.iterdir()] == ["mine.txt"]
