"""Reports for people and for CI: terminal, HTML, JUnit and Markdown."""

from os import PathLike
from pathlib import Path

from equivalence.errors import EquivalenceError
from equivalence.files import write_atomically
from equivalence.gate.report import Report


def clear_reports(folder: str | PathLike[str]) -> None:
    """Removes an earlier run's reports and saved inputs, and nothing else. Fails if it cannot write there."""
    reports = [Path(folder) / name for name in ("report.json", "junit.xml", "report.md", "report.html")]
    write_atomically(reports[0], b"")
    try:
        for file in (*reports, *Path(folder).glob(f"inputs/{'[0-9a-f]' * 16}.txt")):
            file.unlink(missing_ok=True)
    except OSError as error:
        raise EquivalenceError(f"Cannot replace the reports in {folder}: {error.strerror}.") from error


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
