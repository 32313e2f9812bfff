"""The disk cache, for results that take long to compute and can always be computed again.

An entry's name is the hash of its key and of the code that builds it. A file beside it holds its checksum.
An entry that does not match its checksum, for whatever reason, counts as missing and is built again.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from equivalence.code_digest import code_digest
from equivalence.errors import EquivalenceError
from equivalence.files import write_atomically

# The size to which each folder of entries is cut back.
FOLDER_BYTES = 1 << 30
# A file used more recently may be about to be opened by a subject of another run.
_IN_USE_SECONDS = 6 * 3600
_NAME_DIGITS = 40
_ADVICE = "Set EQUIVALENCE_CACHE_DIR to a writable folder with free space."
_trimmed: set[Path] = set()


def cache_dir(name: str) -> Path:
    """Returns the absolute path of the folder `name` in the cache, creating it if need be."""
    from platformdirs import user_cache_path

    root = os.environ.get("EQUIVALENCE_CACHE_DIR") or user_cache_path("equivalence")
    folder = Path(os.path.expanduser(root), name).absolute()  # noqa: PTH111 (Path's raises for an unknown user)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EquivalenceError(f"Cannot create {folder}: {error.strerror}. {_ADVICE}") from error
    return folder


class Entry:
    """One file in a folder of the cache.

    Its content must depend only on `key` and on the code of `modules`, including what they import.
    """

    def __init__(self, folder: str, suffix: str, key: bytes, *modules: str) -> None:
        code = " ".join([suffix, *map(code_digest, modules), ""])
        name = hashlib.sha256(code.encode() + key).hexdigest()[:_NAME_DIGITS]
        self._path = cache_dir(folder) / f"{name}{suffix}"
        self._checksum_path = self._path.with_suffix(".sha256")

    def content(self, build: Callable[[], bytes]) -> bytes:
        """Returns the stored content, or else calls `build` and stores the result if the disk allows."""
        return self._obtain(build, self.keep)

    def file(self, build: Callable[[], bytes]) -> Path:
        """Returns the path of a file with the content, calling `build` if need be.

        Raises EquivalenceError if the file cannot be written.
        """
        self._obtain(build, self._write)
        return self._path

    def exists(self) -> bool:
        """Whether the entry has been written. It may still be damaged."""
        return os.access(self._checksum_path, os.R_OK)

    def read(self) -> bytes | None:
        """Returns the stored content, or None if it is missing or damaged."""
        with suppress(OSError):
            if self._path.is_file() and self._checksum_path.is_file():
                content = self._path.read_bytes()
                if self._checksum_path.read_bytes() == self._checksum(content):
                    with suppress(OSError):
                        os.utime(self._path)
                        os.utime(self._checksum_path)
                    return content
        return None

    def keep(self, content: bytes) -> None:
        """Stores the content if the disk allows."""
        with suppress(EquivalenceError):
            self._write(content)

    def _obtain(self, build: Callable[[], bytes], store: Callable[[bytes], None]) -> bytes:
        if (content := self.read()) is not None:
            return content
        from filelock import FileLock

        with ExitStack() as stack:
            # The lock only saves work: one process builds, and the others wait and read what it wrote.
            with suppress(OSError, EquivalenceError):
                stack.enter_context(FileLock(cache_dir("locks") / (self._path.name[:2] + self._path.suffix)))
            if (content := self.read()) is None:
                store(content := build())
        return content

    def _checksum(self, content: bytes) -> bytes:
        """Returns the line for the checksum file.

        It includes the entry's name, so another entry's files cannot match.
        """
        return f"{hashlib.sha256(content).hexdigest()}  {self._path.name}\n".encode()

    def _write(self, content: bytes) -> None:
        _trim(self._path.parent)
        for path, data in ((self._path, content), (self._checksum_path, self._checksum(content))):
            if path.is_symlink() or not path.is_file():
                remove(path)
            try:
                write_atomically(path, data)
            except EquivalenceError as error:
                raise EquivalenceError(f"{error} {_ADVICE}") from error


def remove(path: Path) -> None:
    """Removes a file, a link or a folder, and ignores any failure."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def entries_in(folder: Path) -> list[Path]:
    """Returns the files that are named like cache entries. The folder may also hold the user's own files."""
    return list(folder.glob("[0-9a-f]" * _NAME_DIGITS + ".*"))


def _trim(folder: Path) -> None:
    """Removes the least recently used entries until the folder is within its size. Runs once per process and folder."""
    if folder in _trimmed:
        return
    _trimmed.add(folder)
    with suppress(OSError):  # Another run is removing files too.
        files = sorted(
            ((path.stat(), path) for path in entries_in(folder)), key=lambda file: file[0].st_mtime
        )
        excess = sum(status.st_size for status, _ in files) - FOLDER_BYTES
        for status, path in files:
            if excess <= 0 or status.st_mtime > time.time() - _IN_USE_SECONDS:
                break
            remove(path)
            excess -= status.st_size
