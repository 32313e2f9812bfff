"""`equivalence export`: writes test vectors."""

from pathlib import Path
from typing import Any

import click

from equivalence.cli.options import model_options
from equivalence.cli.outputs import OTHER_OUT, files_in, model_files
from equivalence.cli.reading import load_with_notes
from equivalence.files import refuse_to_overwrite


@click.command("export")
@click.argument("model")
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--phase", "phases", multiple=True, metavar="NAME", help="Export only this phase; repeatable.")
@click.option(
    "--fixtures", multiple=True, type=click.Path(path_type=Path), help="Also export your own cases."
)
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    default=2000,
    show_default=True,
    metavar="N",
    help="The most cases from each generated phase; 0 for all.",
)
@click.option("--seed", type=int, default=0, show_default=True, help="Chooses the texts and the sample.")
@click.option(
    "--surrogates", is_flag=True, help="Keep texts with lone surrogates, which some parsers refuse."
)
@model_options
def command(
    model: str,
    out: Path,
    phases: tuple[str, ...],
    fixtures: tuple[Path, ...],
    limit: int,
    seed: int,
    surrogates: bool,
    **load_options: Any,
) -> None:
    """Write test vectors for a project without Python.

    OUT is JSON Lines, compressed if its name ends in .gz: a header, then a text with its pieces and ids
    on each line.
    """
    from equivalence.commands.export import export_vectors
    from equivalence.render.text import printable
    from equivalence.run.options import Options

    if out.suffix.lower() not in (".jsonl", ".gz"):
        raise click.BadParameter("the name must end in .jsonl or .jsonl.gz.", param_hint="OUT")
    options = Options(phases=phases or None, seed=seed, fixtures=fixtures)
    loaded = load_with_notes(model, load_options)
    # The vectors may lie in a folder of models or fixtures, of which only these kinds of file are read.
    read = [file for file in files_in([model, *fixtures]) if file.suffix.lower() in (".json", ".toml")]
    refuse_to_overwrite([out], [*model_files(loaded), *fixtures, *read], OTHER_OUT)
    exported = export_vectors(loaded, out, options, limit=limit, surrogates=surrogates)
    for phase, (written, had) in exported.phases.items():
        click.echo(f"{phase:<12}{written:>9,} of {had:,}")
    total = sum(written for written, _ in exported.phases.values())
    click.echo(f"Wrote {total:,} cases to {printable(str(out), ascii_only=True)} ({exported.size:,} bytes).")
