"""Writes a model in the format that the file's name stands for."""

import os
from collections.abc import Mapping
from pathlib import Path

from equivalence.errors import InexpressibleError
from equivalence.files import write_atomically
from equivalence.formats.registry import writer_for
from equivalence.formats.supplements import options_for
from equivalence.model import Model


def save(model: Model, path: str | os.PathLike[str]) -> list[str]:
    """Writes the model. Returns the options that the file needs when it is loaded, such as `--pattern`.

    Raises InexpressibleError, and writes nothing, unless the file with those options is the same tokenizer.
    """
    files, options = serialize(model, Path(path))
    for file, content in files.items():
        write_atomically(file, content)
    return options


def serialize(model: Model, path: Path) -> tuple[Mapping[Path, bytes], list[str]]:
    """The content of each file that `save` writes, and the options that it returns."""
    write = writer_for(path)
    try:
        if model.split_only:
            raise InexpressibleError("it is only a pattern, with no vocabulary")
        files, supplement = write(model, path)
    except InexpressibleError as error:
        raise cannot_write(model, path, error) from None
    return files, options_for(supplement)


def cannot_write(model: Model, path: Path, cause: InexpressibleError) -> InexpressibleError:
    """The error for the user, made from a writer's."""
    return InexpressibleError(f"Cannot write {model.name} as {path.name}: {str(cause).removesuffix('.')}.")
