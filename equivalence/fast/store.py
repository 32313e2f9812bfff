"""Tables on disk, so that a later process need not build them again."""

import io
from collections.abc import Callable

import numpy as np

from equivalence.cache import Entry
from equivalence.fast.jit import Array


def stored(definition: bytes, build: Callable[[], list[Array]]) -> list[Array]:
    """The arrays that `build` returns, cached on disk. They must depend only on `definition` and on `build`'s
    module.
    """

    def serialized() -> bytes:
        np.savez(content := io.BytesIO(), *build())
        return content.getvalue()

    content = Entry("tables", ".npz", definition, build.__module__, __name__).content(serialized)
    return list(np.load(io.BytesIO(content)).values())
