"""Cuts text in one pass, with no branch that depends on where the matches end.

Nearly always a pattern's automaton dies on the very character before which it accepts, or on the one after, as
`\\s+(?!\\S)` does. The next match or gap starts there. The tables here have those restarts folded in. Each move
also says how many *edges* to write, where an edge is the start or the stop of a span that is kept. Where the
automaton would have to go further back, the move is dead, and `lexer`'s plain search takes over.

Each move must wait for the one before. So in ASCII text a second table makes two at once.
"""

from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper
from equivalence.fast.memory import BLOCK, NOT_ASCII, character_at, copy_block, lesser, word_at
from equivalence.fast.openings import Openings, next_opening, openings_of

DEAD = -1
# Stand where a state of the automaton would: nothing has been read yet, and the last character was in a gap.
_START, _GAP = -2, -3
_MOST_STATES, _MOST_STRIDES = 500, 1 << 18
# A move's *code* has two bits for each position: how many edges lie there. The lowest two are for the position before
# the previous character. These are the offsets of the edges in each code for four characters, and their number.
_OFFSETS = [[at for at in range(5) for _ in range(code >> 2 * at & 3)] for code in range(1 << 10)]
_EDGES = np.array([offsets + [0] * (BLOCK - len(offsets)) for offsets in _OFFSETS], np.uint8).ravel()
_EDGE_COUNTS = np.array([*map(len, _OFFSETS)], np.uint8)
_BEHIND, _HERE = 1, 4

# A state of the automaton, and the one that it would be in had the match ended before the last character, or DEAD.
_State = tuple[int, int]


class Groups(NamedTuple):
    """The groups of characters that a pattern tells apart."""

    # The group of each code point, or of each byte when `single_below` is 256.
    table: Array
    # A byte below this is a whole character.
    single_below: int


class Streamer(NamedTuple):
    """The streaming tables of one Split. A state is the index of its row, and the first row is the start."""

    # `moves[state + group]` is the next state, and `codes[state + group]` the move's code. The last group is the end of
    # the text. Its code is not 0 if the open span ends there.
    moves: Array
    codes: Array
    end_of_text: int
    # The same for two ASCII characters, whose column is `columns[first] + columns[128 + second]`. A state here is
    # `scale` times as large, and the last row is the dead state. If the tables would be too large, `scale` is 0.
    columns: Array
    pair_moves: Array
    pair_codes: Array
    scale: int
    # The state of a gap that is kept, or DEAD. Such gaps are usually long, so the next opening of a match is sought.
    resting: int
    openings: Openings


def streamer_of(moves: Array, accepts: Array, groups: Groups, *, keeps_gaps: bool) -> Streamer:
    """The tables for an automaton whose matches are each a piece. `moves` and `accepts` have a row for each state."""
    next_states, codes, gap = _Folding(moves, accepts, keeps_gaps).tables()
    states, width = next_states.shape
    single = np.maximum(next_states * width, DEAD).astype(np.int32).ravel(), codes.astype(np.uint8).ravel()
    used, numbers = np.unique(groups.table[:0x80], return_inverse=True)
    pairs = len(used) ** 2
    scale = -(-pairs // width) if states * pairs <= _MOST_STRIDES else 0
    columns = np.append(numbers * len(used), numbers).astype(np.int32)
    pair_moves, pair_codes = (np.zeros((states + 1, scale * width), kind) for kind in (np.int32, np.uint8))
    if scale:
        # With a last row for the dead state, the index DEAD finds it.
        first = np.vstack([next_states[:, used], np.full(len(used), DEAD)])
        first_codes = np.vstack([codes[:, used], np.zeros_like(used)])
        pair_moves[:, :pairs] = (first[first] % (states + 1) * scale * width).reshape(-1, pairs)
        pair_codes[:, :pairs] = (first_codes[:, :, None] + 4 * first_codes[first]).reshape(-1, pairs)
    rests = keeps_gaps and gap != DEAD
    openings = openings_of(_first_bytes(groups, moves[0] != DEAD) if rests else ())
    resting = gap * width if rests else DEAD
    return Streamer(
        *single, width - 1, columns, pair_moves.ravel(), pair_codes.ravel(), scale, resting, openings
    )


def _first_bytes(groups: Groups, chosen: Array) -> list[bytes]:
    """The first two bytes of the characters whose group is chosen, or their only one."""
    codes = np.flatnonzero(chosen[groups.table])
    if groups.single_below == 256:
        return [bytes([code]) for code in codes]
    # These bits of a code point are not in its first two bytes.
    later_bits = np.select([codes >= 0x10000, codes >= 0x800], [0xFFF, 0x3F])
    codes &= ~later_bits
    return [chr(code).encode(errors="surrogatepass")[:2] for code in codes[np.diff(codes, prepend=-1) > 0]]


class _Folding:
    """Folds the restarts into an automaton."""

    def __init__(self, moves: Array, accepts: Array, keeps_gaps: bool) -> None:
        self._moves, self._accepts = moves.tolist(), accepts.tolist()
        self._gap_edges = int(keeps_gaps)
        self._always_accepts = [*map(all, self._accepts)]
        self._may_fail = np.any(((moves == DEAD) & ~accepts)[:, :-1], axis=1)

    def tables(self) -> tuple[Array, Array, int]:
        """The next state and the code of each move, with a row for each state; and the gap's row, or DEAD."""
        states: list[_State] = [(_START, DEAD)]
        numbers = {states[0]: 0}
        rows: list[list[tuple[int, int]]] = []
        for state in states:
            row = []
            for group in range(len(self._moves[0]) - 1):
                following, code = self._move(state, group)
                if following and following not in numbers and (len(states) < _MOST_STATES or not rows):
                    numbers[following] = len(states)
                    states.append(following)
                row.append((numbers[following], code) if following in numbers else (DEAD, 0))
            ends = state[0] == _GAP or (state[0] >= 0 and self._accepts[state[0]][-1])
            rows.append([*row, (DEAD, _HERE * ends)])
        table = np.array(rows, np.int64)
        return table[:, :, 0], table[:, :, 1], numbers.get((_GAP, DEAD), DEAD)

    def _move(self, state: _State, group: int) -> tuple[_State | None, int]:
        """The next state, which is None if streaming must stop, and the move's code."""
        own, other = state
        fresh = self._moves[0][group]
        opened, opening = ((_GAP, DEAD), self._gap_edges) if fresh == DEAD else ((fresh, DEAD), 1)
        if own == _START:
            return opened, _HERE * opening
        if own == _GAP:
            if fresh == DEAD:
                return state, 0
            # A gap that is kept may be closed only by what is sure to be a match.
            is_safe = self._always_accepts[fresh] or not self._gap_edges
            return opened if is_safe else None, _HERE * (self._gap_edges + 1)
        following, accepts = self._moves[own][group], self._accepts[own][group]
        if following != DEAD:
            return (following, fresh if accepts and self._may_fail[following] else DEAD), 0
        if accepts:
            return opened, _HERE * (1 + opening)
        if other == DEAD:
            return None, 0
        restarted, code = self._move((other, DEAD), group)
        return restarted, code + 2 * _BEHIND


@helper
def stream(
    streamer: Streamer, groups: Groups, data: Array, at: int, stop: int, spans: Array, count: int
) -> tuple[int, int, int]:
    """Appends the edges of `data[at:stop]`, which is not empty, to `spans[:count]` for as long as it can.

    Returns where the text starts that is still to be cut, how far it has read, and the new count.
    """
    state, previous = 0, at
    if streamer.resting != DEAD and not streamer.openings.pairs[word_at(data, at) & 0xFFFF]:
        spans[count], count, state = at, count + 1, streamer.resting
    while at < stop and state != DEAD:
        if state == streamer.resting:
            at = previous = lesser(next_opening(streamer.openings, data, at, stop), stop)
        # A move may write an edge before the previous character, which must therefore be one byte too.
        if streamer.scale and at - previous <= 1 and at + 8 <= stop and not word_at(data, at) & NOT_ASCII:
            reached, state, count = _stride(streamer, data, at, stop, state, spans, count)
            at, previous, has_moved = reached, reached - 1, reached > at
            if has_moved and state == streamer.resting:
                continue
        pause = lesser(at + 8, stop)
        while at < pause and state != DEAD:
            group, width = group_at(groups, data, at)
            code = streamer.codes[state + group]
            if code & 2 * _BEHIND:
                spans[count], spans[count + 1], count = previous, previous, count + 2
            # Two edges are written at every character, and kept only if `count` then moves past them.
            spans[count] = spans[count + 1] = previous = at
            at, count, state = at + width, count + (code >> 2), streamer.moves[state + group]
    if state != DEAD and streamer.codes[state + streamer.end_of_text]:
        spans[count] = stop
        return stop, stop, count + (count & 1)
    return spans[count - 1], at, count - 1


@helper
def _stride(
    streamer: Streamer, data: Array, at: int, stop: int, state: int, spans: Array, count: int
) -> tuple[int, int, int]:
    """Streams eight ASCII characters at a time, for as long as it can. Returns the new place, state and count."""
    row, dead = state * streamer.scale, len(streamer.moves) * streamer.scale
    while at + 8 <= stop and not word_at(data, at) & NOT_ASCII:
        word = word_at(data, at)
        middle, early = _four_moves(streamer, row, word)
        following, late = _four_moves(streamer, middle, word >> 32)
        if following == dead:
            break
        copy_block(spans, count, _EDGES, BLOCK * early, at - 1)
        count += _EDGE_COUNTS[early]
        copy_block(spans, count, _EDGES, BLOCK * late, at + 3)
        at, row, count = at + 8, following, count + _EDGE_COUNTS[late]
        if row == streamer.resting * streamer.scale and not early | late:
            break
    return at, row // streamer.scale, count


@helper
def _four_moves(streamer: Streamer, row: int, word: int) -> tuple[int, int]:
    """The state after the word's low four bytes, and their code."""
    first = row + _column(streamer, word)
    second = streamer.pair_moves[first] + _column(streamer, word >> 16)
    return streamer.pair_moves[second], streamer.pair_codes[first] + 16 * streamer.pair_codes[second]


@helper
def _column(streamer: Streamer, word: int) -> int:
    return int(streamer.columns[word & 0xFF] + streamer.columns[0x80 + (word >> 8 & 0xFF)])


@helper
def group_at(groups: Groups, data: Array, at: int) -> tuple[int, int]:
    """The group of the character at `data[at]`, and its length in bytes."""
    if data[at] < groups.single_below:
        return groups.table[data[at]], 1
    code_point, width = character_at(data, at)
    return groups.table[code_point], width
