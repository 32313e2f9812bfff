"""`equivalence convert`."""

from pathlib import Path
from typing import Any

import click

from equivalence.cli.encode import load_noting
from equivalence.cli.options import model_options
from equivalence.model import Model


@click.command("convert")
@click.argument("model")
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@model_options
def command(model: str, out: Path, **supplement: Any) -> None:
    """Write MODEL as OUT: a .tiktoken, .ttkb, .json (tokenizer.json) or .bpe file, or vocab.json with
    merges.txt.

    Nothing is written unless the result gives the same ids for every text.
    """
    from equivalence.formats.registry import format_to_write

    format_to_write(out)  # Before a download is paid for.
    save_noting(load_noting(model, supplement), out)


def save_noting(model: Model, out: Path) -> None:
    """Writes a model, and says how to load it."""
    from equivalence.formats import save

    options = save(model, out)
    click.echo(f"Wrote {click.format_filename(out)}.")
    if options:
        click.echo("The format has no place for the rest of the model. Load it with:")
        click.echo(("  " + " ".join(options)).encode())
