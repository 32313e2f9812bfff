"""`equivalence convert`: writes a model in another format."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from equivalence.cli.options import model_options
from equivalence.cli.outputs import OTHER_OUT, files_in, model_files, protect_data
from equivalence.cli.reading import load_with_notes
from equivalence.files import refuse_to_overwrite, same_file, write_atomically


@click.command("convert")
@click.argument("model")
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--lossy", is_flag=True, help="Write the nearest model that the format holds, and say what that loses."
)
@model_options
def command(model: str, out: Path, lossy: bool, **load_options: Any) -> None:
    """Write MODEL as OUT: a .json (tokenizer.json), .model (SentencePiece), .gguf, .tiktoken, .ttkb or .bpe
    file, tekken.json, vocab.txt, or vocab.json with merges.txt.

    Nothing is written unless the result gives the same ids for every text, or --lossy is given.
    """
    from equivalence.commands.convert import convert
    from equivalence.formats.registry import writer_for

    writer_for(out)  # Refuses an unknown format before any download.
    loaded = load_with_notes(model, load_options)
    files, options, notes = convert(loaded, out, lossy=lossy)
    is_folder = os.path.isdir(model)  # noqa: PTH112 (Path's raises for a name that is too long)
    # After a folder is converted into itself, OUT is its main file. A repeat then leaves that file alone.
    changed = {
        file: content
        for file, content in files.items()
        if not (is_folder and file.is_file() and file.read_bytes() == content)
    }
    refuse_to_overwrite(changed, model_files(loaded), OTHER_OUT)
    # Protect what the user did not name as OUT: the second file of a pair, and the files of a MODEL folder.
    beside = files_in([model]) if is_folder else []
    protect_data(out, (file for file in changed if file != out or any(same_file(file, f) for f in beside)))
    write_model(out, changed, options)
    for note in notes:
        click.echo(note.encode())


def write_model(out: Path, files: Mapping[Path, bytes], options: list[str]) -> None:
    """Writes a model's files, and prints any options that are needed to load it."""
    for file, content in files.items():
        write_atomically(file, content)
    click.echo(f"Wrote {click.format_filename(out)}.")
    if options:
        click.echo("The format has no place for the rest of the model. Load it with:")
        click.echo(("  " + " ".join(options)).encode())
