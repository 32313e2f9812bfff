"""`equivalence audit`: says whether a model gives the same tokens however it is loaded."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from equivalence.cli.options import field_option, model_options
from equivalence.cli.reporting import known_option, report_option, run_and_report, update_known_option


@click.command()
@click.argument("model")
@click.option(
    "--corpus",
    multiple=True,
    metavar="PATH",
    help="Compare this text too, and measure on its lines: a file, folder or glob.  [default: sample text]",
)
@field_option
@click.option(
    "--against",
    multiple=True,
    metavar="SUBJECT",
    help="What to check; repeatable.  [default: every engine that can read the model's files]",
)
@known_option
@update_known_option
@report_option
@model_options
def command(model: str, against: tuple[str, ...], folder: Path, **options: Any) -> None:
    """Say whether a model gives the same tokens however it is loaded.

    MODEL is a folder, hf:ORG/NAME, or any other model. Each of its tokenizer files is linted and proved against the
    main one, and each engine that can read them is checked.

    Exits with 0 if there is no difference beyond the known ones, 1 if there is, and 2 if something went wrong and
    was left unchecked.
    """
    from equivalence.commands.audit import audit

    run_and_report(partial(audit, model, against), [model], folder, options)
