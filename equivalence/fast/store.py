"""Tables on disk, so that a later process need not build them again."""

import hashlib
import io
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from equivalence.cache import cache_dir
from equivalence.errors import EquivalenceError
from equivalence.fast.jit import Array
from equivalence.files import write_atomically

MAX_STORED_BYTES = 512 << 20


def stored(definition: bytes, build: Callable[[], list[Array]]) -> list[Array]:
    """What `build` returns, which must depend on `definition` alone.

    A file that fails its checksums is built again, and a full disk only costs time.
    """
    path = cache_dir("tables") / f"{hashlib.sha256(_sources_digest() + definition).hexdigest()}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), path.open("rb") as file:
        return list(np.load(file).values())
    arrays = build()
    np.savez(content := io.BytesIO(), *arrays)
    with suppress(OSError, EquivalenceError):
        write_atomically(path, content.getvalue())
        if content.tell() > MAX_STORED_BYTES >> 10:
            _remove_oldest(path.parent)
    return arrays


def _remove_oldest(folder: Path) -> None:
    total = 0
    for path in sorted(folder.glob("*.npz"), key=lambda path: -path.stat().st_mtime):
        total += path.stat().st_size
        if total > MAX_STORED_BYTES:
            path.unlink(missing_ok=True)


@cache
def _sources_digest() -> bytes:
    """Of all that a table is made by, so that no version of this package reads the tables of another."""
    digest = hashlib.sha256()
    for package in ("fast", "model", "patterns", "unicode"):
        for path in sorted((Path(__file__).parent.parent / package).rglob("*.*")):
            if path.parent.name != "__pycache__":
                digest.update(path.read_bytes())
    return digest.digest()
