"""`equivalence bench`: times subjects on a corpus."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from equivalence.cli.options import field_option, model_options, timeout_option
from equivalence.cli.outputs import protect_from_reports
from equivalence.cli.reading import load_with_notes
from equivalence.files import refuse_foreign_files, same_file

# The files that this command writes, each with a pattern that is found near its start.
_SIGNATURES = {
    "bench.json": rb'(?s)\A\s*\{.*"format":.*"machine":',
    "bench.html": rb"Tokenizer speed</title>",
}


@click.command("bench")
@click.argument("model")
@click.option("--corpus", multiple=True, required=True, metavar="PATH", help="A file, a folder or a glob.")
@field_option
@click.option(
    "--against",
    multiple=True,
    metavar="SUBJECT",
    help="What to time; the first is the baseline.  [default: the engines that read MODEL, and fast]",
)
@click.option(
    "--rounds",
    type=click.IntRange(min=1),
    default=5,
    show_default=True,
    metavar="N",
    help="Runs of each subject.",
)
@click.option(
    "--threads",
    multiple=True,
    type=click.IntRange(0, 1024),
    metavar="N",
    help="Also time the batch call on N threads; 0 skips it.  [default: every core]",
)
@timeout_option
@click.option(
    "--report",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    default="reports/latest",
    show_default=True,
    help="Where bench.json and bench.html go.",
)
@model_options
def command(
    model: str,
    corpus: tuple[str, ...],
    field: str | None,
    against: tuple[str, ...],
    rounds: int,
    threads: tuple[int, ...],
    timeout: float | None,
    folder: Path,
    **load_options: Any,
) -> None:
    """Time tokenizers on a corpus, after verifying their ids for it.

    Exits with 1 if a subject gives wrong ids, and with 2 if one that you named, or every one, could not be
    timed.
    """
    from equivalence.commands.bench import bench
    from equivalence.inputs.corpus import corpus_files
    from equivalence.render.bench import HTML_NAME, JSON_NAME, print_benchmark, write_benchmark
    from equivalence.render.terminal import progress
    from equivalence.subjects import default_subjects, resolve

    protect_from_reports(folder, _SIGNATURES, [model, *corpus])
    refuse_foreign_files(folder, _SIGNATURES)
    loaded = load_with_notes(model, load_options)
    specs = dict.fromkeys(against or [*default_subjects([loaded]), "fast"])
    subjects = [resolve(spec, timeout=timeout, load_options=load_options) for spec in specs]
    # An earlier run's reports may lie in a folder of the corpus.
    reports = [folder / name for name in _SIGNATURES]
    files = [file for file in corpus_files(corpus, field) if not any(same_file(file, r) for r in reports)]
    counts = sorted(set(threads or [os.cpu_count() or 1]) - {0})
    with progress() as show:
        benchmark = bench(loaded, subjects, files, field=field, rounds=rounds, threads=counts, progress=show)
    print_benchmark(benchmark)
    write_benchmark(benchmark, folder)
    click.echo(f"Wrote {folder / JSON_NAME} and {folder / HTML_NAME}.", err=True)
    sys.exit(benchmark.exit_status(named=bool(against)))
