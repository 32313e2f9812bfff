"""`equivalence list`: names the embedded models or the faults."""

import shutil

import click

from equivalence.model.algorithm import algorithm_name


def _models() -> list[tuple[str, str]]:
    from equivalence.formats import embedded, load

    rows = []
    for model in map(load, embedded.names()):
        steps = [type(step).__name__ for step in (*model.normalizers, *model.pre_tokenizers)]
        steps.append(algorithm_name(model.algorithm))
        rows.append((model.name, f"{len(model.vocabulary):,} entries; {', '.join(steps)}"))
    return rows


def _faults() -> list[tuple[str, str]]:
    from equivalence.faults.catalogue import CATALOGUE
    from equivalence.faults.fault import Applied

    return [
        (name, f"[{fault.stage}] {Applied(fault, fault.witness.parameters).explanation}")
        for name, fault in CATALOGUE.items()
    ]


@click.command()
@click.argument("what", type=click.Choice(["models", "faults"]), default="models")
def command(what: str) -> None:
    """List the embedded models, or the catalogue of faults with example parameters."""
    formatter = click.HelpFormatter(width=shutil.get_terminal_size((120, 24)).columns)
    formatter.write_dl(_models() if what == "models" else _faults(), col_max=40)
    click.echo(formatter.getvalue(), nl=False)
