"""`equivalence decode`: prints the reference's text for ids."""

import json
import sys
from typing import Any

import click

from equivalence.cli.options import model_options
from equivalence.cli.reading import load_with_notes, read_ids, standard_input
from equivalence.errors import EquivalenceError


@click.command("decode")
@click.argument("model")
@click.argument("ids", nargs=-1)
@click.option("--skip-special", is_flag=True, help="Leave special tokens out.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON string.")
@model_options
def command(model: str, ids: tuple[str, ...], skip_special: bool, as_json: bool, **load_options: Any) -> None:
    """Print the reference's text for IDS, or for the ids on standard input.

    Ids are separated by spaces, newlines or commas; a JSON list will do. Special tokens are kept. The text is
    written as UTF-8, and a newline is added only on a terminal.
    """
    from equivalence.reference import Reference

    reference = Reference(load_with_notes(model, load_options))
    listed = " ".join(ids) if ids else standard_input().decode("utf-8-sig", "replace")
    numbers = read_ids(listed)
    for number in dict.fromkeys(numbers):
        if reference.token_bytes(number) is None:
            raise EquivalenceError(
                f"{model} has no token with the id {number}. Are these another model's ids?"
            )
    text = reference.decode(numbers, skip_special)
    click.echo((json.dumps(text) if as_json else text).encode(), nl=as_json or sys.stdout.isatty())
