"""The greedy loop: join the commonest pair of neighbours, and repeat.

The distinct pieces lie end to end as linked nodes, each weighted by how often its piece occurs. Joining a
pair touches only the places where it stands, so a whole run takes time in proportion to the nodes.

All occurrences of a pair appear at the same time, when the newer of its two tokens is made. So each pair's
places are written once, side by side and in ascending order, and its count can only fall afterwards. No hash
table is needed either: all new pairs hold the new token, so each is identified by its other token.
"""

from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, checked, helper, kernel

NONE = -1

_NODE = np.dtype([("token", "i4"), ("before", "i4"), ("after", "i4"), ("pair", "i4"), ("weight", "i8")])
_PAIR = np.dtype(
    [("left", "i4"), ("right", "i4"), ("start", "i4"), ("stop", "i4"), ("total", "i8"), ("queued", "i8")]
)
_USED = np.dtype([("pairs", "i8"), ("places", "i8"), ("heap", "i8"), ("offered", "i8")])


class _State(NamedTuple):
    nodes: Array
    pairs: Array
    places: Array  # places[pair.start:pair.stop] are the nodes at which the pair once started
    heap: Array  # pairs, ordered by `queued`: their total when they were last put in
    fresh: Array  # the nodes at which a new pair starts
    by_other_token: Array
    used: Array


class Greedy:
    """Offers the commonest pair, one after another.

    `tokens` holds the pieces end to end, and `joined[i]` says that token `i` may join token `i + 1`.
    """

    def __init__(self, tokens: Array, joined: Array, weights: Array, size: int) -> None:
        count = len(tokens)
        index = np.arange(count, dtype=np.int32)
        nodes = np.empty(count, _NODE)
        nodes["token"], nodes["weight"], nodes["pair"] = tokens, weights, NONE
        nodes["after"] = np.where(joined, index + 1, NONE)
        nodes["before"] = np.where(np.roll(joined, 1), index - 1, NONE)
        # Each join removes a node and makes at most two pairs. Pages that are never written cost nothing.
        state = _State(
            nodes=nodes,
            pairs=np.empty(3 * count, _PAIR),
            places=np.empty(3 * count, np.int32),
            heap=np.empty(3 * count, np.int32),
            fresh=np.empty(count, np.int32),
            by_other_token=np.full(2 * size, NONE, np.int32),
            used=np.zeros(1, _USED),
        )
        starts = index[joined]
        # numpy sorts 16-bit keys in linear time.
        order = np.argsort(tokens[joined].astype(np.min_scalar_type(tokens.max(initial=0))), kind="stable")
        state.fresh[: len(starts)] = starts[order]
        _begin(len(starts), state)
        self._step = _step.bind(state)

    def next_pair(self, joined_as: int = NONE) -> tuple[int, int] | None:
        """Returns the two ids of the next pair, or None if none is left.

        First it joins the pair that it returned last into the token `joined_as`. With NONE, that pair is skipped.
        """
        pair = checked(self._step.run(joined_as))
        return None if pair == NONE else divmod(pair, 1 << 32)


@kernel
def _begin(count: int, state: _State) -> int:
    """Registers the first `count` fresh pairs, which are sorted by their left token."""
    start = 0
    for stop in range(1, count + 1):
        token = state.nodes[state.fresh[start]].token
        if stop == count or state.nodes[state.fresh[stop]].token != token:
            _register(state, start, stop, token)
            start = stop
    return count


@kernel
def _step(token: int, state: _State) -> int:
    """Joins the pair that was offered last into `token`. Returns the next pair's two ids in one word, or NONE."""
    if token != NONE:
        _register(state, 0, _join(state, state.used[0].offered, token), token)
    while state.used[0].heap:
        best = _pop(state)
        pair = state.pairs[best]
        if pair.total == pair.queued:
            state.used[0].offered = best
            return int(pair.left << 32 | pair.right)
        if pair.total:
            _push(state, best)
    return NONE


@helper
def _join(state: _State, joining: int, token: int) -> int:
    """Joins a pair wherever it still occurs, from left to right. Returns the number of nodes that start a new
    pair.
    """
    nodes, count = state.nodes, 0
    for place in range(state.pairs[joining].start, state.pairs[joining].stop):
        here = state.places[place]
        node = nodes[here]
        if node.pair != joining:
            continue
        gone = nodes[node.after]
        if gone.pair != NONE:
            state.pairs[gone.pair].total -= node.weight
        node.token, node.after, node.pair, gone.pair = token, gone.after, NONE, NONE
        # A node before this one that has no pair was itself just joined, and is fresh already.
        if node.before != NONE and nodes[node.before].pair != NONE:
            state.pairs[nodes[node.before].pair].total -= node.weight
            nodes[node.before].pair = NONE
            state.fresh[count] = node.before
            count += 1
        if node.after != NONE:
            nodes[node.after].before = here
            state.fresh[count] = here
            count += 1
    return count


@helper
def _register(state: _State, start: int, stop: int, token: int) -> None:
    """Counts and queues the pairs at `fresh[start:stop]`, each of which has `token` on one side or both."""
    nodes, pairs, used = state.nodes, state.pairs, state.used[0]
    first = used.pairs
    for index in range(start, stop):
        node = nodes[state.fresh[index]]
        left, right = node.token, nodes[node.after].token
        slot = 2 * right if left == token else 2 * left + 1
        if state.by_other_token[slot] < first:
            state.by_other_token[slot] = used.pairs
            pair = pairs[used.pairs]
            pair.left, pair.right, pair.total, pair.stop = left, right, 0, 0
            used.pairs += 1
        node.pair = state.by_other_token[slot]
        pairs[node.pair].total += node.weight
        pairs[node.pair].stop += 1
    for new in range(first, used.pairs):
        pair = pairs[new]
        pair.start, pair.stop, used.places = used.places, used.places, used.places + pair.stop
        _push(state, new)
    for index in range(start, stop):
        pair = pairs[nodes[state.fresh[index]].pair]
        state.places[pair.stop] = state.fresh[index]
        pair.stop += 1


@helper
def _precedes(pairs: Array, one: int, other: int) -> bool:
    a, b = pairs[one], pairs[other]
    if a.queued != b.queued:
        return bool(a.queued > b.queued)
    return bool(a.left < b.left or (a.left == b.left and a.right < b.right))


@helper
def _push(state: _State, pair: int) -> None:
    heap, at = state.heap, state.used[0].heap
    state.used[0].heap += 1
    state.pairs[pair].queued = state.pairs[pair].total
    while at and _precedes(state.pairs, pair, heap[(at - 1) >> 1]):
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = pair


@helper
def _pop(state: _State) -> int:
    state.used[0].heap -= 1
    heap, size = state.heap, state.used[0].heap
    top, last, at = heap[0], heap[size], 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _precedes(state.pairs, heap[child + 1], heap[child]):
            child += 1
        if not _precedes(state.pairs, heap[child], last):
            break
        heap[at], at = heap[child], child
    heap[at] = last
    return int(top)
