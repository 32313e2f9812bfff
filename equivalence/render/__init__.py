"""Renders results for people and for CI: terminal, HTML, JUnit and Markdown."""

import uuid
from collections.abc import Sequence
from pathlib import Path

from equivalence.files import (
    File,
    file_sha256,
    real_path,
    refuse_foreign_files,
    same_file,
    write_atomically,
    writing,
)
from equivalence.report.records import Report

# The files of a run, each with a pattern that is found near its start.
REPORT_FILES = {
    "report.json": rb'\A\{\r?\n"format": \d|(?s:"format":.*"oracle":)',
    "junit.xml": rb'<testsuites name="equivalence"',
    "report.md": rb"\A## Tokenizer equivalence: ",
    "report.html": rb"Tokenizer equivalence</title>",
}


def clear_reports(folder: File, inputs: Sequence[File] = ()) -> None:
    """Removes an earlier run's reports and saved texts, except saved texts that are among this run's `inputs`.

    A report that is a link, or has its own permissions, is emptied instead, so that the next one keeps the
    link or the permissions. Raises EquivalenceError if the folder cannot be written to, or another file has a
    report's name.
    """
    folder = Path(folder)
    refuse_foreign_files(folder, REPORT_FILES)
    with writing(f"the reports in {folder}"):
        usual_mode = _mode_of_new_files(folder)
        for path in filter(Path.is_file, map(folder.joinpath, REPORT_FILES)):
            if path.lstat().st_mode == usual_mode:
                path.unlink()
            else:
                write_atomically(path, b"")
        if not any(real_path(path).is_relative_to(real_path(folder / "inputs")) for path in inputs):
            for saved in filter(Path.is_file, folder.glob(f"inputs/{'[0-9a-f]' * 16}.txt")):
                # A saved text is named after its hash.
                if file_sha256(saved).startswith(saved.stem) and not any(same_file(saved, p) for p in inputs):
                    saved.unlink()


def _mode_of_new_files(folder: Path) -> int:
    real_path(folder).mkdir(parents=True, exist_ok=True)
    probe = folder / f".{uuid.uuid4().hex}.part"
    probe.touch()
    mode = probe.stat().st_mode
    probe.unlink()
    return mode


def write_all(report: Report, folder: File) -> Report:
    """Writes report.json, junit.xml, report.md, report.html, and the inputs too long for a command line.

    Returns the report with replay commands that name those inputs. Writes nothing, and raises
    EquivalenceError, if one of those names belongs to a file that is not a report.
    """
    from equivalence.report.store import write_report

    refuse_foreign_files(Path(folder), REPORT_FILES)
    report = write_report(report, folder)
    write_pages(report, folder)
    return report


def write_pages(report: Report, folder: File) -> None:
    """Writes junit.xml, report.md and report.html."""
    from equivalence.render.html import html_page
    from equivalence.render.junit import junit_xml
    from equivalence.render.markdown import report_markdown

    pages = {"junit.xml": junit_xml, "report.md": report_markdown, "report.html": html_page}
    refuse_foreign_files(Path(folder), {name: REPORT_FILES[name] for name in pages})
    for name, render in pages.items():
        write_atomically(Path(folder) / name, render(report).encode("utf-8"))
