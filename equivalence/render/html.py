"""Renders a report as one self-contained HTML page. The templates, style and script are in page/."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise, zip_longest
from pathlib import Path

from jinja2 import BytecodeCache, Environment, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup

from equivalence.cache import Entry
from equivalence.errors import EquivalenceError
from equivalence.render import algorithms, audit, corpus_change, describe, outputs, summary, text
from equivalence.render.align import Alignment, DiffItem, ItemGroup, align_pieces, align_tokens
from equivalence.render.finding import merge_labels
from equivalence.report.records import Report

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_GLYPH = re.compile(r"(\\(?:x..|u.{4}|U.{8}|[nrt]))|\\(.)|( )|([^\\ ]+)")


@dataclass(frozen=True)
class Box:
    """A token or a piece, and how many columns it covers. A box with no label is an empty cell."""

    label: str | None
    columns: int = 1
    id: int | None = None
    differs: bool = False


@dataclass(frozen=True)
class Strip:
    """Both sides' boxes, laid out over the same columns. `columns` has the text that sets each one's width."""

    expected: list[Box]
    actual: list[Box]
    columns: list[str]


class _CompiledTemplates(BytecodeCache):
    """Keeps Jinja's compiled templates in the disk cache, if there is one. Jinja notices a changed template itself."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(EquivalenceError):
            bucket.bytecode_from_string(self._entry(bucket).read() or b"")

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(EquivalenceError):
            self._entry(bucket).keep(bucket.bytecode_to_string())

    def _entry(self, bucket: Bucket) -> Entry:
        return Entry("pages", ".template", bucket.key.encode(), __name__)


def html_page(report: Report) -> str:
    """Returns the content of report.html."""
    return templates().get_template("report.html").render(report=report)


def templates() -> Environment:
    """Returns the Jinja environment for the templates in page/, with their filters and functions."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "page"),
        bytecode_cache=_CompiledTemplates(),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"prose": _prose, "glyphs": _glyphs, "spelled": _spelled, "number": "{:,}".format}
    environment.globals |= {
        "summary": summary,
        "describe": describe,
        "outputs": outputs,
        "algorithms": algorithms,
        "audit": audit,
        "corpus_change": corpus_change,
        "text": text,
        "align_pieces": align_pieces,
        "align_tokens": align_tokens,
        "boxes": _boxes,
        "merge_labels": merge_labels,
        "from_hex": bytes.fromhex,
    }
    return environment


def _printable(value: object) -> object:
    """Escapes control and invisible characters. Jinja applies it to every value, so that none can be forgotten."""
    return text.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(sentences: str) -> Markup:
    """Returns sentences as HTML, with text between backticks as code."""
    parts = re.split("`([^`]+)`", " ".join(text.message_lines(sentences)))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in enumerate(parts)
    )


def _glyphs(label: str) -> Markup:
    """Returns a token's label as HTML, without its quotes, since it is shown inside a box."""
    quoted = _QUOTED.fullmatch(label)
    return _marked(quoted[1], bare=True) if quoted else _spelled(label)


def _spelled(spelling: str) -> Markup:
    """Returns the result of `visible` as HTML, with its escapes and spaces marked."""
    parts = _QUOTED.split(spelling)
    quoted, between = Markup('<q>"</q>{}<q>"</q>'), Markup("<q>{}</q>")
    return Markup().join(
        quoted.format(_marked(part, bare=False)) if index % 2 else between.format(part)
        for index, part in enumerate(parts)
        if part or index % 2
    )


def _marked(body: str, *, bare: bool) -> Markup:
    """Marks escapes and spaces, and isolates each word so that right-to-left text cannot reorder its neighbours."""
    marked = []
    for glyph in _GLYPH.finditer(body):
        escape, literal, space, word = glyph.groups()
        if escape:
            marked.append(Markup('<span class="escape">{}</span>').format(escape))
        elif space:
            marked.append(Markup('<span class="space"> </span>'))
        else:
            marked.append(Markup('<bdi dir="ltr">{}</bdi>').format(word or (literal if bare else glyph[0])))
    return Markup().join(marked)


def _boxes(alignment: Alignment) -> Strip:
    """Returns each side's boxes, laid out over the same columns."""
    strips = [_over_the_text(group) or _side_by_side(group) for group in alignment.groups]
    return Strip(
        [box for strip in strips for box in strip.expected],
        [box for strip in strips for box in strip.actual],
        [column for strip in strips for column in strip.columns],
    )


def _over_the_text(group: ItemGroup) -> Strip | None:
    """Lays both sides out over their shared bytes, with a new column at every boundary of either side.

    Returns None if the sides do not spell the same bytes.
    """
    sides = (group.expected, group.actual)
    content, other = (b"".join(item.content for item in side) for side in sides)
    if content != other or any(not 0 < item.size == len(item.content) for side in sides for item in side):
        return None
    edges = [[0, *accumulate(item.size for item in side)] for side in sides]
    cuts = sorted({*edges[0], *edges[1]})

    def box(item: DiffItem, start: int, stop: int) -> Box:
        return Box(item.label(isolated=True), cuts.index(stop) - cuts.index(start), item.id, not group.same)

    expected, actual = (
        [box(item, *span) for item, span in zip(side, pairwise(own), strict=True)]
        for side, own in zip(sides, edges, strict=True)
    )
    return Strip(
        expected, actual, [text.visible_bytes(content[start:stop]) for start, stop in pairwise(cuts)]
    )


def _side_by_side(group: ItemGroup) -> Strip:
    """Lays the sides out with one item in each column."""

    def box(item: DiffItem | None) -> Box:
        return Box(item.label(isolated=True), 1, item.id, not group.same) if item else Box(None)

    pairs = list(zip_longest(group.expected, group.actual))
    return Strip([box(left) for left, _ in pairs], [box(right) for _, right in pairs], [""] * len(pairs))
