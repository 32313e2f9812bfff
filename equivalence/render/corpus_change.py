"""Describes how a subject changes a corpus's tokens, for every format of the report."""

from itertools import zip_longest
from typing import NamedTuple

from rich.text import Text

from equivalence.render.layout import Layout, table
from equivalence.render.outputs import token_label
from equivalence.render.summary import documents_changed
from equivalence.render.text import share
from equivalence.report.records import CorpusChange, Report, TokenCount

HEADING = ("Most gained", "id", "count", "Most lost", "id", "count")
_ROWS_IN_A_TERMINAL = 10


class Section(NamedTuple):
    """What one subject does to the corpus. Each row has the cells of `HEADING`."""

    title: str
    sentence: str
    rows: list[list[str]]


def sections(report: Report, *, ascii_only: bool = False) -> list[Section]:
    """A section for each model and subject whose tokens change."""
    return [
        Section(
            f"The corpus, from {cell.model if report.oracle.spec == 'reference' else report.oracle.spec} "
            f"to {cell.subject}" + f" ({cell.model})" * (len(report.models) > 1),
            _sentence(change),
            [
                [*_cells(gained, "+", ascii_only), *_cells(lost, "-", ascii_only)]
                for gained, lost in zip_longest(change.gained, change.lost)
            ],
        )
        for cell in report.cells
        if (change := cell.corpus_change) and change.documents_changed
    ]


def terminal_sections(report: Report, layout: Layout) -> list[list[Text]]:
    """The sections as lines of a terminal."""
    blocks = []
    for title, sentence, rows in sections(report, ascii_only=layout.ascii_only):
        cells = [[Text(word, style="dim") for word in HEADING], *([*map(Text, row)] for row in rows)]
        lines = table(cells[: _ROWS_IN_A_TERMINAL + 1], right=[1, 2, 4, 5]) if rows else []
        body = [*layout.wrap(sentence, indent=2), *(Text.assemble("  ", line) for line in lines)]
        blocks.append([layout.text(title, "bold"), *body])
    return blocks


def _sentence(change: CorpusChange) -> str:
    changed, before, after = change.documents_changed, change.tokens_before, change.tokens_after
    documents = f"{documents_changed(change)} ({share(changed, change.documents)})"
    if before == after:
        return f"{documents}. Tokens: {before:,} before and after."
    difference = f"{share(abs(after - before), before)} {'more' if after > before else 'fewer'}"
    return f"{documents}. Tokens: {before:,} before, {after:,} after ({difference})."


def _cells(entry: TokenCount | None, sign: str, ascii_only: bool) -> list[str]:
    if entry is None:
        return ["", "", ""]
    spelling = "(no such id)" if entry.token.unknown else token_label(entry.token, ascii_only=ascii_only)
    return [spelling, str(entry.token.id), f"{sign}{entry.count:,}"]
