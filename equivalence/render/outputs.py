"""Renders the parts of a diff that show a sequence of ids, a stream or offsets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rich.cells import cell_len
from rich.text import Text

from equivalence.inputs.spelling.escapes import escape
from equivalence.render.layout import LABEL_WIDTH, SIDE_STYLES, Layout, filled, table
from equivalence.render.text import is_right_to_left, token_text
from equivalence.report.records import Diff, Token

# Of a longer sequence or stream, this many tokens or steps are shown.
_MOST_ROWS = 24


@dataclass(frozen=True)
class StepRow:
    """One step of a stream, or its end: the tokens that arrive, and what each side sends."""

    label: str
    tokens: list[Token]
    # None for a side that failed.
    sent: tuple[str | None, str | None]
    late: tuple[bool, bool]

    @property
    def differs(self) -> bool:
        return None not in self.sent and self.sent[0] != self.sent[1]


@dataclass(frozen=True)
class SpanRow:
    """One token with each side's span. A side that gave too many or too few spans leaves a None."""

    token: Token | None
    spans: tuple[tuple[int, int] | None, tuple[int, int] | None]

    @property
    def differs(self) -> bool:
        return self.spans[0] != self.spans[1]


def token_label(token: Token | None, *, ascii_only: bool = False) -> str:
    """Returns a token's bytes, quoted."""
    if token is None:
        return "(no token)"
    return token_text(bytes.fromhex(token.hex), ascii_only=ascii_only)


def span_label(span: tuple[int, int] | None) -> str:
    """Returns a span as `3..5`. The end is not included."""
    return "none" if span is None else f"{span[0]}..{span[1]}"


def step_rows(diff: Diff) -> list[StepRow]:
    """Returns the steps of a stream and its end. Of a long stream, they are those around the first difference."""
    if diff.expected.streamed is None and diff.actual.streamed is None:
        return []
    steps: list[list[Token]] = [*diff.steps, []]
    columns = zip_longest(steps, diff.expected.streamed or (), diff.actual.streamed or ())
    rows = [
        StepRow(
            "end" if step == len(diff.steps) else f"step {step + 1}",
            tokens or [],
            (expected, actual),
            (step in diff.expected.late, step in diff.actual.late),
        )
        for step, (tokens, expected, actual) in enumerate(columns)
    ]
    parting = next((step for step, row in enumerate(rows) if row.differs), 0)
    start = max(min(parting - 3, len(rows) - _MOST_ROWS), 0)
    return rows[start : start + _MOST_ROWS]


def span_rows(diff: Diff) -> list[SpanRow]:
    """Returns each shown token with both sides' spans."""
    columns = zip_longest(diff.spanned, diff.expected.spans or [], diff.actual.spans or [])
    return [SpanRow(token, (expected, actual)) for token, expected, actual in columns]


def excerpt_glyphs(diff: Diff, *, ascii_only: bool = False) -> list[str]:
    """Returns each character of the text under which spans are drawn, escaped unless it takes a place of its own."""
    return [escape(c, ascii_only=ascii_only or not cell_len(c) or is_right_to_left(c)) for c in diff.excerpt]


def columns_of(diff: Diff, span: tuple[int, int] | None) -> tuple[int, int] | None:
    """Returns the characters of the excerpt that a span covers. None if it is not there, or runs backwards."""
    if span is None:
        return None
    start, end = (offset - diff.excerpt_start for offset in span)
    size = len(diff.excerpt)
    return (max(start, 0), min(end, size)) if max(start, 0) <= min(end, size) else None


def is_outside(diff: Diff, span: tuple[int, int] | None) -> bool:
    """Whether a span reaches outside the excerpt, or runs backwards."""
    start = diff.excerpt_start
    return span is not None and not start <= span[0] <= span[1] <= start + len(diff.excerpt)


def sequence_lines(diff: Diff, layout: Layout, *, skip_special: bool) -> list[Text]:
    """Returns an input of ids: each with its token."""
    tokens = [token for step in diff.steps for token in step]
    words = [
        f"{token.id} {token_label(token, ascii_only=layout.ascii_only)}" for token in tokens[:_MOST_ROWS]
    ]
    words += [f"and {len(tokens) - _MOST_ROWS:,} more"] * (len(tokens) > _MOST_ROWS)
    lines = filled((Text(f"{word} ", "bold") for word in words or ["(none)"]), layout.width - LABEL_WIDTH)
    return layout.field("Ids", lines + [Text("(special tokens skipped)", "dim")] * skip_special)


def output_blocks(diff: Diff, names: Sequence[str], layout: Layout) -> Iterator[list[Text]]:
    """Yields the block for a diff's stream or offsets, if it has those. It shows as many sides as there are names."""
    if rows := step_rows(diff):
        yield layout.field("Stream", _stream_table(rows, names, layout))
    if diff.expected.spans is not None or diff.actual.spans is not None:
        yield layout.field("Offsets", _spans_under_the_text(diff, names, layout))


def _stream_table(rows: Sequence[StepRow], names: Sequence[str], layout: Layout) -> list[Text]:
    def sent(row: StepRow, side: int) -> Text:
        text = row.sent[side]
        style = SIDE_STYLES[side] if row.differs else ""
        return Text.assemble(
            ("" if text is None else layout.input(text, 30), style), (" late" * row.late[side], "red")
        )

    sides = [side for side in range(len(names)) if rows[0].sent[side] is not None]
    heading = [Text(), Text("ids", "dim"), *(layout.text(names[side]) for side in sides)]
    body = (
        [
            Text(row.label, "dim"),
            Text(" ".join(str(token.id) for token in row.tokens[:6]) + " ..." * (len(row.tokens) > 6)),
            *(sent(row, side) for side in sides),
        ]
        for row in rows
    )
    return table([heading, *body])


def _spans_under_the_text(diff: Diff, names: Sequence[str], layout: Layout) -> list[Text]:
    """Returns the text, and under it a line for each span: one if the sides agree, and else one for each."""
    glyphs = excerpt_glyphs(diff, ascii_only=layout.ascii_only)

    def drawn(span: tuple[int, int] | None) -> str:
        remark = " (outside the text shown)" * is_outside(diff, span)
        if (columns := columns_of(diff, span)) is None:
            return remark
        before, inside = (cell_len("".join(part)) for part in (glyphs[: columns[0]], glyphs[slice(*columns)]))
        return " " * (before + 1) + ("^" * inside or "|") + remark

    rows = []
    for row in span_rows(diff):
        label = token_label(row.token, ascii_only=layout.ascii_only)
        for side, name in enumerate(names if row.differs else ["both"]):
            if (diff.expected, diff.actual)[side].spans is not None:
                style = SIDE_STYLES[side] if row.differs else "dim"
                cells = ("" if side else label, name, span_label(row.spans[side]), drawn(row.spans[side]))
                rows.append([layout.text(cell, style) for cell in cells])
    start = Text(f"from {diff.excerpt_start}" if diff.excerpt_start else "", "dim")
    return table([[Text(), Text(), start, Text(f'"{"".join(glyphs)}"', "bold")], *rows])
