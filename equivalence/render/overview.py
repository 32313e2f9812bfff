"""Renders the end of a report as lines of text: known differences, the matrix, the gaps and the verdict."""

from collections.abc import Sequence

from rich.text import Text

from equivalence.render import audit, corpus_change, describe, summary
from equivalence.render.layout import VERDICT_STYLES, Layout, pad, table
from equivalence.render.text import counted, last_part, listed, message_lines
from equivalence.report.records import Cell, Report, Verdict

STATUS_STYLES = ("bold green", "bold red", "bold yellow")

_GUTTER = "    "
_LONGEST_MODEL_NAME = 40


def overview_sections(report: Report, layout: Layout) -> list[list[Text]]:
    """Returns the sections that follow the findings. The last is the verdict."""
    skipped = summary.not_run(report)
    numbers = {(cell.model, cell.subject): n for n, remark in enumerate(skipped, 1) for cell in remark.cells}
    return [
        section("Known differences", _known(report, layout), "bold yellow"),
        *_matrix(report, numbers, layout),
        *corpus_change.terminal_sections(report, layout),
        section("Not run", _remarks(skipped, layout, numbered=True)),
        section("Left out", _remarks(summary.left_out(report), layout)),
        section("Notes", _remarks(summary.notes(report), layout)),
        *_ending(report, layout),
    ]


def audit_sections(report: Report, layout: Layout) -> list[list[Text]]:
    """Returns all that an audit prints: its table, what lint found, and the verdict. The reports have the rest."""
    return [
        audit.terminal_table(report, layout),
        section("Lint", bullets(audit.defects(report), layout)),
        *_ending(report, layout),
    ]


def _ending(report: Report, layout: Layout) -> list[list[Text]]:
    stale = bullets([summary.stale_sentence(entry) for entry in report.stale], layout)
    if stale and report.update_command:
        stale += [
            Text("  To update the file:"),
            Text.assemble("    ", layout.text(report.update_command, "bold")),
        ]
    word, sentences = summary.last_line(report)
    return [
        section("Problems", bullets(report.problems, layout), "bold red"),
        section("Stale entries in the known-difference file", stale, "bold red"),
        [line for sentence in summary.corpus_changes(report) for line in layout.wrap(sentence, "bold")],
        # Never wrapped: the last line of the output is the whole verdict.
        [Text.assemble((word, STATUS_STYLES[report.exit_status]), ": ", layout.text(sentences))],
    ]


def section(heading: str, lines: list[Text], style: str = "bold") -> list[Text]:
    """Returns the lines under a heading, or nothing if there are no lines."""
    return [Text(heading, style=style), *lines] if lines else []


def bullets(messages: Sequence[str], layout: Layout) -> list[Text]:
    """Returns a list item for each message."""
    lines = []
    for message in messages:
        first, *rest = message_lines(message)
        lines += layout.wrap(first, indent=4, first=Text("  -"))
        lines += [layout.text(f"    {line}") for line in rest]
    return lines


def _remarks(remarks: list[summary.Remark], layout: Layout, *, numbered: bool = False) -> list[Text]:
    indent = len(f"  [{len(remarks)}] ") if numbered else 4
    lines = []
    for number, remark in enumerate(remarks, 1):
        marker = Text(f"  [{number}]" if numbered else "  -", style="dim")
        reason = layout.wrap(" ".join(message_lines(remark.reason)), indent=indent, first=marker)
        scope = layout.text(f"({remark.scope})", "dim")
        if reason[-1].cell_len + 1 + scope.cell_len <= layout.width:
            lines += [*reason[:-1], Text.assemble(reason[-1], " ", scope)]
        else:
            lines += reason + layout.wrap(scope.plain, "dim", indent=indent)
    return lines


def _known(report: Report, layout: Layout) -> list[Text]:
    names = summary.short_names(report)
    rows = []
    for group in sorted(summary.by_cause(report.findings, known=True), key=lambda group: group[0].subject):
        models = list(dict.fromkeys(finding.model for finding in group))
        rows.append(
            [
                layout.text(f"  {names[group[0].subject]}"),
                layout.text(describe.title(group[0])),
                Text(counted(sum(finding.count for finding in group), "case"), style="dim"),
                layout.text(listed(models) if len(models) == 1 else counted(len(models), "model"), "dim"),
                Text(layout.input(group[0].text, 16)),
            ]
        )
    # On a narrow terminal, drop the column of examples, and then that of models.
    for columns in (5, 4, 3):
        lines = table([row[:columns] for row in rows], right=[2])
        if all(line.cell_len <= layout.width for line in lines):
            break
    return lines


def _matrix(report: Report, numbers: dict[tuple[str, str], int], layout: Layout) -> list[list[Text]]:
    """Returns the table of models and subjects. Subjects that do not fit in the width go into further tables."""
    subjects, rows = summary.matrix(report)
    if not subjects:
        return []
    names = summary.short_names(report)
    models = [last_part(name, _LONGEST_MODEL_NAME) for name in rows]
    margin = table([[Text()], [Text("Model", style="dim")], *([layout.text(model)] for model in models)])
    tables: list[list[Text]] = []
    for subject in subjects:
        heading = layout.text(names[subject], "bold")
        column = _column([row.get(subject) for row in rows.values()], numbers, heading)
        if not tables or tables[-1][0].cell_len + len(_GUTTER) + column[0].cell_len > layout.width:
            tables.append(margin)
        tables[-1] = [
            Text.assemble(left, _GUTTER, right) for left, right in zip(tables[-1], column, strict=True)
        ]
    legend = [f"Compared with {report.oracle.identity}; seed {report.seed}; {report.seconds:.1f} s."]
    legend += [f"{names[spec]} is {spec}." for spec in subjects if not names[spec].startswith(spec)]
    if embedded := [f"{m.name} has {m.entries:,} entries" for m in report.models if m.embedded]:
        legend.append(f"Embedded models are miniatures: {embedded[0]}.")
    if any((cell.ids == Verdict.NOT_RUN) != (cell.pieces == Verdict.NOT_RUN) for cell in report.cells):
        legend.append("A dash means not compared.")
    tables[-1] += layout.wrap(" ".join(legend), "dim")
    return tables


def _column(cells: list[Cell | None], numbers: dict[tuple[str, str], int], heading: Text) -> list[Text]:
    rows = [[Text(word, style="dim") for word in ("ids   ", "pieces", "cases")]]
    for cell in cells:
        verdicts = (cell.ids, cell.pieces) if cell else (Verdict.NOT_RUN, Verdict.NOT_RUN)
        words = [Text(summary.VERDICT_WORDS[verdict], style=VERDICT_STYLES[verdict]) for verdict in verdicts]
        rows.append([*words, Text(f"{cell.cases:,}" if cell else "")])
    lines = [heading, *table(rows, right=[2])]
    for index, cell in enumerate(cells, 2):
        if cell and (number := numbers.get((cell.model, cell.subject))):
            lines[index] = Text(f"not run [{number}]", style="dim")
    width = max(line.cell_len for line in lines)
    return [pad(line, width) for line in lines]
