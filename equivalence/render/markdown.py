"""Renders a report as Markdown, for a pull request or a job summary.

Anything that is not a plain word goes into a code span, where GitHub interprets no markup, mention or link.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from equivalence.render import audit, corpus_change, describe, summary
from equivalence.render.finding import finding_lines
from equivalence.render.layout import Layout, plain
from equivalence.render.text import counted, listed, message_lines, printable, safe_link, visible
from equivalence.report.records import Cell, Finding, Report, Verdict

# GitHub limits a comment to 65,536 characters. A job summary may be longer.
MOST_BYTES = 60_000

_PLAIN_WORD = re.compile(
    r"(?!\(?gh-)\(?(?:[a-z0-9]+(?:[-',/][a-z0-9]+)*|[0-9.]+%?)[.,;:)]*", re.ASCII | re.IGNORECASE
)
_WORDS = {**summary.VERDICT_WORDS, Verdict.DIFFERENT: "**differ**", Verdict.NOT_RUN: "not compared"}


def report_markdown(report: Report) -> str:
    """Returns the content of report.md."""
    word, sentences = summary.last_line(report)
    subjects = listed([code(subject.identity) for subject in report.subjects], 8) or "Nothing"
    stale = bullets(map(summary.stale_sentence, report.stale))
    if stale and report.update_command:
        stale += ["", "To update the file:", "", fence(printable(report.update_command), "sh")]
    blocks = [
        f"## Tokenizer equivalence: {word.lower()}",
        prose(sentences[0].upper() + sentences[1:]),
        "\n".join(bullets(summary.corpus_changes(report))),
        f"{subjects} compared with {code(report.oracle.identity)}, seed {report.seed}.",
        titled("Problems", bullets(report.problems)),
        titled("Stale known differences", stale),
        audit_table(report) if report.audit else _matrix(report),
        _folded("What lint finds in the files", bullets(audit.defects(report))),
        *map(_corpus_change, corpus_change.sections(report)),
        *finding_blocks(report, report.findings),
        _known(report),
        _folded("Not run", _remarks(summary.not_run(report))),
        _folded("Left out", _remarks(summary.left_out(report))),
        _folded("Notes", _remarks(summary.notes(report))),
    ]
    return within_limit(blocks)


def finding_blocks(report: Report, findings: Iterable[Finding]) -> list[str]:
    """Returns a full section for each new finding."""
    names = summary.short_names(report)
    groups = summary.by_cause(findings, known=False)
    return [_finding(group, (names[report.oracle.spec], names[group[0].subject]), report) for group in groups]


def audit_table(report: Report) -> str:
    """Returns an audit's table, with its legend."""

    def cells(row: audit.Row) -> list[str]:
        causes = [
            f"{prose(c.sentence)} {code(visible(c.text, limit=40))}: {prose(c.reach)}" for c in row.causes
        ]
        verdict = "**differ**" if row.verdict is Verdict.DIFFERENT else audit.WORDS[row.verdict]
        details = "<br>".join([*causes, *map(prose, row.remarks)])
        return [code(row.way), verdict, row.lines.replace("<", "&lt;"), details]

    return "\n".join([*table(audit.HEADING, map(cells, audit.rows(report))), "", prose(audit.legend(report))])


def within_limit(blocks: Iterable[str]) -> str:
    """Joins the blocks that fit in `MOST_BYTES`, never cutting one, and says how many were left out."""
    kept, room, dropped = [], MOST_BYTES, 0
    for block in filter(None, blocks):
        if (size := len(block.encode()) + 2) <= room:
            kept.append(block)
            room -= size
        else:
            dropped += 1
    if dropped:
        kept.append(
            f"**{counted(dropped, 'more section')} did not fit here.** The full report has everything."
        )
    return "\n\n".join(kept) + "\n"


def code(text: str) -> str:
    """Returns the text as a code span, whatever backticks it contains."""
    text = printable(text) or " "
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def fence(text: str, language: str = "text") -> str:
    """Returns the text as a code block, whatever backticks it contains."""
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def prose(text: str) -> str:
    """Returns a message on one line, with everything but plain words in code spans."""
    words = re.findall(r'"(?:[^"\\]|\\.)*"\S*|\S+', " ".join(message_lines(text)))
    runs = groupby(words, key=lambda word: bool(_PLAIN_WORD.fullmatch(word)))
    return " ".join(" ".join(run) if is_plain else code(" ".join(run)) for is_plain, run in runs)


def bullets(sentences: Iterable[str]) -> list[str]:
    """Returns a list item for each sentence."""
    return [f"- {prose(sentence)}" for sentence in sentences]


def titled(heading: str, lines: Sequence[str]) -> str:
    """Returns the lines under a heading, or nothing if there are no lines."""
    return "\n".join([f"### {heading}", "", *lines]) if lines else ""


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Returns the lines of a table, with any `|` in a cell escaped."""
    lines = [heading, ["---"] * len(heading), *rows]
    return ["| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines]


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _folded(heading: str, lines: Sequence[str]) -> str:
    """Returns the lines in a collapsed section, or nothing if there are no lines."""
    return (
        "\n".join([f"<details><summary>{heading}</summary>", "", *lines, "", "</details>"]) if lines else ""
    )


def _remarks(remarks: list[summary.Remark]) -> list[str]:
    return [f"- {prose(remark.reason)} ({prose(remark.scope)})" for remark in remarks]


def _matrix(report: Report) -> str:
    subjects, rows = summary.matrix(report)
    if not rows:
        return ""
    names = summary.short_names(report)
    lines = table(
        ["Model", *(code(names[subject]) for subject in subjects)],
        (
            [_model(report, model), *(_cell(row.get(subject)) for subject in subjects)]
            for model, row in rows.items()
        ),
    )
    return "\n".join(lines) if len(rows) <= 12 else _folded(f"All {len(rows)} models", lines)


def _corpus_change(section: corpus_change.Section) -> str:
    rows = [
        [code(cell) if cell and not n % 3 else cell for n, cell in enumerate(row)] for row in section.rows
    ]
    lines = ["", *table(corpus_change.HEADING, rows)] if rows else []
    return titled(prose(section.title), [section.sentence.replace("<", "&lt;"), *lines])


def _model(report: Report, name: str) -> str:
    embedded = any(model.embedded for model in report.models if model.name == name)
    return code(name) + f" ({summary.model_size(report, name)})" * embedded


def _cell(cell: Cell | None) -> str:
    if cell is None or not cell.ran:
        return "not run"
    return f"ids {_WORDS[cell.ids]}, pieces {_WORDS[cell.pieces]} ({cell.cases:,})"


def _finding(group: list[Finding], names: tuple[str, str], report: Report) -> str:
    finding = group[0]
    settings = describe.settings(finding)
    facts = f"{code(finding.subject)} on {code(finding.model)}, {finding.stage} stage, "
    facts += counted(finding.count, "case") + "."
    if link := safe_link(finding.link):
        facts += f" [Background]({link})"
    heading = f"New: {prose(describe.title(finding))}" + (f" ({code(settings)})" if settings else "")
    return titled(heading, [facts, "", fence(plain(finding_lines(group, names, Layout(width=96), report)))])


def _known(report: Report) -> str:
    rows = [
        [
            prose(describe.title(group[0])),
            code(group[0].subject),
            listed([code(finding.model) for finding in group], 2),
            code(visible(group[0].text, limit=30)),
            f"{sum(finding.count for finding in group):,}",
        ]
        for group in summary.by_cause(report.findings, known=True)
    ]
    lines = table(["Cause", "Subject", "Models", "Smallest input", "Cases"], rows) if rows else []
    return _folded(counted(len(rows), "known difference"), lines)
