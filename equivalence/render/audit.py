"""Words an audit's table, for every format of the report, and lays it out for a terminal."""

from typing import NamedTuple

from rich.text import Text

from equivalence.core.stage import Stage
from equivalence.render import describe, summary
from equivalence.render.layout import VERDICT_STYLES, Layout, hang, pad, table
from equivalence.render.text import counted, message_lines, share
from equivalence.report.records import Audit, AuditRow, Finding, Report, Verdict
from equivalence.report.shards import code_points

HEADING = ("Loaded with", "Tokens", "Lines", "Cause and example")
WORDS = {**summary.VERDICT_WORDS, Verdict.NOT_RUN: "not run"}
_MOST_CAUSES = 3
_MOST_SCRIPTS = 6
_LONGEST_SENTENCE = 200
_NARROWEST_CAUSE = 45


class Cause(NamedTuple):
    """One new finding of a row: what it is, its smallest input, and how far it reaches."""

    sentence: str
    text: str
    reach: str


class Row(NamedTuple):
    """A row of the table, in words. `lines` is the share of ordinary lines that change."""

    way: str
    verdict: Verdict
    lines: str
    causes: list[Cause]
    # Sentences that follow the causes: the lines by script, the known differences, or why it did not run.
    remarks: list[str]


def rows(report: Report) -> list[Row]:
    """The table of an audit, worst first. Empty for any other report."""
    return [_row(row, report.audit, report) for row in report.audit.rows] if report.audit else []


def legend(report: Report) -> str:
    """Says what the table was compared with, and which lines it counts."""
    assert report.audit
    source = "the corpus" if report.corpus else "sample prose and code; --corpus measures on your own text"
    lines = counted(sum(report.audit.lines.values()), "ordinary line")
    return (
        f"Each is compared with what {report.models[0].name} declares. Lines: the share that changes, of {lines} of "
        f"{source}."
    )


def defects(report: Report) -> list[str]:
    """A sentence for each kind of defect that `lint` found in each file."""
    return [
        f"{row.way}: {each.level} {each.kind}: {each.first}"
        + f" (and {each.count - 1:,} more)" * (each.count > 1)
        for row in (report.audit.rows if report.audit else ())
        for each in row.defects
    ]


def terminal_table(report: Report, layout: Layout) -> list[Text]:
    """The table as lines of a terminal. If it is narrow, each row's causes go under the row."""
    worded = rows(report)
    cells = [[Text(word, style="dim") for word in HEADING[:3]]]
    cells += (
        [layout.text(r.way, "bold"), Text(WORDS[r.verdict], VERDICT_STYLES[r.verdict]), Text(r.lines)]
        for r in worded
    )
    heading, *starts = table(cells, right=[2])
    beside = heading.cell_len + 2 + _NARROWEST_CAUSE <= layout.width
    indent = heading.cell_len + 2 if beside else 4
    lines = [Text.assemble(pad(heading, indent), (HEADING[3], "dim")) if beside else heading]
    inner = Layout(layout.width - indent, layout.ascii_only)
    for row, start in zip(worded, starts, strict=True):
        details = [line for cause in row.causes for line in _cause_lines(cause, inner)]
        details += (line for remark in row.remarks for line in inner.wrap(remark, "dim"))
        lines += hang(details or [Text()], indent, start) if beside else [start, *hang(details, indent)]
    return [*lines, Text(), *layout.wrap(legend(report), "dim")]


def _cause_lines(cause: Cause, layout: Layout) -> list[Text]:
    # The input is not wrapped, since its spaces matter.
    shown = Text.assemble("  ", (layout.input(cause.text, 40), "cyan"), ": ")
    if shown.cell_len + len(cause.reach) <= layout.width:
        return [*layout.wrap(cause.sentence), Text.assemble(shown, cause.reach)]
    return [*layout.wrap(cause.sentence), shown, *layout.wrap(cause.reach, indent=2)]


def _row(row: AuditRow, audit: Audit, report: Report) -> Row:
    total = sum(audit.lines.values())
    findings = [finding for finding in report.findings if finding.subject == row.subject]
    new = sorted((f for f in findings if not f.known), key=lambda f: (-sum(f.lines.values()), -f.count))
    remarks = [f"And {counted(len(new) - _MOST_CAUSES, 'more cause')}."] * (len(new) > _MOST_CAUSES)
    if row.lines:
        scripts = [f"{name} {count:,} of {audit.lines[name]:,}" for name, count in row.lines.items()]
        more = f", and {counted(len(scripts) - _MOST_SCRIPTS, 'more script')}" * (
            len(scripts) > _MOST_SCRIPTS
        )
        remarks.append(f"Lines by script: {', '.join(scripts[:_MOST_SCRIPTS])}{more}.")
    if known := list(dict.fromkeys(describe.title(finding) for finding in findings if finding.known)):
        remarks.append(f"Known: {', '.join(known)}.")
    if row.remark:
        remarks.append(_shortened(message_lines(row.remark)[0]))
    return Row(
        row.way,
        row.verdict,
        "" if row.verdict is Verdict.NOT_RUN else share(sum(row.lines.values()), total),
        [Cause(_shortened(f.explanation), f.text, _reach(f, total)) for f in new[:_MOST_CAUSES]],
        remarks,
    )


def _reach(finding: Finding, total: int) -> str:
    """How much text a finding touches, so that a common difference and a rare one do not look alike."""
    if touched := sum(finding.lines.values()):
        return f"{share(touched, total)} of lines"
    if finding.stage in (Stage.DECODE, Stage.STREAM, Stage.OFFSETS):
        return f"only in the {finding.stage} stage"
    if characters := len(code_points(finding)):
        return f"no ordinary line; seen with {counted(characters, 'code point')}"
    if finding.stage is Stage.SPECIAL and finding.cause:
        return "no ordinary line; seen with added or special tokens"
    return "no ordinary line"


def _shortened(sentence: str) -> str:
    return sentence if len(sentence) <= _LONGEST_SENTENCE else f"{sentence[:_LONGEST_SENTENCE]}..."
