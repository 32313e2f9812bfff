import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
from msgspec.structs import replace

from equivalence.render.html import html_page
from equivalence.report.records import Verdict
from tests.render.reports import (
    FORBIDDEN,
    cell,
    finding,
    hostile_report,
    huge_finding,
    ids,
    report,
    tie_break,
)

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=500,800",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]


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
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("Chromium is not on PATH, so the page was not tried in a browser.")
    hostile = hostile_report()
    hebrew = finding("של,שלש", ids("ש", "ל", ",", "של", "ש"), cause=None)
    cells = [cell(ids=Verdict.DIFFERENT), *hostile.cells]
    page = html_page(replace(hostile, findings=[hebrew, tie_break(), *hostile.findings], cells=cells))
    probe = (Path(__file__).parent / "probe.js").read_text(encoding="utf-8")
    folder = tmp_path_factory.mktemp("page")
    (folder / "report.html").write_text(page.replace("</body>", f"<script>{probe}</script></body>"), "utf-8")
    command = [
        browser,
        *FLAGS,
        f"--user-data-dir={folder / 'profile'}",
        "--dump-dom",
        (folder / "report.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    return json.loads(re.search("<body>(.*)</body>", dom, re.DOTALL)[1])


def test_in_a_browser_nothing_hostile_runs_or_widens_the_page(seen):
    assert (seen["title"], seen["foreign"], seen["overflows"]) == ("Failed · Tokenizer equivalence", 0, False)


def test_in_a_browser_right_to_left_tokens_line_up_in_the_order_of_the_text(seen):
    assert seen["expected"] == seen["actual"] == sorted(set(seen["expected"])) and len(seen["actual"]) == 3


def test_in_a_browser_a_difference_shows_without_colour(seen):
    assert seen["borders"] == ["2px", "1px"]


def test_in_a_browser_findings_can_be_filtered(seen):
    assert len(seen["everything"]) == 5
    assert (seen["known"], seen["merge"], seen["searched"]) == (["finding-5"], ["finding-2"], ["finding-1"])
    assert seen["clicked"] == ["finding-1", "finding-2"]
