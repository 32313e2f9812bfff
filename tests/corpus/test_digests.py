"""Digests of files, and checking a later run against them."""

import hashlib
import struct

import pytest
from msgspec.structs import replace

from equivalence import check
from equivalence.commands.check import Interrupted
from equivalence.corpus import tasks
from equivalence.corpus.differences import CorpusDifferences
from equivalence.errors import EquivalenceError
from equivalence.render.summary import last_line
from equivalence.report.regression import compare
from equivalence.report.store import write_report
from tests.corpus.helpers import BOM_LINE, MODEL, PROSE, run, subject, write_records
from tests.fakes import faulty

right = subject()
javascript = subject("javascript-whitespace")
TEXTS = [PROSE * 300, "", BOM_LINE, PROSE]


@pytest.fixture
def records(tmp_path):
    return write_records(tmp_path / "a.jsonl", TEXTS)


def stored(records, engine):
    write_report(run(engine, records, oracle=engine), records.parent / "old")
    return records.parent / "old"


@pytest.mark.parametrize(
    ("characters", "against", "workers"), [(500, "fast", 1), (3000, "tiktoken", 3), (1 << 20, right, 1)]
)
def test_the_digest_is_as_documented_however_the_work_is_divided(
    records, monkeypatch, characters, against, workers
):
    numbers = [number for text in TEXTS for number in (0xFFFFFFFF, *right(text))]
    expected = bytes(32)
    for start in range(0, len(numbers) + 1, 4096):
        block = numbers[start : start + 4096]
        expected = hashlib.sha256(expected + struct.pack(f"<{len(block)}I", *block)).digest()
    monkeypatch.setattr(tasks, "CHUNK_CHARACTERS", characters)
    (digest,) = run(against, records, workers=workers).digests
    assert len(numbers) > 4096
    assert (digest.ids_sha256, digest.documents, digest.tokens) == (expected.hex(), 4, len(numbers) - 4)
    assert digest.file_sha256 == hashlib.sha256(records.read_bytes()).hexdigest()


def test_the_stored_ids_pass_even_where_they_are_not_the_reference_and_the_file_has_moved(records):
    old = stored(records, javascript)
    report = run(javascript, records.rename(records.with_name("b.jsonl")), digests=old)
    assert report.passed and not report.findings


def test_the_stored_ids_do_not_excuse_an_error_on_a_part_of_their_text(tmp_path):
    def fails_on_parts(text):
        if BOM_LINE in text and text != whole:
            raise ValueError("no")
        return javascript(text)

    records = write_records(tmp_path / "a.jsonl", [whole := PROSE * 9 + BOM_LINE + PROSE * 9])
    report = run(fails_on_parts, records, digests=stored(records, javascript))
    assert [finding.stage for finding in report.findings] == ["error"]


def test_other_ids_than_the_stored_ones_fail_even_if_they_are_the_reference(records):
    report = run(right, records, digests=stored(records, javascript))
    assert report.exit_status == 1 and "a.jsonl" in report.problems[0]
    assert "other ids than the stored ones" in last_line(report)[1]


def test_a_departure_from_stored_ids_is_placed_where_the_reference_gives_them(records):
    report = run(javascript, records, digests=stored(records, right))
    assert [(f.cause, f.corpus.line) for f in report.findings] == [("javascript-whitespace", 3)]
    assert report.exit_status == 1 and not report.problems


def test_a_file_that_changed_or_was_not_stored_is_no_pass(records):
    old = stored(records, right)
    new = run(right, [records, write_records(records.with_name("new.jsonl"), ["a"])], digests=old)
    assert new.exit_status == 2 and "no digest" in new.problems[0]
    changed = run(right, write_records(records, ["b"]), digests=old)
    assert changed.exit_status == 2 and "has changed" in changed.problems[0]


def test_a_file_overwritten_with_another_stored_file_is_no_pass(tmp_path):
    files = [write_records(tmp_path / f"{name}.jsonl", [name]) for name in "ab"]
    write_report(run(right, files), tmp_path / "old")
    files[0].write_bytes(files[1].read_bytes())
    report = run(right, files, digests=tmp_path / "old")
    assert report.exit_status == 2 and "a.jsonl, which the corpus lacks" in report.problems[0]


def test_the_same_bytes_as_text_and_as_records_have_a_digest_each(tmp_path):
    files = [write_records(tmp_path / name, ["a b"]) for name in ("a.jsonl", "a.txt")]
    write_report(report := run(right, files), tmp_path / "old")
    assert run(right, files, digests=tmp_path / "old").passed
    assert compare(report, report).moved == []


def test_a_budget_must_finish_some_file_and_the_others_may_have_moved(tmp_path):
    files = [write_records(tmp_path / f"{count}.jsonl", [PROSE] * count) for count in (1, 1000)]
    write_report(run(right, files), tmp_path / "old")
    options = {"digests": tmp_path / "old", "budget": 1e-6}
    assert run(right, [files[0], files[1].rename(tmp_path / "moved.jsonl")], **options).passed
    report = run(right, tmp_path / "moved.jsonl", **options)
    assert report.exit_status == 2 and "No stored digest was compared" in report.problems[-1]


def test_a_run_is_not_resumed_against_other_digests(tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    records = write_records(tmp_path / "a.jsonl", [BOM_LINE])
    old = stored(records, javascript)
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(CorpusDifferences, "first_page", interrupt)
        run(javascript, records, digests=old)
    assert run(javascript, records, digests=stored(records, right), resume=True).exit_status == 1


@pytest.mark.parametrize("earlier", [["always_special"], []])
def test_a_subject_that_always_recognises_special_tokens_gives_the_stored_ids(tmp_path, earlier):
    records = write_records(tmp_path / "a.jsonl", ["one <|endoftext|> two"])
    old = stored(records, faulty(MODEL, earlier))
    assert run(faulty(MODEL, ["always_special"]), records, digests=old).passed


def test_digests_of_another_model_or_field_are_refused(records):
    old = stored(records, right)
    with pytest.raises(EquivalenceError, match="no digests for r50k"):
        check("r50k", right, corpus=records, digests=old)
    with pytest.raises(EquivalenceError, match="of the field 'text'"):
        run(right, records, digests=old, field="body")


def test_a_digest_of_json_that_the_first_release_read_as_text_is_used_only_for_text(tmp_path):
    text = write_records(tmp_path / "a.txt", ["a b"])
    report = run(right, text, oracle=right)
    [digest] = report.digests
    released = replace(digest, file=str(tmp_path / "a.json"), read_as=None)
    write_report(replace(report, digests=[released]), tmp_path / "old")
    assert run(right, text, digests=tmp_path / "old").passed
    renamed = text.rename(tmp_path / "a.json")
    with pytest.raises(EquivalenceError, match="of the JSON itself as text"):
        run(right, renamed, digests=tmp_path / "old")
    assert run(right, renamed, digests=stored(renamed, right)).passed
