import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from msgspec.structs import replace

from equivalence.commands.bench import Benchmark, File, Timing
from equivalence.render.bench import write_benchmark
from equivalence.render.html import html_page
from equivalence.report.records import CorpusChange, ModelInfo, SubjectInfo, Touched, Verdict
from tests.render.browser import DESKTOP, use_page
from tests.render.reports import (
    FORBIDDEN,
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


def tags(page):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


def test_the_page_is_self_contained_and_hostile_text_adds_nothing_to_it():
    page = html_page(hostile_report())
    assert set(page).isdisjoint(FORBIDDEN) and "&lt;img" in page
    assert [tag for tag, _ in tags(page) if tag in ("script", "img", "link")] == ["script"]
    assert all("src" not in keys and keys.get("href", "#").startswith("#") for _, keys in tags(page))


def test_a_million_characters_make_a_small_page():
    page = html_page(report(huge_finding()))
    assert len(page) < 40_000 and '"a" × 1000001' in re.sub("<[^>]+>", "", page)


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    hostile = hostile_report()
    long_text = "he the" * 4 + "12345"
    findings = [
        finding("של,שלש", ids("ש", "ל", ",", "של", "ש"), cause=None),
        tie_break(),
        finding(cause="on-two-models", code_points=["U+0031"]),
        finding(
            "123456", cause="on-two-models", model="other", code_points=["U+0897-089F"], replay="on other"
        ),
        finding(long_text, reference().encode(long_text)[:-2] + ids("12", "34", "5"), cause="far-along"),
    ]
    cells = [cell(ids=Verdict.DIFFERENT, cases=4462), cell("other", ids=Verdict.DIFFERENT), *hostile.cells]
    page = html_page(replace(hostile, findings=[*findings, *hostile.findings], cells=cells))
    script = (Path(__file__).parent / "probe.js").read_text(encoding="utf-8")
    return use_page(page, script, tmp_path_factory.mktemp("page"))


def test_in_a_browser_nothing_hostile_runs_or_widens_the_page(seen):
    assert (seen["title"], seen["foreign"], seen["overflows"]) == ("Failed · Tokenizer equivalence", 0, False)


def test_in_a_browser_right_to_left_tokens_line_up_in_the_order_of_the_text(seen):
    assert seen["expected"] == sorted(set(seen["expected"])) and seen["actual"] == sorted(set(seen["actual"]))
    assert set(seen["expected"]) <= set(seen["actual"]) and len(seen["actual"]) > 1


def test_in_a_browser_a_difference_shows_without_colour(seen):
    assert seen["borders"] == ["2px", "1px"]


def test_in_a_browser_findings_can_be_filtered(seen):
    assert len(seen["everything"]) == 7
    assert (seen["known"], seen["merge"], seen["searched"]) == (["finding-7"], ["finding-2"], ["finding-1"])
    assert seen["clicked"] == ["finding-3"]


def test_in_a_browser_a_code_point_finds_the_finding_whose_range_holds_it(seen):
    assert seen["byCodePoint"] == [["finding-3"], ["finding-3"], []]


def test_in_a_browser_the_address_holds_the_filter_or_opens_a_finding(seen):
    assert (seen["address"], seen["linked"], seen["back"]) == ("#status=known", [7, True], ["finding-3"])


def test_in_a_browser_a_finding_shows_the_chosen_model(seen):
    (shown,) = seen["onChosenModel"]
    assert "U+0897-089F" in shown and "on other" in shown and seen["onSelectedModel"] == [shown]


def test_in_a_browser_a_model_leads_to_its_phases(seen):
    assert "fixtures" in seen["modelDetails"] and "4,462 cases" in seen["modelDetails"]


def test_on_a_phone_the_matrix_and_the_differing_tokens_are_in_view(seen):
    assert seen["matrixInView"] and seen["differenceInView"] and all(seen["differenceInView"])


def test_in_a_browser_a_refused_copy_is_a_message_and_printing_opens_known_findings(seen):
    assert "refused" in seen["copy"] and seen["printed"] == [True, False]


def test_in_a_browser_an_interrupted_upgrade_with_a_corpus_reads_plainly(tmp_path):
    corpus = CorpusChange(documents=26, documents_changed=3, tokens_before=90, tokens_after=99)
    cells = [
        replace(cell(ids=Verdict.DIFFERENT), corpus_change=corpus),
        *(refused(f"m{n}") for n in range(40)),
    ]
    touched = Touched(documents=3, tokens=9, file="a.txt", line=2)
    whole = report(finding("1111", ids("1", "1", "1", "1"), corpus=touched), tie_break(), cells=cells)
    models = [ModelInfo(name="small", sha256="0", entries=1400, embedded=True), *whole.models[1:]]
    oracle = SubjectInfo(spec="tokenizers", name="tokenizers", version="0.23.3")
    whole = replace(whole, models=models, oracle=oracle)
    assert "not in your corpus" in html_page(whole)
    script = """
      seen.text = document.body.innerText;
      const [frame, links] = [document.getElementById("matrix-frame"), all("#matrix tbody a").reverse()];
      seen.hidden = links.filter((link) => {
        link.focus();
        const header = frame.getBoundingClientRect().top + frame.querySelector("thead").offsetHeight;
        return link.getBoundingClientRect().top < header;
      }).length;
    """
    seen = use_page(html_page(replace(whole, complete=False)), script, tmp_path, DESKTOP)
    for words in (
        "In your corpus, 3 of 26 documents change",
        "3 documents and 9 tokens; first at a.txt:2",
        "The run is incomplete",
        "tokenizers 0.23.3, the oracle",
        "port 1.0",
        "embedded, 1,400 entries",
        "m37, m38 and m39",
    ):
        assert words in seen["text"]
    assert "not in your corpus" not in seen["text"] and (seen["hidden"], seen["overflows"]) == (0, False)


@pytest.mark.parametrize("rounds", [1, 3])
def test_in_a_browser_a_benchmark_names_the_fastest_and_gives_ratios(tmp_path, rounds):
    subjects = [
        Timing(spec=spec, load_seconds=[1], seconds=[[time * (1 + n / 10), 1] for n in range(rounds)])
        for spec, time in (("slow", 3), ("quick", 1))
    ]
    files = [File(path=name, bytes=1 << 20, tokens=1) for name in "ab"]
    write_benchmark(Benchmark(model="small", machine="x", files=files, subjects=subjects), tmp_path)
    seen = use_page(
        (tmp_path / "bench.html").read_text("utf-8"), "seen.text = document.body.innerText", tmp_path
    )
    assert "quick is the fastest" in seen["text"] and "3.00x" in seen["text"] and not seen["overflows"]
    assert ("%)" in seen["text"]) == (rounds > 1) and "(0%)" not in seen["text"]
