"""The diagnosis's current guess at how a subject behaves: the reference, with the faults found so far."""

from collections.abc import Sequence

from equivalence.compare.difference import Difference
from equivalence.core.answer import Answer, Failure, same
from equivalence.core.stage import Stage
from equivalence.diagnose.locate import Hunk, hunks, stage_of
from equivalence.faults.simulation import Simulation


class FaultHypothesis:
    """Says which differences a set of faults explains. It remembers its prediction for each difference."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self._predicted: dict[Difference, Answer] = {}

    def expected(self, differences: Sequence[Difference]) -> list[Answer]:
        """The predicted answer for each difference's case.

        Where the subject failed, only a failure is predicted and ids are left empty: the text may be very long.
        """
        new = [difference for difference in differences if difference not in self._predicted]
        answered = [difference for difference in new if not isinstance(difference.actual, Failure)]
        self._predicted.update(
            zip(answered, self.simulation.answers([d.case for d in answered]), strict=True)
        )
        self._predicted |= {d: self.simulation.failure(d.case) or [] for d in new if d not in self._predicted}
        return [self._predicted[difference] for difference in differences]

    def reproduced(self, differences: Sequence[Difference]) -> list[Difference]:
        """The differences whose wrong answer is the predicted one."""
        pairs = zip(differences, self.expected(differences), strict=True)
        return [difference for difference, predicted in pairs if same(difference.actual, predicted)]

    def reproduces(self, *differences: Difference) -> bool:
        return len(self.reproduced(differences)) == len(differences)

    def hunks(self, difference: Difference) -> set[Hunk]:
        """The places at which the subject's answer departs from the predicted one."""
        return hunks(self.simulation.correct, self.expected([difference])[0], difference.actual)

    def stage(self, difference: Difference) -> Stage:
        """The stage that release 0.1.0 would have written for an unexplained difference."""
        (expected,) = self.expected([difference])
        return stage_of(self.simulation.reference, difference.case, expected, difference.actual)
