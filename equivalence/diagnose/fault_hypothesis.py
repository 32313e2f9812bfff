"""What a subject is taken to be so far: the reference, with the faults that have been found in it."""

from collections.abc import Sequence

from equivalence.compare.difference import Difference
from equivalence.core.case import Output
from equivalence.core.stage import Stage
from equivalence.diagnose.locate import Hunk, hunks, stage_of
from equivalence.faults.simulation import Simulation, same
from equivalence.subjects import Failure


class FaultHypothesis:
    """Remembers the oracle's output for each difference that it is asked about."""

    def __init__(self, oracle: Simulation) -> None:
        self.oracle = oracle
        self._outputs: dict[Difference, Output] = {}

    def expected(self, differences: Sequence[Difference]) -> list[Output]:
        """A failure needs no ids to be told from them, and its text may be a million characters long."""
        new = [difference for difference in differences if difference not in self._outputs]
        answered = [difference for difference in new if not isinstance(difference.actual, Failure)]
        self._outputs.update(zip(answered, self.oracle.answers([d.case for d in answered]), strict=True))
        self._outputs |= {d: self.oracle.failure(d.case) or [] for d in new if d not in self._outputs}
        return [self._outputs[difference] for difference in differences]

    def reproduced(self, differences: Sequence[Difference]) -> list[Difference]:
        pairs = zip(differences, self.expected(differences), strict=True)
        return [difference for difference, output in pairs if same(difference.actual, output)]

    def reproduces(self, *differences: Difference) -> bool:
        return len(self.reproduced(differences)) == len(differences)

    def hunks(self, difference: Difference) -> set[Hunk]:
        return hunks(self.oracle.correct, self.expected([difference])[0], difference.actual)

    def stage(self, difference: Difference) -> Stage:
        (expected,) = self.expected([difference])
        return stage_of(self.oracle.reference, difference.case, expected, difference.actual)
