"""Documents changed and tokens gained and lost, between two model files."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from equivalence import check
from equivalence.corpus import tasks
from equivalence.formats import save
from equivalence.model import AddedToken
from equivalence.render.html import html_page
from equivalence.render.markdown import report_markdown
from equivalence.render.terminal import report_text
from equivalence.report.shards import merge_reports
from tests.fakes import BYTES


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(BYTES, "base.json")
    added = (*BYTES.added_tokens, AddedToken("<b>", 257, special=False))
    save(replace(BYTES, added_tokens=added), "extended.json")
    texts = ["a <b>", "plain", "<b><b> b", "also plain"]
    Path("data.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))


def checked(corpus="data.jsonl", against="extended.json", **options):
    return check("base.json", f"reference on {against}", corpus=[corpus], phases=["corpus"], **options)


def test_every_format_says_what_changes():
    report = checked()
    change = report.cells[0].corpus_change
    assert [(each.token.id, each.count) for each in change.gained] == [(257, 3)]
    assert [(chr(each.token.id), each.count) for each in change.lost] == [("<", 3), (">", 3), ("b", 3)]
    sentence = "2 of 4 documents change (50.0%). Tokens: 28 before, 22 after (21.4% fewer)."
    pages = [report_text(report), report_markdown(report), html_page(report)]
    assert all(sentence in page and "Most gained" in page and "+3" in page for page in pages)
    assert "<b>" not in pages[2]


def test_no_change_is_said_too():
    assert "In your corpus, 0 of 4 documents change." in report_text(checked(against="base.json"))


def test_a_document_that_spans_tasks_counts_once(monkeypatch):
    monkeypatch.setattr(tasks, "CHUNK_CHARACTERS", 100)
    Path("long.txt").write_text("some <b> text\n" * 100)
    change = checked("long.txt").cells[0].corpus_change
    assert (change.documents, change.documents_changed, change.gained[0].count) == (1, 1, 100)


def test_shards_add_up():
    merged = merge_reports([checked(shard=(number, 2)) for number in (1, 2)])
    assert merged.cells[0].corpus_change == checked().cells[0].corpus_change
