"""Runs a chain of stages as one compiled call, in memory that is prepared once and used again.

A stage's kernel takes the number of items in the stream that it reads, and returns the number in the stream that it
writes. It either *cuts*, writing new spans of the same data, or *rewrites*, writing new data too. It passes markers
on, and must cope with empty pieces. If its output does not fit it returns FULL, and the chain runs again in twice
the room.

In the first stream and after each rewrite, the items and the bytes together never exceed the workspace's capacity.
A cut adds at most one item for each byte, so it always fits.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from equivalence.errors import EquivalenceError
from equivalence.fast.jit import Array, Kernel, Step, checked, helper, kernel
from equivalence.fast.memory import SPARE, call, reserved
from equivalence.fast.pieces import END, MAX_BYTES, PackedPieces, Stream, as_pieces, as_stream, too_long
from equivalence.fast.python_objects import Interpreter, copy_bytes, interpreter, new_ids, number_of

FULL = -1
# The least capacity is large, because a text that outgrows a workspace gets a new one, with an empty cache. Only the
# part that is written takes memory.
_LEAST_CAPACITY = 1 << 21
_MOST_CAPACITY = MAX_BYTES * 3 // 2
# A larger workspace is freed after its call.
_KEPT_CAPACITY = 1 << 23
# A shorter text is encoded in less time than it takes to hand the GIL to another thread, and so keeps it.
_RELEASE_FROM_BYTES = 256


class Workspace:
    """The buffers of one call at a time, and the steps that are bound to them."""

    # What the last stage writes, if it makes ids: the ids, and where each text's ids start.
    ids: Array
    offsets: Array

    def __init__(self, stages: Sequence["Stage"], capacity: int) -> None:
        self.capacity = capacity
        self._data = [reserved(capacity + SPARE, np.uint8) for _ in range(2)]
        self._spans = [reserved(2 * capacity + SPARE, np.int32) for _ in range(2)]
        # The first stream, and the last one so far.
        self.given = self.stream = Stream(self._data[0], self._spans[0])
        self.steps: list[Step] = []
        for stage in stages:
            stage(self)
        self._addresses = np.array([step.addresses for step in self.steps], np.int64).ravel()
        self._runner = _run_steps.bind(self._addresses)
        # Takes the number of items that are in `given`.
        self.run_stream = self._runner.run

    @cached_property
    def encode(self) -> Callable[[bytes | list[bytes]], Any]:
        """Takes one text or a list. Returns their ids, or else the result of the step that failed."""
        ends = _Ends(self.given.data.ctypes.data, self.capacity, self.given.spans, self.ids.ctypes.data)
        self._encoder = _encode.bind(interpreter(), ends, *self._runner.addresses)
        return self._encoder.as_builtin()

    @property
    def free_spans(self) -> Array:
        """The buffer of spans that the last stream does not use."""
        return self._spans[1]

    def advance(self, *, rewrites: bool) -> tuple[Stream, Stream]:
        """The streams that the next stage reads and writes. Two sets of buffers take turns."""
        old = self.stream
        self._spans.reverse()
        if rewrites:
            self._data.reverse()
        self.stream = Stream(self._data[0], self._spans[0])
        return old, self.stream


# Adds its steps to a workspace.
Stage = Callable[[Workspace], None]


def stage(
    work: Kernel[...], tables: Any, *, rewrites: bool = False, scratch: Callable[[int], Any] | None = None
) -> Stage:
    """The stage that runs `work(count, tables, old, new)`.

    `scratch` makes a further argument for each workspace, from its capacity.
    """

    def add(workspace: Workspace) -> None:
        extra = (scratch(workspace.capacity),) if scratch else ()
        workspace.steps.append(work.bind(tables, *workspace.advance(rewrites=rewrites), *extra))

    return add


class Pipeline:
    """A chain of stages. Calls that run at the same time each get a workspace of their own."""

    def __init__(self, stages: Sequence[Stage], *, growth: int = 1) -> None:
        """`growth` is how many times its size a text is expected to need."""
        self._stages, self._growth = stages, growth
        # A caller may take one of these for a call, and put it back unless the call fails.
        self.idle: list[Workspace] = []

    def ids_of_texts(self, texts: list[bytes]) -> tuple[Array, Array]:
        """The ids of all the texts end to end, and where each text's ids start."""
        if (size := sum(map(len, texts))) > MAX_BYTES:
            raise too_long(max(map(len, texts)))
        workspace, ids = self._run(
            self._growth * size + 2 * len(texts), lambda workspace: workspace.encode(texts)
        )
        offsets = workspace.offsets[: len(texts) + 1].copy()
        self._release(workspace)
        return ids, offsets

    def ids(self, pieces: PackedPieces) -> tuple[Array, Array]:
        """The same for texts that are already in pieces."""
        workspace, count = self._run_pieces(pieces)
        result = workspace.ids[:count].copy(), workspace.offsets[: len(pieces.firsts)].copy()
        self._release(workspace)
        return result

    def pieces(self, pieces: PackedPieces) -> PackedPieces:
        """The pieces that the last stage writes."""
        workspace, count = self._run_pieces(pieces)
        result = as_pieces(Stream(workspace.stream.data, workspace.stream.spans[: 2 * count]))
        self._release(workspace)
        return result

    def _run_pieces(self, pieces: PackedPieces) -> tuple[Workspace, int]:
        data, spans = as_stream(pieces)

        def attempt(workspace: Workspace) -> int:
            if len(data) + len(spans) // 2 > workspace.capacity:
                return FULL
            workspace.given.data[: len(data)], workspace.given.spans[: len(spans)] = data, spans
            return workspace.run_stream(len(spans) // 2)

        return self._run(self._growth * len(data) + len(spans) // 2, attempt)

    def _run(self, needed: int, attempt: Callable[[Workspace], Any]) -> tuple[Workspace, Any]:
        """Makes the attempt in ever larger workspaces. Returns the one in which it succeeds, and its result."""
        while True:
            workspace = self._acquire(min(needed, _MOST_CAPACITY))
            result = attempt(workspace)
            if not isinstance(result, int) or checked(result) != FULL:
                return workspace, result
            if workspace.capacity == _MOST_CAPACITY:
                raise EquivalenceError("The text is too long once it is normalized. Pass it in parts.")
            needed = 2 * workspace.capacity

    def _acquire(self, needed: int) -> Workspace:
        try:
            if (workspace := self.idle.pop()).capacity >= needed:
                return workspace
        except IndexError:
            pass
        rounded = max(1 << needed.bit_length(), _LEAST_CAPACITY)
        return Workspace(self._stages, rounded if rounded <= _KEPT_CAPACITY else needed)

    def _release(self, workspace: Workspace) -> None:
        if workspace.capacity <= _KEPT_CAPACITY:
            self.idle.append(workspace)


class _Ends(NamedTuple):
    """Where texts go in, and where their ids come out."""

    text_address: int
    capacity: int
    spans: Array
    ids_address: int


@kernel
def _encode(texts: int, python: Interpreter, ends: _Ends, runner: int, bound: int) -> int:
    """Runs the steps on a bytes object or a list of them. Returns a new array of ids, or a new int if a step fails."""
    items, size, spans = 2 * number_of(python, texts), 0, ends.spans
    for at in range(0, 2 * items, 4):
        room = ends.capacity - items - size
        length = copy_bytes(python, texts, at >> 2, ends.text_address + size, room)
        if length > room:
            return call(python.new_int, FULL)
        spans[at], spans[at + 1], spans[at + 2], spans[at + 3], size = (
            size,
            size + length,
            0,
            END,
            size + length,
        )
    thread = call(python.release_gil) if size >= _RELEASE_FROM_BYTES else 0
    count = call(runner, bound, items)
    if thread:
        call(python.take_gil, thread)
    return new_ids(python, ends.ids_address, count) if count >= 0 else call(python.new_int, count)


@kernel
def _run_steps(count: int, addresses: Array) -> int:
    """Runs steps in turn, each on the result of the one before, until one fails."""
    step = 0
    while step < len(addresses) and count >= 0:
        count, step = call(addresses[step], addresses[step + 1], count), step + 2
    return count


@helper
def span_of(stream: Stream, item: int) -> tuple[int, int]:
    """The start and stop of an item."""
    return stream.spans[2 * item], stream.spans[2 * item + 1]


@helper
def put_span(stream: Stream, item: int, start: int, stop: int) -> int:
    """Writes an item, and returns the number of the next."""
    stream.spans[2 * item], stream.spans[2 * item + 1] = start, stop
    return item + 1


@helper
def room_in(stream: Stream, count: int) -> int:
    """How many bytes a stream of `count` items may hold."""
    return len(stream.data) - SPARE - count
