"""Finds texts that drive a split pattern's automaton into each state, and suffixes that tell the states apart."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import product

from equivalence.errors import InexpressibleError
from equivalence.inputs.derived.classes import Alphabet
from equivalence.model import Model
from equivalence.patterns import Automaton, automaton
from equivalence.reference.split import as_splits

_MOST_SPELLINGS = 150
# Each transition takes a few hundred texts to test. o200k's pattern has about 500.
_MOST_TRANSITIONS = 3000


class SplitAutomaton:
    """A pattern's automaton, with a shortest text that reaches each state (`paths`).

    Texts are made of `letters`, one for each group of the alphabet. Each of those groups must lie within one of the
    automaton's own.
    """

    def __init__(self, machine: Automaton, alphabet: Alphabet) -> None:
        self.machine = machine
        self._alphabet = alphabet
        self._symbols = [
            next(symbol for symbol, group in enumerate(machine.groups) if member in group)
            for member in alphabet.representatives
        ]
        # Characters of the main groups come first, so that a path is made of them where it can be.
        self.letters = list(dict.fromkeys([*alphabet.main, *alphabet.representatives]))
        self.paths = self._shortest_paths()

    def symbol(self, character: str) -> int:
        """The automaton's input symbol for a character."""
        return self._symbols[self._alphabet.group_of(character)]

    def _shortest_paths(self) -> dict[int, str]:
        paths = {0: ""}
        queue = [0]
        for state in queue:
            for letter in self.letters:
                target = self.machine.next[state][self.symbol(letter)]
                if target >= 0 and target not in paths:
                    paths[target] = paths[state] + letter
                    queue.append(target)
        return paths

    def spellings(self) -> list[str]:
        """Every spelling of the literals in the pattern, such as `'ll`, `'lL` and `'Ll`, and their prefixes.

        The automaton reaches one state by all of them, but a hand-written lexer has a branch for each.
        """
        usual = {self.symbol(member) for member in self._alphabet.main}
        states: dict[str, int] = {}
        starts = [path for path in self.paths.values() if {*map(self.symbol, path)} <= usual]
        # Also start after a letter of each case, even if both lead to one state.
        starts += (letter + path[-1] for path in starts.copy() if len(path) == 2 for letter in "aA")
        queue = [(path, state) for path in dict.fromkeys(starts) if (state := self._state_after(path)) >= 0]
        for path, state in queue:
            row = self.machine.next[state]
            for letter in self.letters:
                target = row[self.symbol(letter)]
                if target not in {-1, *(row[symbol] for symbol in usual)} and len(states) < _MOST_SPELLINGS:
                    states[path + letter] = target
                    queue.append((path + letter, target))
        return list(states)

    def _state_after(self, text: str) -> int:
        state = 0
        for character in text:
            state = self.machine.next[state][self.symbol(character)] if state >= 0 else -1
        return state

    def _run(self, state: int, symbols: Sequence[int]) -> tuple[int, list[tuple[int, int]]]:
        """Runs from a state. Returns where the match ends (-1 if there is none), and the transitions taken."""
        end, taken = -1, []
        for position, symbol in enumerate([*symbols, len(self.machine.groups)]):
            taken.append((state, symbol))
            if self.machine.accepts[state][symbol]:
                end = position
            if position == len(symbols) or (state := self.machine.next[state][symbol]) < 0:
                break
        return end, taken

    def takes(self, text: str, state: int, symbol: int) -> set[int]:
        """The positions at which splitting `text` takes the transition from `state` on `symbol`."""
        symbols, start, positions = [self.symbol(character) for character in text], 0, set()
        while start < len(symbols):
            end, taken = self._run(0, symbols[start:])
            positions |= {start + offset for offset, step in enumerate(taken) if step == (state, symbol)}
            start += max(end, 1)
        return positions

    def suffixes(self) -> list[str]:
        """A few suffixes that tell any two states apart, the dead state included, by where the match ends."""
        short = ("".join(pair) for pair in product(self.letters, repeat=2))
        candidates = ["", *self.letters, *short, *(letter * 3 for letter in self.letters)]
        return self.distinguishing(candidates, lambda _, end: end)

    def distinguishing(self, candidates: Iterable[str], outcome: Callable[[str, int], Hashable]) -> list[str]:
        """Keeps each candidate suffix that tells apart some states which the earlier ones do not.

        `outcome` is given a suffix and the place in it where the match ends, and returns what can be observed of
        that.
        """
        answers: dict[int, tuple[Hashable, ...]] = dict.fromkeys([*self.paths, -1], ())
        chosen = []
        for suffix in candidates:
            symbols = [self.symbol(character) for character in suffix]
            ends = {state: self._run(state, symbols)[0] if state >= 0 else -1 for state in answers}
            outcomes = {end: outcome(suffix, end) for end in set(ends.values())}
            refined = {state: (*answer, outcomes[ends[state]]) for state, answer in answers.items()}
            if len(set(refined.values())) > len(set(answers.values())):
                answers = refined
                chosen.append(suffix)
            if len(set(answers.values())) == len(answers):
                break
        return chosen


def split_automata(model: Model, alphabet: Alphabet) -> tuple[list[SplitAutomaton], list[str]]:
    """The automaton of each of the model's split patterns that has one, and the reason for each that has none."""
    found, reasons = [], []
    for step in model.pre_tokenizers:
        for split in as_splits(step, model.unicode) or ():
            try:
                explored = SplitAutomaton(automaton(split.pattern, model.unicode.regex), alphabet)
                if len(explored.paths) * len(explored.letters) > _MOST_TRANSITIONS:
                    raise InexpressibleError(f"Its automaton has over {_MOST_TRANSITIONS:,} transitions.")
                found.append(explored)
            except InexpressibleError as error:
                reasons.append(str(error))
    return found, reasons
