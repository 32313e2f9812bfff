"""The merge loop, for many stretches of text at once.

A stretch's symbols lie side by side between two sentinels, linked to their neighbours. Each place has a key
for the pair that starts there: the pair's rank, and then the place. So the least key is the next merge,
leftmost on ties.

**Lanes.** A merge cannot be chosen before the two pairs made by the last one are looked up, and a large pair
table is not in the cache, so one stretch alone spends its time waiting for memory. Sixteen short ones
therefore take turns, each in a *lane* of its own: it makes one merge, prefetches the memory that it will need
next, and gives way. A lane has a fixed number of keys, so finding the least is a few vector instructions.

**Trees.** A stretch that is too long for a lane keeps its keys as the leaves of a tournament tree, where a
change costs log n.
"""

from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, Step, helper, kernel
from equivalence.fast.memory import VECTOR, least_at, lesser, reserved
from equivalence.fast.pairs import ABSENT, Pairs, prefetch_pair, value_of
from equivalence.fast.parts import Parts, row_of

_LANES, _LANE_PLACES = 16, VECTOR
# A lane's key is 31 bits, and a tree's is 64. The places of a long stretch follow those of the lanes.
_PLACE_BITS = 10
_LONG = _LANES * _LANE_PLACES
_NO_MERGE = ABSENT << _PLACE_BITS
_IDLE = -1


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
    # For each lane: where the ids of its stretch go in the pool, and the place whose two pairs are yet to be looked up.
    stretch: Array
    changed: Array


def with_steady_ranks(rules: Rules) -> Rules:
    """The rules with `steady` and `offset` set. In most vocabularies all ranks are steady."""
    offsets = rules.made - np.arange(len(rules.made))
    breaks = np.append((offsets != offsets[:1]) | (rules.made == ABSENT), True)
    return rules._replace(steady=int(breaks.argmax()), offset=int(offsets[:1].sum()))


def merging_step(rules: Rules, parts: Parts, most_symbols: int) -> Step:
    """The step that merges each part. None may start as more than `most_symbols`."""
    ids, before, after = (reserved(_LONG + most_symbols + 2, np.int32) for _ in range(3))
    keys, lanes = np.full(_LONG, _NO_MERGE, np.int32), np.full((2, _LANES), _IDLE, np.int32)
    work = _Work(ids, before, after, keys, reserved(2 * most_symbols + 2, np.int64), *lanes)
    return _merge_each.bind(rules, parts, work)


@kernel
def _merge_each(count: int, rules: Rules, parts: Parts, work: _Work) -> int:
    """Merges each part's symbols, and writes its ids."""
    pool, lanes = parts.pool, lesser(count, _LANES)
    waiting = busy = lane = 0
    while busy or waiting < count:
        base, finished = lane * _LANE_PLACES, _IDLE
        if work.stretch[lane] != _IDLE:
            if not _take_turn(rules, work, lane):
                finished, work.stretch[lane], busy = work.stretch[lane], _IDLE, busy - 1
        elif waiting < count:
            start, stop, place = row_of(parts.rows, waiting)
            size = stop - start if len(rules.byte_ids) else pool[place]
            if size + 2 > _LANE_PLACES or size < 2:
                base = _LONG
            _lay_out(rules, parts, start, place, size, work, base)
            if base == _LONG:
                _merge_long(rules, work, size)
                finished = place
            else:
                work.stretch[lane], work.changed[lane], busy = place, base + 1, busy + 1
            waiting += 1
        if finished != _IDLE:
            written, at = finished, base + 1
            while work.ids[at] != ABSENT:
                pool[written + 1], written, at = work.ids[at], written + 1, work.after[at]
            pool[finished] = written - finished
        lane = lane + 1 if lane + 1 < lanes else 0
    return count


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
            work.keys[at] = rank << _PLACE_BITS | at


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
def _take_turn(rules: Rules, work: _Work, lane: int) -> bool:
    """Makes one merge in a lane. Returns False if none is left; the lane then holds no key that could still fire."""
    ids, keys, at = work.ids, work.keys, work.changed[lane]
    # Read before the two new keys are stored, because a vector load would have to wait for those stores.
    least = least_at(keys, lane * _LANE_PLACES)
    left = work.before[at]
    keys[left] = left_key = value_of(rules.ranks, ids[left], ids[at]) << _PLACE_BITS | left
    keys[at] = key = value_of(rules.ranks, ids[at], ids[work.after[at]]) << _PLACE_BITS | at
    least = lesser(lesser(left_key, key), least)
    if least >= _NO_MERGE:
        return False
    work.changed[lane] = at = least & (_LONG - 1)
    left, gone, right = _join(rules, work, at, least >> _PLACE_BITS)
    keys[left] = keys[at] = keys[gone] = _NO_MERGE
    prefetch_pair(rules.ranks, ids[left], ids[at])
    prefetch_pair(rules.ranks, ids[at], ids[right])
    return True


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
    if node < 2 * size:
        tree[node] = key
        while node > 1:
            key, node = lesser(key, tree[node ^ 1]), node >> 1
            tree[node] = key
