"""Where shipped data lives, and how a file is replaced safely."""

import hashlib
import uuid
from pathlib import Path

from equivalence.errors import EquivalenceError

_PACKAGE = Path(__file__).parent

# A wheel holds fixtures/, corpora/ and reports/ under data/; a checkout holds them beside the package.
SHIPPED = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent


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


def file_sha256(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise EquivalenceError(f"Cannot read {path}: {error.strerror}.") from error
