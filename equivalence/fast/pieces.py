"""Many texts and their pieces, in three arrays and with no Python object for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from equivalence.errors import EquivalenceError
from equivalence.fast.jit import Array
from equivalence.fast.memory import PADDING

# Places in a buffer are counted in 32 bits.
MAX_BYTES = 2**30


class PackedPieces(NamedTuple):
    """The pieces of many texts, as spans of one buffer."""

    data: Array
    # Piece `i` is `data[spans[2 * i] : spans[2 * i + 1]]`.
    spans: Array
    # The pieces of text `t` are those from `firsts[t]` up to `firsts[t + 1]`.
    firsts: Array


def pack(pieces: Sequence[bytes], counts: Sequence[int] | None = None) -> PackedPieces:
    """Packs pieces into one buffer. `counts` says how many pieces each text has; by default, one."""
    data = b"".join([*pieces, PADDING])
    if len(data) > MAX_BYTES:
        raise EquivalenceError(
            f"A text of {max(map(len, pieces)):,} bytes is too long: the limit is 1 GiB. Pass it in parts."
        )
    spans = np.repeat(starts_of(np.fromiter(map(len, pieces), np.int64, len(pieces))).astype(np.int32), 2)
    firsts = np.arange(len(pieces) + 1) if counts is None else starts_of(np.array(counts, np.int64))
    return PackedPieces(np.frombuffer(data, np.uint8), spans[1:-1], firsts)


def unpack(data: Array, spans: Array) -> list[bytes]:
    """The bytes of each span."""
    content, edges = data.tobytes(), spans.tolist()
    return [content[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def starts_of(lengths: Array) -> Array:
    """The offsets of items with these lengths, with the total last: `[2, 3]` gives `[0, 2, 5]`."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=starts[1:])
    return starts
