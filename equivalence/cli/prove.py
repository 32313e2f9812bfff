"""`equivalence prove`: decides whether two models agree on every text."""

from typing import Any

import click

from equivalence.cli.options import model_options
from equivalence.collector import collector_paused


@click.command("prove")
@click.argument("first", metavar="MODEL")
@click.argument("second", metavar="MODEL")
@click.option("--json", "as_json", is_flag=True, help="Print the verdicts as JSON.")
@click.option("--decoding", is_flag=True, help="Let the verdict on decoding count in the exit status too.")
@model_options
@collector_paused()
def command(first: str, second: str, as_json: bool, decoding: bool, **load_options: Any) -> None:
    """Decide whether two models give the same pieces, and the same ids, for every text, and decode alike.

    Exit status: 0 equal, 1 different, 2 could not run, 3 undecided. It follows the ids, or the pieces if a
    MODEL is regex:PATTERN.
    """
    from equivalence import formats
    from equivalence.proof import prove
    from equivalence.render.proof import print_proof, proof_json

    a, b = (formats.load(spec, **load_options) for spec in (first, second))
    proof = prove(a, b)
    if as_json:
        click.echo(proof_json(proof))
    else:
        print_proof(proof, a, b)
    raise SystemExit(proof.exit_status_with_decoding if decoding else proof.exit_status)
