"""Downloads an encoding's rank file. It shares tiktoken's cache folder, and does not need tiktoken."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from equivalence.errors import EquivalenceError
from equivalence.files import write_atomically

_TIMEOUT_SECONDS = 60


def fetch(url: str, sha256: str) -> bytes:
    """The content at `url`. Raises OSError if the download fails, and ValueError if it has another hash."""
    path = _cached_path(url)
    with suppress(OSError):
        if path and hashlib.sha256(content := path.read_bytes()).hexdigest() == sha256:
            return content
    import requests

    response = requests.get(url, timeout=_TIMEOUT_SECONDS)
    response.raise_for_status()
    if hashlib.sha256(response.content).hexdigest() != sha256:
        raise ValueError(f"the file at {url} does not have the SHA-256 {sha256}")
    if path:
        with suppress(EquivalenceError):
            write_atomically(path, response.content)
    return response.content


def _cached_path(url: str) -> Path | None:
    """Where tiktoken keeps this file. None if an empty variable has switched its cache off."""
    default = os.environ.get("DATA_GYM_CACHE_DIR", str(Path(tempfile.gettempdir(), "data-gym-cache")))
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", default)
    return Path(folder, hashlib.sha1(url.encode()).hexdigest()) if folder else None
