"""Reports for people and for CI: terminal, HTML, JUnit and Markdown."""

from os import PathLike
from pathlib import Path

from equivalence.files import write_atomically
from equivalence.gate.report import Report


def write_all(report: Report, folder: str | PathLike[str]) -> Report:
    """Writes report.json, junit.xml, report.md, report.html, and the inputs too long for a command line.

    Returns the report with replay commands that name those inputs.
    """
    from equivalence.gate.store import write_report
    from equivalence.render.html import html_page
    from equivalence.render.junit import junit_xml
    from equivalence.render.markdown import report_markdown

    report = write_report(report, folder)
    for name, render in (
        ("junit.xml", junit_xml),
        ("report.md", report_markdown),
        ("report.html", html_page),
    ):
        write_atomically(Path(folder) / name, render(report).encode("utf-8"))
    return report
