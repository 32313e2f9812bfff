"""What an algorithm's kernels work on: stretches of text, each of which they turn into ids on its own."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from equivalence.errors import EquivalenceError
from equivalence.fast.jit import Array, Step, checked, helper
from equivalence.fast.memory import SPARE, reserved
from equivalence.fast.pieces import PackedPieces, starts_of


class Parts(NamedTuple):
    """Stretches of `data`, and the room for their ids."""

    data: Array
    # Three numbers for each part: its start, its stop, and its place in `pool`. The places ascend.
    rows: Array
    # At a part's place, the number of its ids and then the ids. It has room for the most that its bytes can become.
    pool: Array


class CompiledAlgorithm(NamedTuple):
    """An algorithm as kernels. Each takes the number of parts, and returns it."""

    # Binds the kernels to some parts, of which none has more bytes than the given number.
    steps: Callable[[Parts, int], list[Step]]
    # The most ids that one byte can become.
    ids_per_byte: int = 1


def empty_pool(size: int) -> Array:
    """A pool of this many numbers. Raises EquivalenceError if 32 bits cannot count them."""
    if size >= 2**31 - 2**16:
        raise EquivalenceError(
            "The text could make more than 2^31 symbols under this model. Pass it in parts."
        )
    return reserved(size + SPARE, np.int32)


def encode_each(algorithm: CompiledAlgorithm, pieces: PackedPieces) -> tuple[Array, Array]:
    """Runs an algorithm on each piece. Returns the pool, and each piece's place in it."""
    spans = pieces.spans.reshape(-1, 2)
    sizes = (spans[:, 1] - spans[:, 0]).astype(np.int64)
    places = starts_of(sizes * algorithm.ids_per_byte + 1)
    rows = np.column_stack([spans, places[:-1].astype(np.int32)])
    parts = Parts(pieces.data, rows.ravel(), empty_pool(places[-1]))
    for step in algorithm.steps(parts, int(sizes.max(initial=0))):
        checked(step.run(len(spans)))
    return parts.pool, places[:-1]


@helper
def row_of(rows: Array, index: int) -> tuple[int, int, int]:
    """One row of a table with three numbers in each."""
    return rows[3 * index], rows[3 * index + 1], rows[3 * index + 2]


@helper
def put_row(rows: Array, index: int, first: int, second: int, third: int) -> int:
    """Writes a row of three numbers, and returns the index of the next."""
    rows[3 * index], rows[3 * index + 1], rows[3 * index + 2] = first, second, third
    return index + 1
