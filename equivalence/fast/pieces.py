"""Many texts and their pieces, in flat arrays and with no Python object for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from equivalence.errors import EquivalenceError
from equivalence.fast.jit import Array
from equivalence.fast.memory import PADDING

# Places in a buffer are counted in 32 bits.
MAX_BYTES = 2**30
# A span with a negative stop is a marker, and starts at 0. END ends a text, and `TOKEN - i` stands for the model's
# added token number `i`.
END, TOKEN = -1, -2


class PackedPieces(NamedTuple):
    """The pieces of many texts, as spans of one buffer."""

    data: Array
    # Piece `i` is `data[spans[2 * i] : spans[2 * i + 1]]`.
    spans: Array
    # The pieces of text `t` are those from `firsts[t]` up to `firsts[t + 1]`.
    firsts: Array


class Stream(NamedTuple):
    """Pieces in the form that stages pass on. Each item is a span, and each text's items end with an END marker."""

    data: Array
    spans: Array


def pack(pieces: Sequence[bytes], counts: Sequence[int] | None = None) -> PackedPieces:
    """Packs pieces into one buffer. `counts` says how many pieces each text has; by default, one."""
    data = b"".join([*pieces, PADDING])
    if len(data) > MAX_BYTES:
        raise too_long(max(map(len, pieces)))
    spans = np.repeat(starts_of(np.fromiter(map(len, pieces), np.int64, len(pieces))).astype(np.int32), 2)
    firsts = np.arange(len(pieces) + 1) if counts is None else starts_of(np.array(counts, np.int64))
    return PackedPieces(np.frombuffer(data, np.uint8), spans[1:-1], firsts)


def too_long(size: int) -> EquivalenceError:
    """The error for a text of more than MAX_BYTES."""
    return EquivalenceError(f"A text of {size:,} bytes is too long: the limit is 1 GiB. Pass it in parts.")


def unpack(data: Array, spans: Array) -> list[bytes]:
    """The bytes of each span."""
    content, edges = data.tobytes(), spans.tolist()
    return [content[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def only(pieces: PackedPieces, chosen: Array) -> PackedPieces:
    """The pieces for which `chosen` is true."""
    spans = pieces.spans.reshape(-1, 2)[chosen].ravel()
    return PackedPieces(pieces.data, spans, starts_of(chosen)[pieces.firsts])


# A span is moved as one word, which numpy does several times as fast as a row of two numbers.
_END_WORD = np.array([0, END], np.int32).view(np.int64)[0]


def as_stream(pieces: PackedPieces) -> Stream:
    """The pieces with an END marker after each text."""
    ends = pieces.firsts[1:] + np.arange(len(pieces.firsts) - 1)
    words = np.full(len(pieces.spans) // 2 + len(ends), _END_WORD)
    is_piece = np.ones(len(words), np.bool_)
    is_piece[ends] = False
    words[is_piece] = pieces.spans.view(np.int64)
    return Stream(pieces.data, words.view(np.int32))


def as_pieces(stream: Stream) -> PackedPieces:
    """A copy of the stream's pieces without the END markers. The markers of added tokens stay."""
    words = stream.spans.view(np.int64)
    is_end = words == _END_WORD
    ends = np.flatnonzero(is_end)
    data = stream.data[: stream.spans.max(initial=0) + len(PADDING)].copy()
    return PackedPieces(data, words[~is_end].view(np.int32), np.append(0, ends - np.arange(len(ends))))


def starts_of(lengths: Array) -> Array:
    """The offsets of items with these lengths, with the total last: `[2, 3]` gives `[0, 2, 5]`."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=starts[1:])
    return starts
