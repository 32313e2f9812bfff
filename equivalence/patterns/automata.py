"""The smallest automaton that finds where a match ends in one pass, with one character of look-ahead.

It follows the bimachine under every possible future at once, and accepts wherever one of them ends the match.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from equivalence.errors import InexpressibleError
from equivalence.model.pattern import Pattern
from equivalence.patterns.bimachine import ENDED, FAILED, MAX_STATES, MAX_WORK, Bimachine
from equivalence.patterns.cursor import quoted_pattern
from equivalence.patterns.groups import charsets, partition
from equivalence.patterns.parser import parse
from equivalence.patterns.states import DEAD, Numbering, minimise
from equivalence.patterns.syntax import Look, Node, walk
from equivalence.unicode.charset import CharSet


@dataclass(frozen=True)
class Automaton:
    """A deterministic automaton that finds the end of a match.

    Symbols are indexes into `groups`, and symbol `len(groups)` is the end of the text. State 0 starts a match.

    `next[state][symbol]` is a state, or -1 once no longer match is possible. `accepts[state][symbol]` says
    that a match may end before that symbol; the last accept wins. `total` says that there is a non-empty
    match at every position of every text.
    """

    groups: tuple[CharSet, ...]
    next: tuple[tuple[int, ...], ...]
    accepts: tuple[tuple[bool, ...], ...]
    total: bool


@lru_cache(maxsize=256)
def automaton(pattern: Pattern, version: int = 16) -> Automaton:
    """The automaton of a pattern.

    Raises InexpressibleError if the pattern looks behind, looks more than one character past a match, or is too
    large.
    """
    node = parse(pattern, version)
    try:
        return automaton_over(node, partition(charsets(node)))
    except InexpressibleError as error:
        raise InexpressibleError(
            f"The pattern {quoted_pattern(pattern.source)} has no automaton: {error}."
        ) from None


def automaton_over(node: Node, groups: Sequence[CharSet]) -> Automaton:
    """The automaton of a tree, with `groups` as its symbols.

    Over the same groups, two trees have equal automata exactly if they have the same first match in every text.
    """
    if any(isinstance(part, Look) and part.behind for part in walk(node)):
        raise InexpressibleError("it looks behind")
    machine = Bimachine(node, groups)
    (moves,), (moves_at_end,) = machine.moves, machine.moves_at_end
    futures = range(len(machine.before))
    columns = [
        [(machine.before[future][symbol], moves[future][symbol]) for future in futures]
        for symbol in machine.symbols
    ]
    # A state holds, for each future, the thread that the match has reached under it.
    states = Numbering((0,) * len(futures), min(MAX_STATES, MAX_WORK // (len(futures) * len(groups))))
    rows, accepts = [], []
    for threads in states:
        steps = [_step(threads, column) for column in columns]
        rows.append([states.number(after) if max(after) >= 0 else DEAD for after, _ in steps] + [DEAD])
        accepts.append(tuple(accept for _, accept in (*steps, _step(threads, [(0, moves_at_end)]))))
    minimal, kept = minimise(rows, accepts)
    total = all(move[0] >= 0 for row in moves for move in row)
    return Automaton(tuple(groups), tuple(minimal), tuple(accepts[state] for state in kept), total)


def _step(
    threads: tuple[int, ...], column: list[tuple[int, tuple[int, ...]]]
) -> tuple[tuple[int, ...], bool]:
    """The state after one symbol, and whether to accept before it.

    FAILED marks a future under which the search is over, so that a further accept would be a wrong one.
    """
    after = [moves[thread] if (thread := threads[before]) >= 0 else FAILED for before, moves in column]
    if ENDED not in after:
        return tuple(after), False
    if FAILED in after:
        raise InexpressibleError("where a match ends depends on more than the next character")
    return tuple(FAILED if thread == ENDED else thread for thread in after), True
