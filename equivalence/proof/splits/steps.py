"""Builds the marked language of a sequence of pre-tokenizers, one step at a time.

A step relabels text: it reads the marks of the step before it and writes its own. It guesses the future of
each piece (see `patterns.bimachine`); wrong guesses die by the piece's end, and the subset construction
removes them.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from equivalence.errors import InexpressibleError
from equivalence.model import Dialect, Model
from equivalence.model.alphabet import to_stand_ins
from equivalence.model.pre_tokenizers import Behavior, ByteLevel, FixedLength, PreTokenizer, Split, SplitBytes
from equivalence.patterns import charsets, parse, partition, write
from equivalence.patterns.bimachine import ENDED, Bimachine
from equivalence.patterns.cursor import quoted_pattern
from equivalence.patterns.groups import symbol_table
from equivalence.patterns.states import Numbering
from equivalence.patterns.syntax import ANY, Chars, Look, Repeat
from equivalence.proof.splits.marked import (
    DROP,
    JOIN,
    MAX_STATES,
    START,
    Marked,
    minimised,
    per_byte,
    shortened,
    symbols_within,
    trimmed,
)
from equivalence.proof.splits.utf8 import groups_by_bytes
from equivalence.reference.split import JOINING, SPELL_BYTES, Splitter
from equivalence.unicode.charset import CharSet

# Building stops once one step has followed this many moves.
MAX_WORK = 1_000_000

Plan = tuple[PreTokenizer, ...]


def plan_of(model: Model) -> Plan:
    """The model's steps in their simplest form, as Splits wherever one does the same."""
    return tuple(_as_split(step) for step in Splitter(model).plan if step != FixedLength(0))


def _as_split(step: PreTokenizer) -> PreTokenizer:
    match step:
        case FixedLength(length) if length <= 100:
            return Split(write(Repeat(ANY, 1, length), Dialect.TIKTOKEN))
        case SplitBytes(split_bytes):
            return Split(write(Look(Chars(CharSet.of(to_stand_ins(split_bytes)))), Dialect.TIKTOKEN))
    return step


def only_cuts(step: PreTokenizer) -> bool:
    """Whether the step only cuts text, and rewrites none of it. Spelling bytes as stand-ins counts as no change."""
    return isinstance(step, Split) or step == SPELL_BYTES


def rewriter_name(step: PreTokenizer) -> str:
    """What messages call a step that does more than cut."""
    return "ByteLevel's prefix space" if isinstance(step, ByteLevel) else type(step).__name__


@lru_cache(maxsize=64)
def language_of(plan: Plan, version: int) -> Marked:
    """The marked language of these steps. Raises InexpressibleError if one does more than cut, or past a limit."""
    if others := [rewriter_name(step) for step in plan if not only_cuts(step)]:
        raise InexpressibleError(f"{others[0]} is not a regex split")
    if plan.count(SPELL_BYTES) > 1:
        raise InexpressibleError("ByteLevel is applied twice")
    spelled_from = plan.index(SPELL_BYTES) if SPELL_BYTES in plan else len(plan)
    splits = [(step, index > spelled_from) for index, step in enumerate(plan) if isinstance(step, Split)]
    sets: dict[bool, list[CharSet]] = {False: [], True: []}
    for step, on_bytes in splits:
        sets[on_bytes] += charsets(parse(step.pattern, version))
    groups = tuple(partition(sets[False] + groups_by_bytes(sets[True])))
    whole = [[(symbol, mark, 1) for symbol in range(len(groups))] for mark in (START, JOIN)]
    language = Marked(groups, whole, [True, True])
    for step, on_bytes in splits:
        try:
            language = _apply(language, _Relabeller(step, version), on_bytes=on_bytes)
        except InexpressibleError as error:
            raise InexpressibleError(
                f"the pattern {quoted_pattern(step.pattern.source)} has no automaton: {error}"
            ) from None
    return language


class _Place(NamedTuple):
    """Where a step is within a piece. Thread 0 is in a gap between matches."""

    past: int
    future: int
    thread: int


_Outcomes = list[tuple[str, _Place | None]]


class _Relabeller:
    """One Split, as moves from place to place. None is the place outside any piece."""

    def __init__(self, step: Split, version: int) -> None:
        node = parse(step.pattern, version)
        self.groups = tuple(partition(charsets(node)))
        self._step = step
        self._machine = Bimachine(node, self.groups)
        self._later = defaultdict(list)
        for later, row in enumerate(self._machine.before):
            for symbol, future in enumerate(row):
                self._later[future, symbol].append(later)
        self.read = cache(self._read)

    def _read(self, place: _Place | None, symbols: tuple[int, ...], label: str) -> _Outcomes:
        """The ways to relabel one character, which the step sees as `symbols`."""
        ways: _Outcomes = [("", place)]
        for symbol, mark in zip(symbols, per_byte(label, len(symbols)), strict=True):
            ways = [
                (marks + new, after) for marks, at in ways for new, after in self._advance(at, symbol, mark)
            ]
        return [(shortened(marks), after) for marks, after in ways]

    def _advance(self, place: _Place | None, symbol: int, mark: str) -> _Outcomes:
        if mark == JOIN:
            laters = self._later[place.future, symbol] if place else ()
            return [self._take(place, symbol, later) for later in laters]
        if not _may_end(place):
            return []
        if mark == DROP:
            return [(DROP, None)]
        return [self._take(None, symbol, later) for later in range(len(self._machine.before))]

    def _take(self, place: _Place | None, symbol: int, later: int) -> tuple[str, _Place]:
        past, _, thread = place or (0, 0, 0)
        moves = self._machine.moves[past][later][symbol]
        # The spans that meet here, each as whether it is a match.
        spans = [thread > 0]
        if thread and moves[thread] > 0:
            thread = moves[thread]
        elif moves[0] > 0:
            spans, thread = [*spans, True], moves[0]
        elif thread:
            spans, thread = [True, False], 0
        elif moves[0] == ENDED:
            spans = [False, True, False]
        after = _Place(self._machine.after[past][symbol], later, thread)
        delimiters = [is_match != self._step.invert for is_match in spans]
        if self._step.behavior is Behavior.REMOVED and delimiters[-1]:
            return DROP, after
        joining = JOINING.get(self._step.behavior, ())
        joined = place is not None and all(pair in joining for pair in pairwise(delimiters))
        return JOIN if joined else START, after


def _may_end(place: _Place | None) -> bool:
    return place is None or place.future == 0


def _spellings(groups: Sequence[CharSet], step: _Relabeller, *, on_bytes: bool) -> list[tuple[int, ...]]:
    if not on_bytes:
        return [(symbol,) for symbol in symbols_within(groups, step.groups)]
    table = symbol_table(step.groups)
    return [tuple(map(ord, to_stand_ins(chr(group.edges[0]).encode()).translate(table))) for group in groups]


def _apply(language: Marked, step: _Relabeller, *, on_bytes: bool) -> Marked:
    spellings = _spellings(language.groups, step, on_bytes=on_bytes)
    subsets: Numbering[frozenset[tuple[int, _Place | None]]] = Numbering(frozenset({(0, None)}), MAX_STATES)
    moves, work = [], 0
    for subset in subsets:
        reached = defaultdict(set)
        for state, place in subset:
            for symbol, label, after in language.moves[state]:
                ways = step.read(place, spellings[symbol], label)
                work += 1 + len(ways)
                for new_label, new_place in ways:
                    reached[symbol, new_label].add((after, new_place))
        if work > MAX_WORK:
            raise InexpressibleError(f"it needs more than {MAX_WORK:,} moves")
        moves.append([(*letter, subsets.number(frozenset(pairs))) for letter, pairs in reached.items()])
    final = [any(language.final[state] and _may_end(place) for state, place in subset) for subset in subsets]
    return minimised(trimmed(language.groups, moves, final))
