from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from equivalence.render.junit import junit_xml
from equivalence.render.markdown import report_markdown
from equivalence.render.regression import regression_markdown
from equivalence.report.records import Stale
from equivalence.report.regression import compare
from tests.render.reports import FORBIDDEN, cell, finding, hostile_report, huge_finding, refused, report


@pytest.mark.parametrize(
    "render",
    [
        report_markdown,
        lambda hostile: regression_markdown(compare(report(), hostile)),
        lambda hostile: regression_markdown(compare(hostile, report())),
    ],
    ids=["report", "appeared", "vanished"],
)
def test_markup_and_mentions_occur_in_markdown_only_as_code(render):
    written = render(hostile_report())
    blocks = MarkdownIt().enable("table").parse(written)
    tokens = [token for block in blocks for token in block.children or [block]]
    outside = " ".join(token.content for token in tokens if token.type not in ("code_inline", "fence"))
    assert "@someone" in written and set(written).isdisjoint(FORBIDDEN)
    assert not any(mark in outside for mark in ("@", "#12", "<img", "`", "javascript"))
    assert not {"link_open", "image", "html_inline"} & {token.type for token in tokens}


def test_markdown_fits_a_comment_and_says_what_it_dropped():
    written = report_markdown(report(huge_finding(), *(finding(cause=f"cause-{n}") for n in range(150))))
    assert len(written.encode()) < 65_536 and written.count("```") % 2 == 0
    assert written.startswith("## Tokenizer equivalence: failed") and "did not fit" in written
    assert '"a" × 1000001' in written


def outcomes(report):
    root = ElementTree.fromstring(junit_xml(report).encode())
    cases = {
        case.get("name"): [child.tag for child in case if child.tag != "system-out"]
        for case in root.iter("testcase")
    }
    for total, tag in (("failures", "failure"), ("errors", "error"), ("tests", "testcase")):
        assert int(root.get(total)) == len(list(root.iter(tag)))
    return {name: tags[0] for name, tags in cases.items() if tags}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (report(finding(known=True)), {}),
        (report(finding(), cells=[cell(phases=["fixtures", "sizes"])]), {"small: fixtures": "failure"}),
        (report(finding(phases=[])), {"small: digit-cap": "failure"}),
        (report(cells=[cell(), refused("other")]), {"other: not run": "skipped"}),
        (report(complete=False), {"everything was checked": "error"}),
        (report(cells=[]), {"everything was checked": "error"}),
        (
            report(stale=[Stale(model="m", subject="s", cause=None, text="", what="is gone")]),
            {"known differences are current": "failure"},
        ),
    ],
)
def test_junit_fails_exactly_when_the_report_does(given, expected):
    assert outcomes(given) == expected


def test_junit_is_well_formed_whatever_the_text_and_holds_the_diff():
    assert "failure" in outcomes(hostile_report()).values()
    assert "^^^^" in ElementTree.fromstring(junit_xml(report(finding())).encode()).find(".//failure").text


# From Jenkins' junit-10.xsd: each element's required attributes, optional ones that we use, and children.
JUNIT_10 = {
    "testsuites": ("", "name time tests failures errors", "testsuite"),
    "testsuite": ("name tests failures errors", "time skipped", "testcase"),
    "testcase": ("name", "time classname", "skipped error failure system-out"),
    **dict.fromkeys(("skipped", "error", "failure"), ("", "type message", "")),
    "system-out": ("", "", ""),
}


@pytest.mark.parametrize("given", [report(finding(), cells=[cell(), refused("other")]), report(cells=[])])
def test_junit_meets_the_schema_of_jenkins(given):
    for element in ElementTree.fromstring(junit_xml(given).encode()).iter():
        required, optional, children = (set(names.split()) for names in JUNIT_10[element.tag])
        assert required <= set(element.attrib) <= required | optional
        assert {child.tag for child in element} <= children
        assert element.get("time", "0").replace(".", "", 1).isdecimal()
