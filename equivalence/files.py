"""Locates the shipped data, and writes files without losing anything."""

import hashlib
import os
import re
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

from equivalence.errors import EquivalenceError

File = str | os.PathLike[str]

_PACKAGE = Path(__file__).parent

# A wheel holds fixtures/, corpora/ and reports/ under data/; a checkout holds them beside the package.
SHIPPED = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent


def write_atomically(path: Path, content: bytes) -> None:
    """Writes a file so that a reader, even after an interrupted run, sees either the old or the new one in full.

    A symbolic link stays, and its target is replaced. A replaced file keeps its permissions.
    """
    with writing(path):
        if path.exists() and not path.is_file():
            path.write_bytes(content)  # A device or a pipe must not be replaced.
            return
        target = real_path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{uuid.uuid4().hex}.part")
        try:
            with draft.open("wb") as file:
                _copy_permissions(target, draft)
                file.write(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    try:
        status = old.stat()
    except FileNotFoundError:
        return
    if sys.platform != "win32":
        for owner in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):  # Only root may give a file away.
                os.chown(new, *owner)
    if status.st_mode != new.stat().st_mode:
        new.chmod(status.st_mode)


@contextmanager
def writing(what: object) -> Iterator[None]:
    """Turns a failure to write, such as a full disk, into an EquivalenceError that names `what`."""
    try:
        yield
    except OSError as error:
        raise EquivalenceError(f"Cannot write {what}: {error.strerror or error}.") from error


def real_path(path: File) -> Path:
    """Returns the absolute path with every link followed. Unlike `Path.resolve`, it never raises for a loop."""
    return Path(os.path.realpath(path))


def same_file(one: File, other: File) -> bool:
    """Whether two paths name the same file, through any spelling or link. The file need not exist yet."""
    try:
        return real_path(one).samefile(real_path(other))
    except OSError:
        return real_path(one) == real_path(other)


def refuse_to_overwrite(outputs: Iterable[File], inputs: Iterable[File], advice: str) -> None:
    """Raises EquivalenceError if one of the outputs is one of the inputs."""
    for output, source in product(outputs, inputs):
        if same_file(output, source):
            alias = "" if Path(output) == Path(source) else f" (as {source})"
            raise EquivalenceError(
                f"This would overwrite {output}, which the command also uses{alias}. {advice}"
            )


def refuse_foreign_files(folder: Path, signatures: Mapping[str, bytes]) -> None:
    """Raises EquivalenceError if writing reports to `folder` would replace a file that equivalence did not write.

    `signatures` gives, for each report's name, a pattern that is found near the start of such a report.
    """
    for name, signature in signatures.items():
        with writing(path := folder / name):
            if path.is_file():
                with path.open("rb") as file:
                    start = file.read(1 << 16)
                if start and not re.search(signature, start):
                    raise EquivalenceError(
                        f"{path} is not a report that equivalence wrote, and it would be overwritten. "
                        "Move it, or give another folder for the reports."
                    )


def file_sha256(path: Path) -> str:
    """Returns the hex SHA-256 of a file. Raises EquivalenceError if it cannot be read."""
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise EquivalenceError(f"Cannot read {path}: {error.strerror}.") from error
