"""Turns pieces into ids, running the model's algorithm on as little text as possible.

1. Look each piece up. Most are one token.
2. Cut the others into parts, where no token can cross. Each part, and each marker, leaves a *hole* among the ids.
3. Find the parts whose ids are in the cache.
4. Run the algorithm on the rest, which puts their ids in the cache.
5. Copy the ids out, and fill the holes.

The cache belongs to a workspace, so no two threads use it at once, and it lasts from call to call. It compares
keys in full. A new part replaces what is in its slot, and the cache is emptied when it holds enough text.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper, kernel
from equivalence.fast.memory import BLOCK, SPARE, copy, lesser, prefetch, reserved
from equivalence.fast.pairs import Pairs
from equivalence.fast.parts import CompiledAlgorithm, Parts, empty_pool, encode_each, put_row, row_of
from equivalence.fast.pieces import END, TOKEN, PackedPieces, Stream, only
from equivalence.fast.pipeline import FULL, Pipeline, Stage, Workspace, span_of
from equivalence.fast.seams import NO_SEAMS, CrossingFilter, may_have_parts, part_end
from equivalence.fast.strings import (
    PLACE,
    VALUE,
    Strings,
    empty_slots,
    find,
    holds,
    home,
    key_of,
    misses,
    put,
    short_key,
    tally,
)

_ITEMS_AT_ONCE, _AHEAD = 256, 16
# 2 MiB of slots, and the numbers in the pool beyond which the cache is emptied.
_CACHE_BITS = 16
_CACHED_NUMBERS = 3 << 18
NO_ID = -1
# The places in `_Work.counts`: the holes of this call, and the bytes of the cache's keys.
_HOLES, _KEY_BYTES = range(2)


class MergeTables(NamedTuple):
    """Everything that the merging stage needs to know of a vocabulary."""

    algorithm: CompiledAlgorithm
    # The pieces that are one token.
    tokens: Strings
    seams: CrossingFilter = NO_SEAMS
    # An id that is given once where one part ends with it and the next part of that piece starts with it.
    fused_id: int = NO_ID
    # For `Bpe`, the rank of each pair of ids.
    ranks: Pairs | None = None


class _Work(NamedTuple):
    # For each item, its id if it is one token; and the numbers of the items that the first probe did not find.
    ids: Array
    unfound: Array
    # A row for each hole: its item, and the start and stop of its part. The start becomes the part's place in the pool.
    # A marker keeps its stop, and an empty piece has a stop of 0.
    holes: Array
    counts: Array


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
    return tally(only(candidates, single), pool[places[single] + 1].astype(np.int64))


def merging_stage(
    tables: MergeTables, added_ids: Sequence[int] = (), prefix: Sequence[int] = (), suffix: Sequence[int] = ()
) -> Stage:
    """The last stage of a pipeline, which writes the workspace's `ids` and `offsets`."""
    added, before, after = (np.array(ids, np.uint32) for ids in (added_ids, prefix, suffix))
    ids_per_byte = tables.algorithm.ids_per_byte

    def add(workspace: Workspace) -> None:
        capacity, stream = workspace.capacity, workspace.stream
        ids = workspace.buffer(capacity + SPARE, np.int32)
        holes, rows = (reserved(3 * capacity, np.int32) for _ in range(2))
        work = _Work(ids, np.empty(_ITEMS_AT_ONCE, np.int32), holes, np.zeros(2, np.int64))
        key_bytes = _CACHED_NUMBERS // ids_per_byte + capacity
        cache = Strings(empty_slots(_CACHE_BITS), _CACHE_BITS, reserved(key_bytes + SPARE, np.uint8))
        parts = Parts(stream.data, rows, empty_pool(key_bytes * ids_per_byte))
        # The spans are no longer needed when the ids are written, and memory that is in use is quicker to write.
        most_ids = capacity * ids_per_byte + SPARE
        fits = most_ids <= len(stream.spans)
        workspace.ids = stream.spans.view(np.uint32) if fits else reserved(most_ids, np.uint32)
        workspace.offsets = reserved(capacity + 1, np.int64)
        output = _Output(workspace.ids, workspace.offsets, added, before, after, tables.fused_id)
        workspace.steps += [
            _look_up.bind(tables.tokens, tables.seams, stream, work),
            _recall.bind(cache, ids_per_byte, parts, work),
            *tables.algorithm.steps(parts, capacity),
            _gather.bind(parts.pool, work, output),
        ]

    return add


def merge_pieces(tables: MergeTables, pieces: PackedPieces) -> tuple[Array, Array]:
    """The ids of all texts end to end, and where each text's ids start."""
    return Pipeline([merging_stage(tables)]).ids(pieces)


@kernel
def _look_up(count: int, tokens: Strings, seams: CrossingFilter, stream: Stream, work: _Work) -> int:
    """Passes 1 and 2: writes the id of each piece that is one token, and the holes. Returns the number of holes."""
    data, holes = stream.data, 0
    for first in range(0, count, _ITEMS_AT_ONCE):
        for index in range(_probe(tokens, stream, first, lesser(first + _ITEMS_AT_ONCE, count), work)):
            item = work.unfound[index]
            start, stop = span_of(stream, item)
            if start < stop:
                key = key_of(data, start, stop)
                slot = find(tokens, data, key)
                if tokens.slots[slot + PLACE]:
                    work.ids[item] = tokens.slots[slot + VALUE]
                    continue
                while may_have_parts(seams, key):
                    end = part_end(seams, data, start, stop)
                    if end == stop:
                        break
                    holes, start = put_row(work.holes, holes, item, start, end), end
            holes = put_row(work.holes, holes, item, start, 0 if start == stop else stop)
    return holes


@helper
def _probe(tokens: Strings, stream: Stream, first: int, last: int, work: _Work) -> int:
    """Finds the items that are short tokens in their first slot. Lists the others, and returns how many they are.

    The table is larger than the processor's cache, so all the slots are asked for before any is read. No branch
    depends on the text.
    """
    unfound = 0
    for item in range(first, last):
        start, stop = span_of(stream, item)
        work.ids[item] = slot = home(tokens, short_key(stream.data, start, stop))
        prefetch(tokens.slots, slot)
    for item in range(first, last):
        start, stop = span_of(stream, item)
        key, slot = short_key(stream.data, start, stop), work.ids[item]
        work.ids[item], work.unfound[unfound] = tokens.slots[slot + VALUE], item
        unfound += (misses(tokens, slot, key) | key.length - 1 >> 4) != 0
    return unfound


@kernel
def _recall(count: int, cache: Strings, ids_per_byte: int, parts: Parts, work: _Work) -> int:
    """Pass 3: gives each part its place in the pool, and lists the new parts. Returns how many are new."""
    data, used, new = parts.data, work.counts[_KEY_BYTES], 0
    if used * ids_per_byte > _CACHED_NUMBERS:
        used = 0
        for word in range(len(cache.slots)):
            cache.slots[word] = 0
    asked = 0
    for hole in range(count):
        while asked < lesser(hole + _AHEAD, count):
            _, start, stop = row_of(work.holes, asked)
            prefetch(cache.slots, home(cache, short_key(data, start, stop)))
            asked += 1
        _, start, stop = row_of(work.holes, hole)
        if stop <= 0:
            continue
        key = key_of(data, start, stop)
        slot = home(cache, key)
        if not holds(cache, slot, data, key):
            if used + key.length >= len(cache.data) - SPARE:
                return FULL
            put(cache, slot, key, used, used * ids_per_byte)
            new = put_row(parts.rows, new, start, stop, used * ids_per_byte)
            # The byte between two keys leaves room in the pool for the number of ids.
            used = copy(cache.data, used, data, start, stop) + 1
        work.holes[3 * hole + 1] = cache.slots[slot + VALUE]
    work.counts[_HOLES], work.counts[_KEY_BYTES] = count, used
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
    for hole in range(work.counts[_HOLES]):
        item, place, stop = row_of(work.holes, hole)
        length = pool[place] if stop > 0 else 0
        if size + item - done + length > room:
            return FULL
        continues, place = item < done, place + 1
        size, done = copy(out.ids, size, work.ids, lesser(done, item), item), item + 1
        if stop > 0:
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
