"""Turns pieces into ids, running the model's algorithm on as little text as possible.

1. Look each piece up. Most are one token.
2. Cut the others into parts, where no token can cross. Each part, and each marker, leaves a *hole* among the ids.
3. Find the parts whose ids are in the cache.
4. Run the algorithm on the rest, which puts their ids in the cache.
5. Copy the ids out, and fill the holes.

The cache is a `memo` of places in the pool of ids. It belongs to a workspace, so no two threads use it at once, and it
lasts from call to call.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper, kernel
from equivalence.fast.memo import MOST_NUMBERS, Memo, empty_memo, forget_if_full, recall, remember
from equivalence.fast.memory import BLOCK, SPARE, WINDOW, copy, lesser, lowest_bit, reserved
from equivalence.fast.pairs import Pairs
from equivalence.fast.parts import CompiledAlgorithm, Parts, empty_pool, encode_each, put_row
from equivalence.fast.pieces import END, TOKEN, PackedPieces, Stream, only
from equivalence.fast.pipeline import FULL, Pipeline, Stage, Workspace, put_span, span_of
from equivalence.fast.seams import NO_SEAMS, Seams, is_worth_cutting, may_cross, places_to_test
from equivalence.fast.strings import (
    NOT_FOUND,
    PROBED,
    Probe,
    Strings,
    empty_probe,
    find,
    prefetch_unfound,
    probe,
    strings_of,
    unfound_item,
)

NO_ID = -1


class MergeTables(NamedTuple):
    """Everything that the merging stage needs to know of a vocabulary."""

    algorithm: CompiledAlgorithm
    # The pieces that are one token.
    tokens: Strings
    seams: Seams = NO_SEAMS
    # An id that is given once where one part ends with it and the next part of that piece starts with it.
    fused_id: int = NO_ID
    # For `Bpe`, the rank of each pair of ids.
    ranks: Pairs | None = None


class _Work(NamedTuple):
    # For each item, its id if it is one token.
    ids: Array
    # For each hole: its part or marker, its item, and the part's place in the pool. An empty piece is an empty part.
    holes: Stream
    items: Array
    places: Array
    # One number: how many holes this call has.
    total: Array
    probing: Probe
    cache: Memo


class _Output(NamedTuple):
    ids: Array
    offsets: Array
    # The ids of the added tokens, and those that go before and after each text.
    added_ids: Array
    prefix: Array
    suffix: Array
    fused_id: int


def single_tokens(algorithm: CompiledAlgorithm, candidates: PackedPieces) -> Strings:
    """The table of those candidates that the algorithm turns into one token, each with the id that it gets."""
    pool, places = encode_each(algorithm, candidates)
    single = pool[places] == 1
    return strings_of(only(candidates, single), pool[places[single] + 1])


def merging_stage(
    tables: MergeTables, added_ids: Sequence[int] = (), prefix: Sequence[int] = (), suffix: Sequence[int] = ()
) -> Stage:
    """The last stage of a pipeline, which writes the workspace's `ids` and `offsets`."""
    added, before, after = (np.array(ids, np.uint32) for ids in (added_ids, prefix, suffix))
    ids_per_byte = tables.algorithm.ids_per_byte

    def add(workspace: Workspace) -> None:
        capacity, stream = workspace.capacity, workspace.stream
        spans, items, places, rows = (reserved(width * capacity + 2, np.int32) for width in (2, 1, 1, 3))
        holes = Stream(stream.data, spans)
        work = _Work(
            workspace.free_spans, holes, items, places, np.zeros(1, np.int64), empty_probe(), empty_memo()
        )
        parts = Parts(stream.data, rows, empty_pool(MOST_NUMBERS + capacity * ids_per_byte))
        # The spans are no longer needed when the ids are written, and memory that is in use is quicker to write.
        most_ids = capacity * ids_per_byte + SPARE
        fits = most_ids <= len(stream.spans)
        workspace.ids = stream.spans.view(np.uint32) if fits else reserved(most_ids, np.uint32)
        workspace.offsets = reserved(capacity + 1, np.int64)
        output = _Output(workspace.ids, workspace.offsets, added, before, after, tables.fused_id)
        workspace.steps += [
            _look_up.bind(tables.tokens, tables.seams, stream, work),
            _recall.bind(ids_per_byte, parts, work),
            *tables.algorithm.steps(parts, capacity),
            _gather.bind(parts.pool, work, output),
        ]

    return add


def merge_pieces(tables: MergeTables, pieces: PackedPieces) -> tuple[Array, Array]:
    """The ids of all texts end to end, and where each text's ids start."""
    return Pipeline([merging_stage(tables)]).ids(pieces)


@kernel
def _look_up(count: int, tokens: Strings, seams: Seams, stream: Stream, work: _Work) -> int:
    """Passes 1 and 2: writes the id of each piece that is one token, and the holes. Returns the number of holes."""
    holes = 0
    for first in range(0, count, PROBED):
        unfound = probe(tokens, stream, first, lesser(first + PROBED, count), work.ids, work.probing)
        prefetch_unfound(tokens, work.cache.table, stream, unfound, work.probing)
        for index in range(unfound):
            item, key = unfound_item(stream, index, work.probing)
            start, stop = key.start, key.start + key.length
            if start < stop:
                work.ids[item] = token_id = find(tokens, stream.data, key)
                if token_id != NOT_FOUND:
                    continue
                if is_worth_cutting(seams, stream.data, start, stop):
                    holes, start = _cut(seams, work, holes, item, start, stop)
            work.items[holes], holes = item, put_span(work.holes, holes, start, stop)
    return holes


@helper
def _cut(seams: Seams, work: _Work, holes: int, item: int, start: int, stop: int) -> tuple[int, int]:
    """Writes a hole for each part of a piece but the last. Returns the number of holes, and the last part's start."""
    data, window = work.holes.data, start + 1
    while window < stop:
        places = places_to_test(data, window, stop)
        while places:
            at, places = window + lowest_bit(places), places & places - 1
            # The hole is always written, and kept only if the count moves past it. A branch would be mispredicted.
            work.items[holes], cuts = item, not may_cross(seams, data, at)
            put_span(work.holes, holes, start, at)
            holes, start = holes + cuts, start + cuts * (at - start)
        window += WINDOW
    return holes, start


@kernel
def _recall(count: int, ids_per_byte: int, parts: Parts, work: _Work) -> int:
    """Pass 3: gives each part its place in the pool, and lists the new parts. Returns how many are new."""
    cache, new, work.total[0] = work.cache, 0, count
    forget_if_full(cache)
    for first in range(0, count, PROBED):
        unfound = probe(
            cache.table, work.holes, first, lesser(first + PROBED, count), work.places, work.probing
        )
        prefetch_unfound(cache.table, cache.table, work.holes, unfound, work.probing)
        for index in range(unfound):
            hole, key = unfound_item(work.holes, index, work.probing)
            if key.length <= 0:
                continue
            place = recall(cache, parts.data, key)
            if place == NOT_FOUND:
                numbers = key.length * ids_per_byte + 1
                place = remember(cache, parts.data, key, numbers)
                if place + numbers > len(parts.pool) - SPARE:
                    return FULL
                new = put_row(parts.rows, new, key.start, key.start + key.length, place)
            work.places[hole] = place
    return new


@kernel
def _gather(_: int, pool: Array, work: _Work, out: _Output) -> int:
    """Pass 5: writes the ids in order, and where each text's ids start. Returns the number of ids."""
    room = len(out.ids) - BLOCK - len(out.prefix) - len(out.suffix) - 1
    if room < len(out.prefix):
        return FULL
    # The items before `done` are written.
    size, done, texts = _append(out.ids, 0, out.prefix), 0, 0
    out.offsets[0] = 0
    for hole in range(work.total[0]):
        (start, stop), item, place = span_of(work.holes, hole), work.items[hole], work.places[hole]
        length = pool[place] if start < stop else 0
        if size + item - done + length > room:
            return FULL
        continues, place = item < done, place + 1
        size, done = copy(out.ids, size, work.ids, lesser(done, item), item), item + 1
        if start < stop:
            if out.fused_id != NO_ID and continues and out.ids[size - 1] == pool[place] == out.fused_id:
                size -= 1
            size = copy(out.ids, size, pool, place, place + length)
        elif stop == END:
            size, texts = _append(out.ids, size, out.suffix), texts + 1
            out.offsets[texts] = size
            size = _append(out.ids, size, out.prefix)
        elif stop <= TOKEN:
            out.ids[size], size = out.added_ids[TOKEN - stop], size + 1
    return int(out.offsets[texts])


@helper
def _append(ids: Array, size: int, more: Array) -> int:
    for index in range(len(more)):
        ids[size + index] = more[index]
    return size + len(more)
