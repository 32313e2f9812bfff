"""The cache folder."""

import os
from pathlib import Path

from equivalence.errors import EquivalenceError


def cache_dir(name: str) -> Path:
    """The absolute path of the folder `name` in the cache, which is created if need be."""
    from platformdirs import user_cache_path

    root = os.environ.get("EQUIVALENCE_CACHE_DIR") or user_cache_path("equivalence")
    folder = Path(os.path.expanduser(root), name).absolute()  # noqa: PTH111 (Path's raises for an unknown user)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EquivalenceError(
            f"Cannot create {folder}: {error.strerror}. Set EQUIVALENCE_CACHE_DIR to a writable folder."
        ) from error
    return folder
