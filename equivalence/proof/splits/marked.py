"""Text with its boundaries marked, as a finite automaton.

Every character has a *label*: one mark if its bytes stay together, or else a mark for each byte. A split
gives each text exactly one labelling, so it is the set of these labelled texts, and that set is regular.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from equivalence.patterns import partition
from equivalence.patterns.groups import symbol_table
from equivalence.patterns.states import DEAD, Numbering, minimise
from equivalence.unicode import tables
from equivalence.unicode.charset import CharSet

MAX_STATES = 20_000

# The marks: a piece starts here, the piece goes on, or this text is dropped.
START, JOIN, DROP = "|", "-", "x"
# The marks where two splits disagree: only the first or only the second cuts here, or only one drops this text.
FIRST_ONLY, SECOND_ONLY, ONE_DROPS = "a", "b", "!"

_FAMILIAR = "a1! A\n"

Move = tuple[int, str, int]  # symbol, label, next state


def per_byte(label: str, length: int) -> str:
    """A label written out with one mark for each of a character's `length` bytes."""
    return label.ljust(length, label if label in (DROP, ONE_DROPS) else JOIN)


def shortened(marks: str) -> str:
    """The inverse of `per_byte`: one mark if that says the same."""
    return marks[0] if per_byte(marks[0], len(marks)) == marks else marks


@lru_cache(maxsize=4096)
def example(group: CharSet) -> str:
    """The member of a group that is easiest to read in a counterexample."""
    if familiar := [character for character in _FAMILIAR if character in group]:
        return familiar[0]
    lowest = chr(group.edges[0])
    if "!" <= lowest <= "~":
        return lowest
    visible = [common.edges[0] for name in "LNPS" if (common := group & tables.category(name, 16))]
    return chr(min(visible)) if visible else lowest


@dataclass(frozen=True, eq=False)
class Marked:
    """The automaton of a marked language. It starts at state 0, and every state lies on a path to a final one."""

    groups: tuple[CharSet, ...]
    moves: Sequence[Sequence[Move]]
    final: Sequence[bool]

    @cached_property
    def by_symbol(self) -> list[dict[int, list[tuple[str, int]]]]:
        """For each state, its moves grouped by symbol."""
        rows: list[dict[int, list[tuple[str, int]]]] = [{} for _ in self.moves]
        for row, moves in zip(rows, self.moves, strict=True):
            for symbol, label, after in moves:
                row.setdefault(symbol, []).append((label, after))
        return rows

    @cached_property
    def examples(self) -> list[str]:
        """An example character for each symbol."""
        return [example(group) for group in self.groups]

    @cached_property
    def lead_ins(self) -> dict[int, str]:
        """A shortest text that reaches each state."""
        return self._shortest({0: ""}, [[(symbol, after) for symbol, _, after in row] for row in self.moves])

    @cached_property
    def lead_outs(self) -> dict[int, str]:
        """A shortest text that leads from each state to the end."""
        ends = {state: "" for state, final in enumerate(self.final) if final}
        return {state: text[::-1] for state, text in self._shortest(ends, _reversed(self.moves)).items()}

    def _shortest(self, texts: dict[int, str], edges: Sequence[list[tuple[int, int]]]) -> dict[int, str]:
        ranks = [_rank(character) for character in self.examples]
        queue = list(texts)
        for state in queue:
            for symbol, other in sorted(edges[state], key=lambda edge: ranks[edge[0]]):
                if other not in texts:
                    texts[other] = texts[state] + self.examples[symbol]
                    queue.append(other)
        return texts

    def texts_with(self, marks: str) -> Iterator[str]:
        """For each move that has one of `marks`, a shortest text that takes it. The shortest come first."""
        texts = {
            self.lead_ins[state] + self.examples[symbol] + self.lead_outs[after]
            for state, moves in enumerate(self.moves)
            for symbol, label, after in moves
            if any(mark in label for mark in marks)
        }
        return iter(sorted(texts, key=simplest_first))


def _rank(character: str) -> int:
    return _FAMILIAR.index(character) if character in _FAMILIAR else len(_FAMILIAR) + ord(character)


def simplest_first(text: str) -> tuple[int, list[int]]:
    """A sort key that puts shorter texts first, and then those with more familiar characters."""
    return len(text), [_rank(character) for character in text]


def _reversed(moves: Sequence[Sequence[Move]]) -> list[list[tuple[int, int]]]:
    edges: list[list[tuple[int, int]]] = [[] for _ in moves]
    for state, row in enumerate(moves):
        for symbol, _, after in row:
            edges[after].append((symbol, state))
    return edges


def trimmed(groups: tuple[CharSet, ...], moves: Sequence[Sequence[Move]], final: Sequence[bool]) -> Marked:
    """The automaton with these moves, without the states that lead to no final one."""
    edges = _reversed(moves)
    live = {state for state, ends in enumerate(final) if ends}
    stack = list(live)
    while stack:
        earlier = {state for _, state in edges[stack.pop()]} - live
        live |= earlier
        stack += earlier
    numbers = {state: number for number, state in enumerate(sorted(live))}
    rows = [
        [(symbol, label, numbers[to]) for symbol, label, to in moves[state] if to in live]
        for state in numbers
    ]
    return Marked(groups, rows, [final[state] for state in numbers])


def minimised(language: Marked) -> Marked:
    """The smallest automaton for the language, which must have at most one move for each state, symbol and label."""
    letters = sorted({move[:2] for row in language.moves for move in row})
    lookups = [{move[:2]: move[2] for move in row} for row in language.moves]
    rows, kept = minimise(
        [[lookup.get(letter, DEAD) for letter in letters] for lookup in lookups], language.final
    )
    moves = [[(*letter, to) for letter, to in zip(letters, row, strict=True) if to != DEAD] for row in rows]
    return Marked(language.groups, moves, [language.final[state] for state in kept])


def symbols_within(groups: Sequence[CharSet], coarser: tuple[CharSet, ...]) -> list[int]:
    """For each group, the index of the coarser group that holds it."""
    table = symbol_table(coarser)
    return [ord(table[group.edges[0]]) for group in groups]


def _shared_groups(first: Marked, second: Marked) -> tuple[tuple[CharSet, ...], list[tuple[int, int]]]:
    """The groups that neither tells apart, and the symbol that each has in the two."""
    groups = tuple(partition(first.groups + second.groups))
    return groups, list(
        zip(symbols_within(groups, first.groups), symbols_within(groups, second.groups), strict=True)
    )


def same_language(first: Marked, second: Marked) -> bool:
    """Whether the two mark every text alike. This is cheaper than `overlay`, which may multiply their states."""
    _, pairs = _shared_groups(first, second)
    states = Numbering((0, 0), MAX_STATES)
    for state, other in states:
        if first.final[state] != second.final[other]:
            return False
        for own, other_own in pairs:
            moves, other_moves = (
                dict(first.by_symbol[state].get(own, ())),
                dict(second.by_symbol[other].get(other_own, ())),
            )
            if moves.keys() != other_moves.keys():
                return False
            for label, after in moves.items():
                states.number((after, other_moves[label]))
    return True


def overlay(first: Marked, second: Marked) -> Marked:
    """The language that has both labellings of each text, with special marks where they disagree."""
    groups, pairs = _shared_groups(first, second)
    states = Numbering((0, 0), MAX_STATES)
    moves = [
        [
            (symbol, _overlaid(label, other_label), states.number((after, other_after)))
            for symbol, (own, other_own) in enumerate(pairs)
            for label, after in first.by_symbol[state].get(own, ())
            for other_label, other_after in second.by_symbol[other].get(other_own, ())
        ]
        for state, other in states
    ]
    return trimmed(groups, moves, [first.final[state] and second.final[other] for state, other in states])


@lru_cache(maxsize=1024)
def _overlaid(first: str, second: str) -> str:
    length = max(len(first), len(second))
    disagreements = {(START, JOIN): FIRST_ONLY, (JOIN, START): SECOND_ONLY}
    pairs = zip(per_byte(first, length), per_byte(second, length), strict=True)
    return "".join(
        one if one == other else disagreements.get((one, other), ONE_DROPS) for one, other in pairs
    )
