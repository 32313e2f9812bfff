"""Reads the inputs that several commands take: a model, a text, and standard input."""

import re
import sys
from collections.abc import Mapping
from typing import Any

import click

from equivalence.errors import EquivalenceError
from equivalence.model import Model


def load_with_notes(spec: str, load_options: Mapping[str, Any]) -> Model:
    """Loads a model, and prints its notes to standard error."""
    from equivalence.formats import load
    from equivalence.render.text import printable

    model = load(spec, **load_options)
    for note in model.origin.notes:
        click.echo(f"Note: {printable(note)}", err=True)
    return model


def exact_text(argument: str | None) -> str:
    """Returns the argument, or else standard input, read as UTF-8 in any locale."""
    try:
        if argument is None:
            return standard_input().decode()
        return argument.encode(errors="surrogateescape").decode()
    except UnicodeError as error:
        raise EquivalenceError(f"The text is not UTF-8 ({error}). Convert it first.") from None


def standard_input() -> bytes:
    """Returns all of standard input. Raises EquivalenceError if it is closed."""
    if sys.stdin is None:
        raise EquivalenceError("Standard input is closed. Give the input as an argument.")
    return sys.stdin.buffer.read()


def read_ids(listed: str) -> list[int]:
    """Reads ids between spaces, newlines or commas, with or without the brackets of a JSON list."""
    words = re.findall(r"[^\s,]+", listed.strip().removeprefix("[").removesuffix("]"))
    for word in words:
        if not re.fullmatch("[0-9]{1,20}", word):
            from equivalence.formats.source import quoted

            raise EquivalenceError(
                f"{quoted(word)} is not an id. Give whole numbers, as `equivalence encode` prints."
            )
    return list(map(int, words))
