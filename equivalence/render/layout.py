"""Builds lines of styled text, which the terminal prints and the other formats quote."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from rich.cells import cell_len
from rich.text import Text

from equivalence.render.text import is_right_to_left, printable, visible
from equivalence.report.records import Verdict

LABEL_WIDTH = 12
# The styles of the expected side and of the actual one.
SIDE_STYLES = ("cyan", "red")
VERDICT_STYLES = {
    Verdict.SAME: "green",
    Verdict.KNOWN: "yellow",
    Verdict.DIFFERENT: "bold red",
    Verdict.NOT_RUN: "dim",
}

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Layout:
    """The width of the output, and whether it is limited to ASCII."""

    width: int = 100
    ascii_only: bool = False

    def text(self, content: str, style: str = "") -> Text:
        """Returns printable, styled text. It is never read as markup, so `[/INST]` stays as it is."""
        return Text(printable(content, ascii_only=self.ascii_only), style=style)

    def input(self, text: str, limit: int = 200) -> str:
        """Returns a text under test, quoted. Right-to-left text is escaped, since a terminal may reorder its line."""
        spelling = visible(text, limit=limit, ascii_only=self.ascii_only)
        return visible(text, limit=limit, ascii_only=True) if is_right_to_left(spelling) else spelling

    def wrap(
        self, content: str, style: str = "", *, indent: int = 0, first: Text | None = None
    ) -> list[Text]:
        """Wraps a paragraph to the width. `first` is put in the first line's indent."""
        lines = textwrap.wrap(
            self.text(content).plain,
            max(20, self.width - indent),
            break_long_words=False,
            break_on_hyphens=False,
        )
        return hang([Text(line, style=style) for line in lines or [""]], indent, first)

    def field(self, label: str, lines: Sequence[Text]) -> list[Text]:
        """Indents lines, with a label to the left of the first."""
        return hang(lines, LABEL_WIDTH, Text(f"  {label}", style="dim"))

    def paragraph(self, label: str, content: str) -> list[Text]:
        """Wraps a paragraph beside a label. Returns no lines if it is empty."""
        return (
            self.wrap(content, indent=LABEL_WIDTH, first=Text(f"  {label}", style="dim")) if content else []
        )


def hang(lines: Sequence[Text], indent: int, first: Text | None = None) -> list[Text]:
    """Indents the lines, with `first` in the margin of the first."""
    margins = [first or Text(), *[Text()] * (len(lines) - 1)]
    return [Text.assemble(pad(margin, indent), line) for margin, line in zip(margins, lines, strict=False)]


def pad(text: Text, width: int, *, right: bool = False) -> Text:
    """Pads text with spaces to a width in terminal cells. `right` aligns it to the right."""
    space = " " * (width - cell_len(text.plain))
    return Text.assemble(space, text) if right else Text.assemble(text, space)


def table(rows: Sequence[Sequence[Text]], *, right: Iterable[int] = ()) -> list[Text]:
    """Returns rows with their columns two spaces apart. The columns numbered in `right` are aligned to the right."""
    widths = [max(cell_len(cell.plain) for cell in column) for column in zip(*rows, strict=True)]
    flush = set(right)
    return [
        Text("  ").join(pad(cell, widths[index], right=index in flush) for index, cell in enumerate(row))
        for row in rows
    ]


def in_rows(items: Iterable[_Item], width_of: Callable[[_Item], int], width: int) -> list[list[_Item]]:
    """Divides items into rows that fit in `width`, when they are two spaces apart."""
    rows: list[list[_Item]] = []
    room = -1
    for item in items:
        if width_of(item) > room:
            rows.append([])
            room = width
        rows[-1].append(item)
        room -= width_of(item) + 2
    return rows


def filled(terms: Iterable[Text], width: int) -> list[Text]:
    """Returns lines of at most `width` that hold the terms, two spaces apart."""
    return [Text("  ").join(row) for row in in_rows(terms, lambda term: term.cell_len, width)]


def plain(lines: Iterable[Text]) -> str:
    """Joins lines without their styles."""
    return "\n".join(line.plain.rstrip() for line in lines)
