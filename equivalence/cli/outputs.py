"""Checks that a command will not write over its inputs. They run before any work is done."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from equivalence.errors import EquivalenceError
from equivalence.files import File, real_path, refuse_to_overwrite, same_file
from equivalence.model import Model

OTHER_OUT = "Give another OUT."
OTHER_FOLDER = "Copy it elsewhere, or give another --report."


def protect_from_reports(folder: Path, names: Iterable[str], inputs: Sequence[File]) -> None:
    """Raises EquivalenceError if writing the reports `names` to `folder` would overwrite an input.

    That is an input that is one of those files, or a folder or glob that holds nothing else. A folder that
    holds other text too is a corpus with an earlier run's reports in it, and those may be replaced.
    """
    from equivalence.inputs.corpus import corpus_files

    reports = [folder / name for name in names]
    for path in (Path(spec).expanduser() if str(spec).startswith("~/") else Path(spec) for spec in inputs):
        files = [path]
        if real_path(path).is_relative_to(real_path(folder)):
            with suppress(EquivalenceError):  # It matches nothing, which the command itself will say.
                files = corpus_files([path])
        if all(any(same_file(file, report) for report in reports) for file in files):
            refuse_to_overwrite(reports, files, OTHER_FOLDER)


def model_files(model: Model) -> list[Path]:
    """Returns the files that hold a model's vocabulary and merges."""
    from equivalence.formats.vocab_merges import paths_of

    path = model.origin.path
    if path is None:
        return []
    return list(paths_of(path) or [path]) if model.origin.format == "vocab.json" else [path]


def files_in(paths: Iterable[File]) -> list[Path]:
    """Returns these paths, and the files directly in those that are folders."""
    files = [*map(Path, paths)]
    for path in [*files]:
        with suppress(OSError):
            files += path.iterdir()
    return files


def protect_data(out: Path, files: Iterable[Path]) -> None:
    """Raises EquivalenceError if saving a model as `out` would overwrite something that is not a model.

    `files` are the files that would be written. Missing and empty ones are safe, and so are all if `out`
    loads as a model.
    """
    from equivalence.formats import inspect

    for file in files:
        if file.is_file() and file.stat().st_size:
            try:
                inspect(out, pattern="gpt2")
            except EquivalenceError:
                raise EquivalenceError(
                    f"This would overwrite {file}, which does not load as a model. OUT is the model to write: "
                    "give another, or remove that file first."
                ) from None
