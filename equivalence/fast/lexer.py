"""Runs one Split from its pattern's automaton, with a table of moves and a map from code points to groups.

A match is found by running the automaton until it dies, and going back to where it last accepted. That plain
search is needed only where `streaming` stops.

Going back makes `a*b|a` quadratic on a run of `a`. But a search starts where the last
match ended, so if an earlier one was in the same state at the same place ahead, it found no match from there
on, and neither will this one (Reps, 1998). Remembering that at every 64th byte is enough for linear time.
"""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from equivalence.errors import InexpressibleError
from equivalence.fast.jit import Array, helper, kernel
from equivalence.fast.memory import reserved
from equivalence.fast.pieces import PackedPieces, Stream
from equivalence.fast.pipeline import Pipeline, Stage, span_of, stage
from equivalence.fast.store import stored
from equivalence.fast.streaming import DEAD, Groups, Streamer, group_at, stream, streamer_of
from equivalence.model import Pattern
from equivalence.model.alphabet import STAND_INS
from equivalence.model.pre_tokenizers import Behavior, Split
from equivalence.patterns import automaton
from equivalence.unicode.charset import CODE_POINTS

_BLOCK = 64


class Lexer(NamedTuple):
    """The tables of one Split."""

    groups: Groups
    end_of_text: int
    states: int
    # A state is the index of its row. `moves[state + group]` is the next state, or dead.
    moves: Array
    accepts: Array
    # Streaming needs each match to be a piece of its own.
    streamer: Streamer
    streams: bool
    # Gaps are of kind 0 and matches of kind 1. Bit `kind` says that such a span is kept.
    kept: int
    # Bit `2 * earlier kind + later kind` says that such neighbours form one piece.
    joined: int


@lru_cache(maxsize=32)
def lexer_of(split: Split, version: int, *, on_bytes: bool = False) -> Lexer:
    """The lexer of a Split. With `on_bytes` it sees each byte as its stand-in. Raises InexpressibleError if there
    is none.
    """
    if not split.pattern.source:
        raise InexpressibleError("the pattern is empty")
    table, moves, accepts = _tables(split.pattern, version)
    if accepts[0].any():
        raise InexpressibleError(f"{split.pattern.source!r} can match the empty string.")
    states, width = moves.shape
    delimiter, other = (0, 1) if split.invert else (1, 0)
    kept = 1 << other if split.behavior is Behavior.REMOVED else 0b11
    joined = {
        Behavior.MERGED_WITH_PREVIOUS: 1 << 2 * other + delimiter,
        Behavior.MERGED_WITH_NEXT: 1 << 2 * delimiter + other,
        Behavior.CONTIGUOUS: 0b1001,
    }.get(split.behavior, 0)
    groups = Groups(table[[*map(ord, STAND_INS)]], 256) if on_bytes else Groups(table, 0x80)
    return Lexer(
        groups=groups,
        end_of_text=width - 1,
        states=states,
        moves=np.maximum(moves * width, DEAD).ravel(),
        accepts=accepts.astype(np.uint8).ravel(),
        streamer=streamer_of(moves, accepts, groups, keeps_gaps=bool(kept & 1)),
        streams=bool(kept & 0b10 and not joined),
        kept=kept,
        joined=joined,
    )


def _tables(pattern: Pattern, version: int) -> tuple[Array, Array, Array]:
    def build() -> list[Array]:
        machine = automaton(pattern, version)
        runs = sorted(
            (first, group) for group, chars in enumerate(machine.groups) for first, _ in chars.ranges()
        )
        return [np.array(runs), np.array(machine.next, np.int32), np.array(machine.accepts, np.bool_)]

    runs, moves, accepts = stored(ascii((pattern, version)).encode(), build)
    return np.repeat(runs[:, 1].astype(np.uint16), np.diff(runs[:, 0], append=CODE_POINTS)), moves, accepts


def lexing_stage(lexer: Lexer) -> Stage:
    """The stage that cuts each piece again."""
    return stage(_cut_all, lexer, scratch=partial(visits_for, lexer))


def cut(lexer: Lexer, pieces: PackedPieces) -> PackedPieces:
    """Cuts each piece again."""
    return Pipeline([lexing_stage(lexer)]).pieces(pieces)


def visits_for(lexer: Lexer, capacity: int) -> Array:
    """Room for a bit for each state at every 64th byte. The first word counts the words that have been cleared."""
    return reserved((capacity // _BLOCK + 1) * lexer.states // 64 + 2, np.int64)


@helper
def forget_visits(visited: Array) -> None:
    """Prepares for a new text. The bits are cleared only once a search needs them, which few do."""
    visited[0] = 0


@kernel
def _cut_all(count: int, lexer: Lexer, old: Stream, new: Stream, visited: Array) -> int:
    """Writes the pieces of each piece."""
    forget_visits(visited)
    edges = 0
    for item in range(count):
        start, stop = span_of(old, item)
        if stop < 0:
            new.spans[edges], new.spans[edges + 1], edges = start, stop, edges + 2
        else:
            edges = _cut_one(lexer, old.data, start, stop, visited, new.spans, edges)
    return edges >> 1


@helper
def _cut_one(lexer: Lexer, data: Array, at: int, stop: int, visited: Array, spans: Array, count: int) -> int:
    """Appends the pieces of `data[at:stop]` to `spans[:count]`, and returns the new count."""
    gap = streamed = at
    # The kind of the span before this one. 2 is no kind, and joins nothing.
    earlier = 2
    while at < stop:
        # The plain search must get past where streaming gave up, or streaming would rescan.
        if lexer.streams and at == gap and at >= streamed:
            gap, streamed, count = stream(lexer.streamer, lexer.groups, data, at, stop, spans, count)
            at = gap
            if at == stop:
                break
        end = match_end(lexer, data, at, stop, visited)
        if end == at:
            at = next_start(lexer, data, at + group_at(lexer.groups, data, at)[1], stop)
            continue
        if gap < at:
            count, earlier = _append(lexer, spans, count, gap, at, earlier, 0), 0
        count, earlier = _append(lexer, spans, count, at, end, earlier, 1), 1
        at = gap = end
    return _append(lexer, spans, count, gap, stop, earlier, 0) if gap < stop else count


@helper
def _append(lexer: Lexer, spans: Array, count: int, start: int, stop: int, earlier: int, kind: int) -> int:
    if lexer.joined >> 2 * earlier + kind & 1:
        spans[count - 1] = stop
    elif lexer.kept >> kind & 1:
        spans[count], spans[count + 1] = start, stop
        return count + 2
    return count


@helper
def next_start(lexer: Lexer, data: Array, at: int, stop: int) -> int:
    """The first place from `at` on whose character can start a match, or else `stop`."""
    while at < stop:
        group, width = group_at(lexer.groups, data, at)
        if lexer.moves[group] != DEAD:
            break
        at += width
    return at


@helper
def match_end(lexer: Lexer, data: Array, at: int, stop: int, visited: Array) -> int:
    """Where the match that starts at `at` ends: at `at` itself if there is none."""
    end, state = at, 0
    pause = (at + 2 * _BLOCK) & -_BLOCK
    while at < stop:
        if at >= pause:
            bit = pause // _BLOCK * lexer.states + state // (lexer.end_of_text + 1)
            word = 1 + (bit >> 6)
            while visited[0] < word:
                visited[0] += 1
                visited[visited[0]] = 0
            if visited[word] >> (bit & 63) & 1:
                return end
            visited[word] |= 1 << (bit & 63)
            pause += _BLOCK
        group, width = group_at(lexer.groups, data, at)
        if lexer.accepts[state + group]:
            end = at
        state = lexer.moves[state + group]
        if state == DEAD:
            return end
        at += width
    return stop if lexer.accepts[state + lexer.end_of_text] else end
