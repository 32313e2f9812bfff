"""Tables on disk, so that a later process need not build them again."""

import marshal
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np

from equivalence.cache import Entry
from equivalence.fast.jit import Array
from equivalence.fast.memory import LINE_BYTES, table_of_zeros

# A smaller vocabulary is compiled about as fast as its tables would be read.
_STORED_FROM = 10_000


def stored(definition: bytes, build: Callable[[], list[Array]]) -> list[Array]:
    """The arrays that `build` returns, cached on disk. They must depend only on `definition` and on `build`'s
    module. The file is the length of a header, the header with each array's type and shape, and their bytes.
    """

    def serialized() -> bytes:
        arrays = build()
        header = marshal.dumps([(array.dtype.str, array.shape) for array in arrays])
        return b"".join([len(header).to_bytes(4), header, *(np.ascontiguousarray(a).data for a in arrays)])

    content = Entry("tables", ".arrays", definition, build.__module__, __name__).content(serialized)
    arrays, start = [], 4 + int.from_bytes(content[:4])
    for dtype, shape in marshal.loads(content[4:start]):
        arrays.append(np.ndarray(shape, dtype, content, start))
        start += arrays[-1].nbytes
    return _side_by_side(arrays)


def stored_if_large(algorithm: Any, build: Callable[[], list[Array]]) -> list[Array]:
    """The arrays that `build` makes from an algorithm's record, cached on disk if it has many entries."""
    if len(algorithm.vocabulary) < _STORED_FROM:
        return _side_by_side(build())
    # Version 2 is the last whose output depends on values alone.
    return stored(marshal.dumps(_plain(algorithm), 2), build)


def _side_by_side(arrays: list[Array]) -> list[Array]:
    """Copies of the arrays in one block, each starting on a cache line."""
    starts = np.cumsum([0, *(array.nbytes + -array.nbytes % LINE_BYTES for array in arrays)])
    block = table_of_zeros(int(starts[-1]), np.uint8)
    copies = [
        np.ndarray(a.shape, a.dtype, block, start) for a, start in zip(arrays, starts[:-1], strict=True)
    ]
    for copy, array in zip(copies, arrays, strict=True):
        copy[...] = array
    return copies


def _plain(value: Any) -> Any:
    """A record, or one of its fields, in the types that `marshal` takes."""
    if is_dataclass(value):
        return type(value).__name__, [_plain(getattr(value, field.name)) for field in fields(value)]
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple) and value and isinstance(value[0], Enum):
        return bytes(value)
    return value.value if isinstance(value, Enum) else value
