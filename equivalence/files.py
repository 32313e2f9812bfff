"""Where shipped data and caches live, and how a file is replaced safely."""

import os
import uuid
from pathlib import Path

from equivalence.errors import EquivalenceError

_PACKAGE = Path(__file__).parent

# A wheel holds fixtures/, corpora/ and reports/ under data/; a checkout holds them beside the package.
SHIPPED = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent


def cache_dir(name: str) -> Path:
    """A folder, created if need be, for things that can be built again."""
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("EQUIVALENCE_CACHE_DIR") or user_cache_path("equivalence")) / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EquivalenceError(
            f"Cannot create {folder}: {error.strerror}. Set EQUIVALENCE_CACHE_DIR to a writable folder."
        ) from error
    return folder


def write_atomically(path: Path, content: bytes) -> None:
    """Readers, and a run that is interrupted, see the old file or the new one and never a part."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise EquivalenceError(f"Cannot write {path}: {error.strerror}.") from error
