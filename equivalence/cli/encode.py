"""`equivalence encode`: prints the reference's ids, pieces or offsets for a text."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from equivalence.cli.options import model_options
from equivalence.cli.reading import exact_text, load_with_notes
from equivalence.model import AddedToken

if TYPE_CHECKING:
    from equivalence.reference import Reference


@click.command("encode")
@click.argument("model")
@click.argument("text", required=False)
@click.option("--special", is_flag=True, help="Recognise special tokens; otherwise they are ordinary text.")
@click.option("--wrap", is_flag=True, help="Add the post-processor's prefix and suffix tokens.")
@click.option("--pieces", is_flag=True, help="Show each piece, with its span and its ids.")
@click.option("--offsets", is_flag=True, help="Show each token, with its start and end in code points.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@model_options
def command(
    model: str,
    text: str | None,
    special: bool,
    wrap: bool,
    pieces: bool,
    offsets: bool,
    as_json: bool,
    **load_options: Any,
) -> None:
    """Print the reference's ids for TEXT, or for standard input.

    The text is taken exactly as it is, with any byte order mark, carriage returns and final newline.
    Put -- before a TEXT that starts with a hyphen.
    """
    from equivalence.reference import Reference

    if pieces and offsets:
        raise click.UsageError("Give either --pieces or --offsets.")
    reference = Reference(load_with_notes(model, load_options))
    text = exact_text(text)
    if offsets and reference.model.split_only:
        raise click.UsageError("A pattern has no tokens. --pieces shows where its pieces are.")
    if offsets:
        rows = _offset_rows(reference, text, special=special, wrap=wrap)
        click.echo(json.dumps(rows) if as_json else _offsets_table(rows, reference, text).encode())
    elif pieces or reference.model.split_only:
        rows = _piece_rows(reference, text, special=special, wrap=wrap)
        click.echo(json.dumps(rows) if as_json else _table(rows).encode())
    else:
        ids = reference.encode(text, special=special, wrap=wrap)
        click.echo(json.dumps(ids) if as_json else " ".join(map(str, ids)))


def _offset_rows(reference: "Reference", text: str, *, special: bool, wrap: bool) -> list[dict[str, Any]]:
    """Returns a row for each token. Those that `wrap` adds are at 0 to 0, as in tokenizers."""
    model = reference.model
    before, after = ([(0, 0)] * len(ids) * wrap for ids in (model.prefix_ids, model.suffix_ids))
    rows = zip(
        reference.encode(text, special, wrap), before + reference.offsets(text, special) + after, strict=True
    )
    return [{"id": token_id, "start": start, "end": end} for token_id, (start, end) in rows]


def _offsets_table(rows: list[dict[str, Any]], reference: "Reference", text: str) -> str:
    from equivalence.render.text import visible, visible_bytes

    cells = [
        (
            "{start}..{end}".format(**row),
            visible(text[row["start"] : row["end"]]),
            visible_bytes(reference.token_bytes(row["id"]) or b""),
            str(row["id"]),
        )
        for row in rows
    ]
    return _in_columns([("characters", "text", "token", "id"), *cells])


def _piece_rows(reference: "Reference", text: str, *, special: bool, wrap: bool) -> list[dict[str, Any]]:
    """Returns a row for each piece. The tokens that `wrap` adds get rows of their own, with no text and empty spans."""
    from equivalence.reference.tokenizer import piece_text

    model = reference.model
    rows = [
        _row(
            piece_text(span.piece),
            (span.byte_start, span.byte_end),
            (span.char_start, span.char_end),
            [span.piece.id] if isinstance(span.piece, AddedToken) else reference.stages.merge(span.piece),
        )
        for span in reference.spans(text, special)
    ]
    if wrap and model.prefix_ids:
        rows.insert(0, _row("", (0, 0), (0, 0), model.prefix_ids))
    if wrap and model.suffix_ids:
        rows.append(_row("", (len(text.encode()),) * 2, (len(text),) * 2, model.suffix_ids))
    return rows


def _row(
    piece: str, byte_span: tuple[int, int], char_span: tuple[int, int], ids: Sequence[int]
) -> dict[str, Any]:
    return {"piece": piece, "bytes": byte_span, "characters": char_span, "ids": list(ids)}


def _table(rows: list[dict[str, Any]]) -> str:
    from equivalence.render.text import visible

    cells = [("bytes", "characters", "piece", "ids")] + [
        (
            "{}..{}".format(*row["bytes"]),
            "{}..{}".format(*row["characters"]),
            visible(row["piece"]),
            " ".join(map(str, row["ids"])),
        )
        for row in rows
    ]
    return _in_columns(cells)


def _in_columns(cells: Sequence[Sequence[str]]) -> str:
    from rich.cells import cell_len

    widths = [min(max(map(cell_len, column)), 40) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)
        ).rstrip()
        for line in cells
    )
