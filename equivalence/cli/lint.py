"""`equivalence lint`: finds defects in a model."""

from typing import Any

import click

from equivalence.cli.options import model_options
from equivalence.collector import collector_paused


@click.command("lint")
@click.argument("model")
@click.option("--json", "as_json", is_flag=True, help="Print every defect, as JSON.")
@model_options
@collector_paused()
def command(model: str, as_json: bool, **load_options: Any) -> None:
    """Find defects in a model.

    Exit status: 0 no defect, or warnings alone; 1 an error; 2 could not run, or could not rule errors out.
    """
    from equivalence.proof.lint import lint
    from equivalence.render.lint import lint_json, print_lint

    result = lint(model, **load_options)
    if as_json:
        click.echo(lint_json(result))
    else:
        print_lint(result)
    raise SystemExit(result.exit_status)
