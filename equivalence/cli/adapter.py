"""`equivalence adapter`: tests that an adapter speaks the protocol."""

from typing import Any

import click

from equivalence.cli.options import model_options, timeout_option


@click.command()
@click.argument("subject")
@click.argument("model", required=False)
@timeout_option
@model_options
def command(subject: str, model: str | None, timeout: float | None, **load_options: Any) -> None:
    """Try an adapter and say what is wrong with it.

    Tries buffering, encoding, stray output, each declared feature and the end of input, on MODEL or else on
    the first embedded model that SUBJECT accepts. Exits with status 1 if there is a problem.

    \b
    equivalence adapter 'cmd:node adapter.mjs' cl100k_base
    """
    from rich.text import Text

    from equivalence.commands.adapter import try_adapter
    from equivalence.formats import embedded, load
    from equivalence.render.terminal import print_sections
    from equivalence.render.text import counted, message_lines, printable
    from equivalence.subjects import resolve

    resolved = resolve(subject, timeout=timeout)
    # cl100k first: it is offered both as a rank file and as a tokenizer.json,
    # and most ports have its pattern.
    names = sorted(embedded.names(), key=lambda name: name != "cl100k")
    problems = 0
    for outcome in try_adapter(resolved, [load(model, **load_options)] if model else map(load, names)):
        problems += outcome.problem is not None
        mark = ("FAIL  ", "bold red") if outcome.problem else ("ok    ", "green")
        heading = Text.assemble(mark, printable(outcome.name + (outcome.note and f": {outcome.note}")))
        details = message_lines(outcome.problem) if outcome.problem else []
        print_sections([[heading, *(Text(f"      {line}") for line in details)]])
    if problems:
        click.echo(f"\n{counted(problems, 'problem')}.")
        raise SystemExit(1)
    click.echo("\nThe adapter works. `equivalence check MODEL --against SUBJECT` tests the tokenizer.")
