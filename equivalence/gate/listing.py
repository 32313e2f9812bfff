"""Accepting a difference that no fault explains, by listing its inputs and their exact wrong outputs."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from equivalence.faults.faulty import Faulty, same
from equivalence.gate.known import Observation
from equivalence.gate.place import hunks
from equivalence.inputs.case import Case, Output


class Listing:
    """A longer text is covered if each place where it goes wrong goes wrong as a listed input inside it does."""

    def __init__(self, oracle: Faulty, observations: Iterable[Observation] = ()) -> None:
        self._oracle = oracle
        self._texts: dict[Hashable, list[str]] = defaultdict(list)
        self.observations: list[Observation] = []
        for observation in observations:
            self.add(observation)

    def add(self, observation: Observation) -> None:
        self.observations.append(observation)
        case = observation.case
        expected = self._oracle.answer(case)
        for output in observation.outputs:
            for hunk in hunks(self._oracle.sound, expected, output):
                self._texts[case.op, hunk].append(case.text)

    def covers(self, case: Case, expected: Output, actual: Output) -> bool:
        return not same(expected, actual) and all(
            any(text in case.text for text in self._texts.get((case.op, hunk), ()))
            for hunk in hunks(self._oracle.sound, expected, actual)
        )
