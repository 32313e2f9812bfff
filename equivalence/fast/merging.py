"""The merge loop, for many stretches of text at once.

A stretch's symbols lie side by side between two sentinels, linked to their neighbours. Each place has a key
for the pair that starts there: the pair's rank, and then the place. So the least key is the next merge,
leftmost on ties.

**Lanes.** A merge cannot be chosen before the two pairs made by the last one are looked up, so one stretch alone spends
its time waiting for memory. Short ones are therefore merged many at a time, each in a *lane* of its own. In a round,
every lane chooses a merge, then every lane makes it, and then every lane looks up its new pairs, which by then have
been prefetched. A lane has a fixed number of keys, so finding the least is a few vector instructions.

**Trees.** A stretch that is too long for a lane keeps its keys as the leaves of a tournament tree, where a
change costs log n.
"""

from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, Step, helper, kernel
from equivalence.fast.memory import VECTOR, least_at, lesser, reserved
from equivalence.fast.pairs import ABSENT, Pairs, prefetch_pair, value_of
from equivalence.fast.parts import Parts, row_of

_LANES, _LANE_PLACES = 32, VECTOR
# A lane's key is 32 bits, with the place within the lane. A tree's is 64, and its places follow those of the lanes.
_PLACE_BITS = 6
_LONG = _LANES * _LANE_PLACES
_NO_MERGE = ABSENT << _PLACE_BITS


class Rules(NamedTuple):
    """The tables that merge symbols."""

    # The rank of each pair of ids, and the id that each rank makes.
    ranks: Pairs
    made: Array
    # If each byte is a symbol, its id and the rank of each two bytes. Otherwise these are empty, and an earlier kernel
    # must have written the symbols in the place of the ids.
    byte_ids: Array
    byte_ranks: Array
    # The id that a pair makes, where several share its rank and `made` has ABSENT.
    tied: Pairs
    # Each rank below `steady` makes the id that is `offset` higher, so `made` need not be read for it.
    steady: int = 0
    offset: int = 0


class _Work(NamedTuple):
    ids: Array
    before: Array
    after: Array
    keys: Array
    tree: Array
    # For each lane, where the ids of its stretch go in the pool.
    places: Array
    # The first place of each lane that is free; and for each that is busy, some place in it and its least key.
    free: Array
    busy: Array
    least: Array


def with_steady_ranks(rules: Rules) -> Rules:
    """The rules with `steady` and `offset` set. In most vocabularies all ranks are steady."""
    offsets = rules.made - np.arange(len(rules.made))
    breaks = np.append((offsets != offsets[:1]) | (rules.made == ABSENT), True)
    return rules._replace(steady=int(breaks.argmax()), offset=int(offsets[:1].sum()))


def merging_step(rules: Rules, parts: Parts, most_symbols: int) -> Step:
    """The step that merges each part. None may start as more than `most_symbols`."""
    ids, before, after = (reserved(_LONG + most_symbols + 2, np.int32) for _ in range(3))
    keys, tree = np.full(_LONG, _NO_MERGE, np.int32), reserved(2 * most_symbols + 2, np.int64)
    lanes = np.tile(np.arange(_LANES + 1, dtype=np.int32) * _LANE_PLACES, (4, 1))
    work = _Work(ids, before, after, keys, tree, *lanes)
    return _merge_each.bind(rules, parts, work)


@kernel
def _merge_each(count: int, rules: Rules, parts: Parts, work: _Work) -> int:
    """Merges each part's symbols, and writes its ids."""
    waiting, busy, free, joined = 0, 0, _LANES, 0
    while busy or waiting < count:
        while free and waiting < count:
            (start, stop, place), waiting = row_of(parts.rows, waiting), waiting + 1
            size = stop - start if len(rules.byte_ids) else parts.pool[place]
            base = work.free[free - 1] if 2 <= size <= _LANE_PLACES - 2 else _LONG
            _lay_out(rules, parts, start, place, size, work, base)
            if base == _LONG:
                _merge_long(rules, work, size)
                _write_ids(work, base, parts.pool, place)
            else:
                work.places[base >> _PLACE_BITS], work.busy[busy] = place, base
                busy, free = busy + 1, free - 1
        for index in range(joined):
            _look_up_pairs(rules, work, work.busy[index])
        joined = _choose_merges(work, busy, free)
        for index in range(joined):
            work.busy[index] = _merge_in_lane(rules, work, work.busy[index], work.least[index])
        for index in range(free, _LANES - joined):
            _write_ids(work, work.free[index], parts.pool, work.places[work.free[index] >> _PLACE_BITS])
        busy, free = joined, _LANES - joined
    return count


@helper
def _write_ids(work: _Work, base: int, pool: Array, place: int) -> None:
    """Writes the symbols that follow the sentinel at `base`, and their number."""
    written, at = place, base + 1
    while work.ids[at] != ABSENT:
        pool[written + 1], written, at = work.ids[at], written + 1, work.after[at]
    pool[place] = written - place


@helper
def _lay_out(rules: Rules, parts: Parts, start: int, place: int, size: int, work: _Work, base: int) -> None:
    """Puts a part's symbols after the sentinel at `base`, with their links and keys."""
    ids, data = work.ids, parts.data
    ids[base] = ids[base + size + 1] = ABSENT
    for index in range(size):
        at = base + 1 + index
        if len(rules.byte_ids):
            ids[at] = rules.byte_ids[data[start + index]]
            rank = rules.byte_ranks[data[start + index] << 8 | data[start + index + 1]]
        else:
            ids[at] = parts.pool[place + 1 + index]
            rank = value_of(rules.ranks, ids[at], parts.pool[place + 2 + index])
        rank = rank if index < size - 1 else ABSENT
        work.before[at], work.after[at] = at - 1, at + 1
        if base == _LONG:
            work.tree[size + 1 + index] = rank << 32 | at
        else:
            work.keys[at] = rank << _PLACE_BITS | index + 1


@helper
def _join(rules: Rules, work: _Work, at: int, rank: int) -> tuple[int, int, int]:
    """Joins the pair at `at`. Returns the place before it, that of the removed symbol, and the place after it."""
    gone, made = work.after[at], rank + rules.offset if rank < rules.steady else rules.made[rank]
    if made == ABSENT:
        made = value_of(rules.tied, work.ids[at], work.ids[gone])
    right = work.after[gone]
    work.ids[at], work.after[at], work.before[right] = made, right, at
    return work.before[at], gone, right


@helper
def _choose_merges(work: _Work, busy: int, free: int) -> int:
    """Finds each busy lane's least key, and frees those that have no merge left. Returns how many stay busy."""
    kept = 0
    for index in range(busy):
        base = work.busy[index] & -_LANE_PLACES
        least = least_at(work.keys, base)
        # The lane is written to both lists, and one count moves past it. A branch would often be mispredicted.
        work.busy[kept], work.least[kept], work.free[free + index - kept] = base, least, base
        kept += least < _NO_MERGE
    return kept


@helper
def _merge_in_lane(rules: Rules, work: _Work, base: int, key: int) -> int:
    """Makes the merge that has this key, prefetches the two new pairs, and returns its place."""
    ids, at = work.ids, base + (key & _LANE_PLACES - 1)
    left, gone, right = _join(rules, work, at, key >> _PLACE_BITS)
    work.keys[gone] = _NO_MERGE
    prefetch_pair(rules.ranks, ids[left], ids[at])
    prefetch_pair(rules.ranks, ids[at], ids[right])
    return at


@helper
def _look_up_pairs(rules: Rules, work: _Work, at: int) -> None:
    """Writes the keys of the two pairs that hold the symbol at `at`."""
    ids, left = work.ids, work.before[at]
    work.keys[left] = value_of(rules.ranks, ids[left], ids[at]) << _PLACE_BITS | left & _LANE_PLACES - 1
    work.keys[at] = value_of(rules.ranks, ids[at], ids[work.after[at]]) << _PLACE_BITS | at & _LANE_PLACES - 1


@helper
def _merge_long(rules: Rules, work: _Work, size: int) -> None:
    """Merges one long stretch with a tournament tree.

    Node 1 is the root. The leaves are the sentinel and every symbol but the last, which starts no pair.
    """
    ids, tree = work.ids, work.tree
    if size < 2:
        return
    tree[size] = ABSENT << 32
    for node in range(size - 1, 0, -1):
        tree[node] = lesser(tree[2 * node], tree[2 * node + 1])
    while tree[1] >> 32 != ABSENT:
        at = tree[1] & 0xFFFFFFFF
        left, gone, right = _join(rules, work, at, tree[1] >> 32)
        _set_leaf(tree, size, gone, ABSENT)
        _set_leaf(tree, size, left, value_of(rules.ranks, ids[left], ids[at]))
        _set_leaf(tree, size, at, value_of(rules.ranks, ids[at], ids[right]))


@helper
def _set_leaf(tree: Array, size: int, at: int, rank: int) -> None:
    node, key = size + at - _LONG, rank << 32 | at
    # The climb ends at a node that already has the right key.
    while 0 < node < 2 * size and tree[node] != key:
        tree[node] = key
        key, node = lesser(key, tree[node ^ 1]), node >> 1
