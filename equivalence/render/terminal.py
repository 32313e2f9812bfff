"""Prints reports, diffs, errors and progress."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from equivalence.render import describe, summary
from equivalence.render.finding import finding_lines, heading_lines
from equivalence.render.layout import Layout, plain
from equivalence.render.overview import audit_sections, overview_sections
from equivalence.render.text import message_lines, printable
from equivalence.report.records import Finding, Report

WIDEST = 110
SECONDS_BETWEEN_LOG_LINES = 15.0

Progress = Callable[[str, int, int], None]


def print_report(report: Report) -> None:
    """Prints the new findings in full, then the overview. The last line is the verdict."""
    print_sections(_report_sections(report, current_layout()))


def report_text(report: Report) -> str:
    """Returns what `print_report` prints, as plain text."""
    return "\n\n".join(map(plain, filter(None, _report_sections(report, Layout()))))


def _report_sections(report: Report, layout: Layout) -> list[list[Text]]:
    if report.audit:
        return audit_sections(report, layout)
    return [*finding_sections(report, report.findings, layout), *overview_sections(report, layout)]


def finding_sections(report: Report, findings: Iterable[Finding], layout: Layout) -> Iterator[list[Text]]:
    """Yields the heading and the body of each new finding."""
    names = summary.short_names(report)
    for group in summary.by_cause(findings, known=False):
        yield heading_lines(group, layout)
        yield finding_lines(group, (names[report.oracle.spec], names[group[0].subject]), layout, report)


def print_early_finding(finding: Finding) -> None:
    """Prints a finding to standard error in a few lines, while the run goes on."""
    layout = current_layout()
    where = f"{describe.title(finding)}: {finding.subject} on {finding.model}"
    lines = layout.wrap(where, "bold", indent=7, first=Text("FOUND", style="bold red"))
    if finding.text:
        lines.append(Text(f"       {layout.input(finding.text, 80)}"))
    # A command that reads its text from a file works only once the report has been written.
    if finding.replay and " --file " not in finding.replay:
        lines.append(layout.text(f"       {finding.replay}", "dim"))
    _print(Console(stderr=True), lines)


def print_error(message: str) -> None:
    """Prints an error to standard error, with control characters escaped."""
    console = Console(stderr=True)
    ascii_only = console.options.ascii_only
    lines = [
        Text(printable(line, limit=10_000, ascii_only=ascii_only))
        for line in message_lines(message, 60, 5000)
    ]
    _print(console, [Text.assemble(("Error:", "bold red"), " ", lines[0]), *lines[1:]])


def finding_text(finding: Finding, oracle: str = "reference", subject: str | None = None) -> str:
    """Returns a finding as plain text, for the message of a failed test."""
    layout = Layout()
    names = (oracle, subject or summary.name_or_role(finding.subject, "subject"))
    return plain([*heading_lines([finding], layout), Text(), *finding_lines([finding], names, layout)])


def current_layout() -> Layout:
    """Returns the layout for standard output. A pipe or a CI log has no width, so it gets `WIDEST`."""
    console = Console()
    measured = console.is_terminal or "COLUMNS" in os.environ
    return Layout(min(console.width, WIDEST) if measured else WIDEST, console.options.ascii_only)


def print_sections(sections: Iterable[list[Text]]) -> None:
    """Prints sections with an empty line between them."""
    _print(Console(), [line for section in sections if section for line in (Text(), *section)][1:])


def _print(console: Console, lines: list[Text]) -> None:
    for line in lines:
        line.rstrip()
        if line.plain.lstrip().startswith("::"):  # GitHub Actions would run it as a command
            line.plain = line.plain.replace(":", r"\x3a", 1)
    console.print(Text("\n").join(lines), soft_wrap=True)


@contextmanager
def progress() -> Iterator[Progress]:
    """Gives a function `(label, done, total)` that shows a bar on a terminal, or an occasional line in a log."""
    console = Console(stderr=True)
    if not console.is_interactive or not sys.stderr.isatty():
        yield _log_lines()
        return
    from rich import progress as bars

    label_column = bars.TextColumn("{task.description}", markup=False)
    columns = (bars.BarColumn(24), bars.TaskProgressColumn(), bars.TimeElapsedColumn(), label_column)
    with bars.Progress(
        *columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=None)

        def update(label: str, done: int, total: int) -> None:
            description = printable(label, limit=80, ascii_only=console.options.ascii_only)
            bar.update(task, description=description, completed=done, total=total or None)

        yield update


def _log_lines() -> Progress:
    started = last = time.monotonic()

    def update(label: str, done: int, total: int) -> None:
        nonlocal last
        if (now := time.monotonic()) - last >= SECONDS_BETWEEN_LOG_LINES:
            last = now
            share = f"{100 * done // total}%" if total else f"{done:,}"
            label = printable(label, limit=80, ascii_only=True)
            print(f"[{now - started:.0f} s] {share} {label}", file=sys.stderr, flush=True)

    return update
