"""Tables on disk, so that a later process need not build them again."""

import io
from collections.abc import Callable

import numpy as np

from equivalence.cache import Entry
from equivalence.fast.jit import Array


def stored(definition: bytes, build: Callable[[], list[Array]]) -> list[Array]:
    """What `build` returns, which must depend on nothing but `definition` and the code of its module."""

    def serialized() -> bytes:
        np.savez(content := io.BytesIO(), *build())
        return content.getvalue()

    content = Entry("tables", ".npz", definition, build.__module__, __name__).content(serialized)
    return list(np.load(io.BytesIO(content)).values())
