"""Renders a finding and its diff as lines of styled text."""

from collections.abc import Sequence
from itertools import groupby, zip_longest

from rich.cells import cell_len
from rich.text import Text

from equivalence.render import algorithms, describe
from equivalence.render.align import Alignment, DiffItem, align_pieces, align_tokens
from equivalence.render.layout import LABEL_WIDTH, SIDE_STYLES, Layout, hang, in_rows, pad, table
from equivalence.render.outputs import output_blocks, sequence_lines
from equivalence.render.text import counted, id_list, listed, message_lines, named_characters
from equivalence.report.records import Diff, Finding, MergeStep, Report

Names = tuple[str, str]

_SHORT_TRACE = 4


def heading_lines(group: Sequence[Finding], layout: Layout) -> list[Text]:
    """Returns the heading of a group of findings: NEW or KNOWN, the cause, and where it was seen."""
    finding = group[0]
    badge = Text("KNOWN", style="bold yellow") if finding.known else Text("NEW", style="bold red")
    name = describe.title(finding) + (f" ({settings})" if (settings := describe.settings(finding)) else "")
    facts = f"{finding.subject} on {finding.model}, {finding.stage} stage, {counted(finding.count, 'case')}"
    if finding.phases:
        facts += f" ({', '.join(finding.phases)})"
    indent = len(badge) + 2
    return [*layout.wrap(name, "bold", indent=indent, first=badge), *layout.wrap(facts, "dim", indent=indent)]


def finding_lines(
    group: Sequence[Finding], names: Names, layout: Layout, report: Report | None = None
) -> list[Text]:
    """Returns the body of a group of findings that have one cause: the first in full, and the others' models."""
    finding, *others = group
    lines = []
    for number, line in enumerate(message_lines(finding.explanation) if finding.explanation else []):
        lines += layout.paragraph("" if number else "Cause", line)
    lines += layout.paragraph("Trigger", finding.trigger)
    lines += layout.paragraph("", describe.trial_sentence(finding))
    lines += layout.paragraph("Fault in", describe.oracle_fault_sentence(finding, names[0]))
    lines += layout.field("After", [Text(layout.input(text, 80)) for text in finding.after[:5]])
    lines += layout.paragraph("", f"and {len(finding.after) - 5:,} more" if finding.after[5:] else "")
    if finding.diff and finding.diff.steps:
        lines += sequence_lines(finding.diff, layout, skip_special=finding.skip_special)
    else:
        lines += input_lines(finding.text, layout, describe.flags(finding.special, finding.wrap))
    if finding.diff:
        lines += diff_lines(finding.diff, names, layout, finding)
    else:
        answers = zip(names, (finding.expected, finding.actual), strict=True)
        lines += layout.field(
            "Ids", table([[layout.text(name), Text(id_list(ids))] for name, ids in answers])
        )
    lines.append(Text())
    lines += layout.paragraph("Affects", describe.affected_characters(finding, 12))
    lines += layout.paragraph("Touches", describe.ordinary_sentence(finding))
    examples = (
        f"{layout.input(e.text, 60)} {describe.flags(e.special, e.wrap)}" for e in finding.examples[:5]
    )
    lines += layout.field("Also on", [Text(example) for example in examples])
    lines += layout.paragraph("Also in", listed([f"{other.model} ({other.count:,})" for other in others], 12))
    lines += layout.paragraph("Corpus", describe.corpus_sentence(finding, report))
    for other in others:
        if other.corpus:
            lines += layout.paragraph("Corpus", f"{other.model}: {describe.corpus_sentence(other)}")
    lines += layout.paragraph("Accepted" if finding.known else "Why", finding.reason or "")
    lines += layout.paragraph("Fix", finding.fix or "")
    lines += layout.paragraph("See", finding.link or "")
    # Never wrapped, so that it can be copied.
    return lines + layout.field("Replay", [layout.text(finding.replay, "bold")] if finding.replay else [])


def input_lines(text: str, layout: Layout, flags: str = "") -> list[Text]:
    """Returns the quoted input, followed by the names of its unusual characters."""
    spelling = Text.assemble((layout.input(text), "bold"), (f" {flags}", "dim"))
    return layout.field("Input", [spelling, *(Text(name, style="dim") for name in named_characters(text))])


def diff_lines(
    diff: Diff, names: Names, layout: Layout, finding: Finding | None = None, *, alone: bool = False
) -> list[Text]:
    """Returns a diff's pieces, tokens, decoded text, failures and merges.

    With `finding`, only the merges that lead to the first difference are shown. `alone` shows only the expected side.
    """
    sides = (diff.expected, diff.actual)
    blocks = []
    if describe.shows_pieces(diff, finding):
        rows = _aligned(align_pieces(diff), names, layout, with_ids=False, silent=(False, alone))
        shown = list(zip(names, sides, strict=True))[: 2 - alone]
        if inferred := [name for name, side in shown if side.pieces_inferred]:
            rows.append(layout.text(f"inferred from the tokens of {listed(inferred)}", "dim"))
        blocks.append(layout.field("Pieces", rows))
    if any(side.tokens for side in sides):
        silent = (diff.expected.silent, alone or diff.actual.silent)
        blocks.append(layout.field("Tokens", _aligned(align_tokens(diff), names, layout, silent=silent)))
    if any(side.decoded is not None for side in sides):
        decoded = [
            [layout.text(name), Text(layout.input(side.decoded), style=style)]
            for name, side, style in zip(names, sides, SIDE_STYLES, strict=True)
            if side.decoded is not None
        ]
        blocks.append(layout.field("Decoded", table(decoded[: 2 - alone])))
    blocks += output_blocks(diff, names[: 2 - alone], layout)
    for name, side in zip(names, sides, strict=True):
        if side.failure:
            first, *rest = message_lines(side.failure)
            quoted = [layout.text(f"| {line}", "dim") for line in rest]
            blocks.append(layout.paragraph("Failure", f"{name}: {first}") + layout.field("", quoted))
    blocks += algorithms.algorithm_blocks(diff, names, layout, finding)
    if describe.shows_merges(diff, finding):
        blocks.append(layout.field("Merges", _trace(diff, names, layout, short=finding is not None)))
    return [line for block in blocks for line in (Text(), *block)]


def _aligned(
    alignment: Alignment,
    names: Names,
    layout: Layout,
    *,
    with_ids: bool = True,
    silent: Sequence[bool] = (False, False),
) -> list[Text]:
    """Returns a row for each side, with its ids below it and carets under what differs. It wraps between columns."""
    shown_sides = [side for side in (0, 1) if not silent[side]]

    def column(cells: Sequence[tuple[str, str]], differs: bool, style: str = "") -> tuple[list[Text], bool]:
        texts = []
        for side in shown_sides:
            label, token_id = cells[side]
            texts.append(Text(label, style=f"bold {SIDE_STYLES[side]}" if differs else style))
            texts += [Text(token_id, style=SIDE_STYLES[side] if differs else "dim")] * with_ids
        width = max(cell_len(text.plain) for text in texts)
        return [pad(text, width) for text in texts], differs

    def cell(item: DiffItem | None, nothing: bool) -> tuple[str, str]:
        if item is None:
            return "(nothing)" * nothing, ""
        return item.label(ascii_only=layout.ascii_only), str(item.id)

    columns = [column([(f"({alignment.before:,} more)", "")] * 2, False, "dim")] if alignment.before else []
    for group in alignment.groups:
        for index, items in enumerate(zip_longest(group.expected, group.actual)):
            columns.append(
                column([cell(item, index == 0) for item in items], not group.same and not any(silent))
            )
    if any(alignment.after):
        columns.append(column([(f"({n:,} more)" if n else "", "") for n in alignment.after], False, "dim"))

    margin = [layout.text(name) for side in shown_sides for name in (names[side], *[""] * with_ids)]
    indent = max(cell_len(name.plain) for name in margin) + 2
    lines: list[Text] = []
    for block in in_rows(columns, lambda column: column[0][0].cell_len, layout.width - LABEL_WIDTH - indent):
        lines += [Text()] * bool(lines)
        for row, name in enumerate(margin):
            lines += hang([Text("  ").join(texts[row] for texts, _ in block)], indent, name)
        carets = []
        for differs, run in groupby(block, key=lambda column: column[1]):
            carets.append(("^" if differs else " ") * (sum(texts[0].cell_len + 2 for texts, _ in run) - 2))
        if any(differs for _, differs in block):
            lines += hang([Text("  ".join(carets), style="red")], indent)
    if alignment.same and not any(silent):
        lines += hang([Text("(the same)", style="dim")], indent)
    return lines


def merge_labels(step: MergeStep, *, ascii_only: bool = False, isolated: bool = False) -> list[str]:
    """Returns the labels of the two tokens that a merge joins."""
    return [
        algorithms.label(part, ascii_only=ascii_only, isolated=isolated) for part in (step.left, step.right)
    ]


def _trace(diff: Diff, names: Names, layout: Layout, *, short: bool) -> list[Text]:
    """Returns the reference's merges, and marks the first that the subject does not make."""
    diverging = next((index for index, step in enumerate(diff.trace) if step.diverges), None)
    stop = diverging + 1 if short and diverging is not None else len(diff.trace)
    start = max(0, stop - _SHORT_TRACE) if short else 0
    label = algorithms.label(diff.traced, ascii_only=layout.ascii_only)
    if diff.looked_up:
        return [Text(f"none: the reference finds {label} whole in the vocabulary", style="dim")]
    lines = [Text(f"of the reference, in {label}", style="dim")]
    rows = []
    for number, step in enumerate(diff.trace[start:stop], diff.merges_before + start + 1):
        left, right = merge_labels(step, ascii_only=layout.ascii_only)
        rows.append(
            [
                Text(f"{number}.", style="dim"),
                Text(f"{left} + {right}", style="bold cyan" if step.diverges else ""),
                Text(algorithms.merge_order(step), style="dim"),
            ]
        )
    for step, row in zip(diff.trace[start:stop], table(rows, right=[0]), strict=True):
        lines.append(row)
        if step.diverges:
            remark = layout.text(f"<- {names[1]} does not make this merge", "red")
            fits = LABEL_WIDTH + row.cell_len + 2 + remark.cell_len <= layout.width
            lines[-1:] = [Text.assemble(row, "  ", remark)] if fits else [row, Text.assemble("    ", remark)]
    if later := len(diff.trace) - stop + diff.merges_after:
        lines.append(Text(f"and {later:,} more", style="dim"))
    if diverging is None and diff.actual.tokens and not align_tokens(diff).same:
        lines.append(layout.text(f"{names[1]} may have made all of these merges.", "dim"))
    return lines
