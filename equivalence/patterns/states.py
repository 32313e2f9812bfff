"""Helpers for building automata: numbering states as they are found, and minimising."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Generic, TypeVar

from equivalence.errors import InexpressibleError

DEAD = -1

State = TypeVar("State", bound=Hashable)


class Numbering(Generic[State]):
    """Numbers states from 0. Iteration includes the states that are added meanwhile, so it searches breadth first."""

    def __init__(self, first: State, limit: int) -> None:
        self.states = [first]
        self._numbers = {first: 0}
        self._limit = limit

    def number(self, state: State) -> int:
        """The number of a state, which is added if it is new. Raises InexpressibleError past the limit."""
        number = self._numbers.setdefault(state, len(self.states))
        if number == len(self.states):
            if number >= self._limit:
                raise InexpressibleError(f"it needs more than {self._limit:,} states")
            self.states.append(state)
        return number

    def __iter__(self) -> Iterator[State]:
        return iter(self.states)


def minimise(
    rows: Sequence[Sequence[int]], outputs: Sequence[Hashable]
) -> tuple[list[tuple[int, ...]], list[int]]:
    """Merges the states that give the same outputs on every input.

    `rows[state][symbol]` is the next state or DEAD. Returns the new rows, and one old state for each. States keep the
    order in which they first occur.
    """
    keys: Sequence[Hashable] = outputs
    count = 0
    while True:
        numbers: dict[Hashable, int] = {}
        blocks = [numbers.setdefault(key, len(numbers)) for key in keys] + [DEAD]
        merged = [tuple(map(blocks.__getitem__, row)) for row in rows]
        if len(numbers) == count:
            break
        count, keys = len(numbers), list(zip(blocks, merged, strict=False))
    firsts: dict[int, int] = {}
    for state, block in enumerate(blocks[:-1]):
        firsts.setdefault(block, state)
    return [merged[state] for state in firsts.values()], list(firsts.values())
