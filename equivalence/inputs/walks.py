"""Texts that drive a pattern's automaton into each state, and that then tell the states apart."""

from collections.abc import Sequence
from itertools import product

from equivalence.errors import InexpressibleError
from equivalence.inputs.classes import Alphabet
from equivalence.model import Model
from equivalence.patterns import Automaton, automaton
from equivalence.reference.split import as_splits


class Walker:
    """One automaton, read with the characters of an alphabet whose groups refine the automaton's own."""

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

    def _run(self, state: int, symbols: Sequence[int]) -> tuple[int, list[tuple[int, int]]]:
        """Where the match ends (-1: nowhere), and the transitions taken on the way."""
        end, taken = -1, []
        for position, symbol in enumerate([*symbols, len(self.machine.groups)]):
            taken.append((state, symbol))
            if self.machine.accepts[state][symbol]:
                end = position
            if position == len(symbols) or (state := self.machine.next[state][symbol]) < 0:
                break
        return end, taken

    def takes(self, text: str, state: int, symbol: int) -> set[int]:
        """The positions in `text` at which splitting it takes that transition."""
        symbols, start, positions = [self.symbol(character) for character in text], 0, set()
        while start < len(symbols):
            end, taken = self._run(0, symbols[start:])
            positions |= {start + offset for offset, step in enumerate(taken) if step == (state, symbol)}
            start += max(end, 1)
        return positions

    def suffixes(self) -> list[str]:
        """A few texts such that any two states, and a dead match, end the match differently on one of them."""
        short = ("".join(pair) for pair in product(self.letters, repeat=2))
        candidates = ["", *self.letters, *short, *(letter * 3 for letter in self.letters)]
        answers: dict[int, tuple[int, ...]] = dict.fromkeys([*self.paths, -1], ())
        chosen = []
        for suffix in candidates:
            symbols = [self.symbol(character) for character in suffix]
            refined = {
                state: (*answer, self._run(state, symbols)[0] if state >= 0 else -1)
                for state, answer in answers.items()
            }
            if len(set(refined.values())) > len(set(answers.values())):
                answers = refined
                chosen.append(suffix)
            if len(set(answers.values())) == len(answers):
                break
        return chosen


def walkers(model: Model, alphabet: Alphabet) -> tuple[list[Walker], list[str]]:
    """A walker for each cut of the model that has an automaton, and why each of the others has none."""
    found, reasons = [], []
    for step in model.pre_tokenizers:
        for split in as_splits(step, model.unicode) or ():
            try:
                found.append(Walker(automaton(split.pattern, model.unicode.regex), alphabet))
            except InexpressibleError as error:
                reasons.append(str(error))
    return found, reasons
