"""Tries variations of one wrong text, and says which of them go wrong in the same way."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from equivalence.compare.difference import Difference
from equivalence.core.answer import Answer, Failure, is_fatal, not_probed
from equivalence.core.case import Case
from equivalence.core.stage import Stage
from equivalence.diagnose.effect import effect_of
from equivalence.diagnose.probe import SubjectProbe
from equivalence.faults.simulation import Simulation
from equivalence.subjects import GaveUp

# What one experiment may send, in characters. It is counted and not timed, so that the result is the same everywhere.
EFFORT = 4_000_000
# A text costs this many characters more than it has.
_COST_OF_A_TEXT = 300
# However long the example is, the full effort allows this many texts.
_FEWEST_TEXTS = 30
_MOST_FATAL = {Stage.CRASH: 20, Stage.TIMEOUT: 3}

# True: wrong as the example is. False: right. None: not asked, or wrong in another way.
Outcome = bool | None
Excused = Callable[[Sequence[Difference]], Collection[Difference]]


def simulated_answers(
    simulation: Simulation, cases: Sequence[Case], example: Difference
) -> dict[Case, Answer]:
    """The answers to variations of `example`. If that is a failure, ids are left empty: the texts may be very long."""
    if example.failure:
        return {case: simulation.failure(case) or [] for case in cases}
    return dict(zip(cases, simulation.answers(cases), strict=True))


class Experiment:
    """Compares `wrong`, a subject or the simulation of its fault, with `baseline` on variations of `example`.

    `excused` says which of some wrong answers a known difference accepts. Those count as right.
    """

    def __init__(
        self,
        example: Difference,
        baseline: Simulation,
        wrong: SubjectProbe | Simulation,
        effort: int = EFFORT,
        excused: Excused = lambda _: (),
    ) -> None:
        self._excused = excused
        self.example = example
        self.baseline = baseline
        self._wrong = wrong
        cost = len(example.case.text) + _COST_OF_A_TEXT
        self._effort = effort = max(effort, _FEWEST_TEXTS * cost * effort // EFFORT)
        self._fatal_left = _MOST_FATAL.get(example.failure or Stage.ERROR, 0)
        self._costly = example.fatal and isinstance(wrong, SubjectProbe)
        # About how many texts each question may take. A long text, a crash or a hang allows only a few.
        self.breadth = 4 if self._costly else max(effort // cost // 10, 3)
        self._outcomes: dict[Case, Outcome] = {}
        # Each variation that went wrong as the example does, with the answer.
        self.failing: dict[Case, Answer] = {example.case: example.actual}
        self.effect = example.failure or effect_of(
            baseline.correct, baseline.answers([example.case])[0], example.actual
        )

    @property
    def features(self) -> frozenset[str] | None:
        """The subject's features. A simulation has them all, and gives None."""
        return self._wrong.features if isinstance(self._wrong, SubjectProbe) else None

    def outcomes(self, texts: Sequence[str]) -> list[Outcome]:
        """The outcome for each text, with the example's operation."""
        return self.outcomes_of_cases(list(map(self.example.case.with_text, texts)))

    def outcomes_of_cases(self, cases: Sequence[Case]) -> list[Outcome]:
        """The outcome for each case. Once the effort is spent, or the subject is given up on, they are None."""
        new = []
        for case in dict.fromkeys(cases):
            if case not in self._outcomes and self._effort > 0:
                self._effort -= len(case.text) + _COST_OF_A_TEXT
                new.append(case)
        answers = {case: answer for case, answer in self.ask(new).items() if not not_probed(answer)}
        expected = simulated_answers(self.baseline, list(answers), self.example)
        for case, actual in answers.items():
            ignored = self.example.failure and not isinstance(actual, Failure)
            effect = None if ignored else effect_of(self.baseline.correct, expected[case], actual)
            self._outcomes[case] = effect is not None and (effect is self.effect or None)
        wrong = [Difference(c, actual, "") for c, actual in answers.items() if self._outcomes[c] is not False]
        with suppress(GaveUp):
            self._outcomes |= {difference.case: False for difference in self._excused(wrong)}
        self.failing |= {case: actual for case, actual in answers.items() if self._outcomes[case]}
        return [self._outcomes.get(case) for case in cases]

    def ask(self, cases: Sequence[Case]) -> dict[Case, Answer]:
        """The wrong side's answers, to as many of the cases as it can be asked."""
        if isinstance(self._wrong, Simulation):
            return simulated_answers(self._wrong, cases, self.example)
        answers: dict[Case, Answer] = {}
        with suppress(GaveUp):
            if not self._costly:
                return self._wrong.ask_safely(cases)
            for case in cases:
                if self._fatal_left > 0:
                    answers[case] = self._wrong.ask_variation(self.example, case)
                    self._fatal_left -= is_fatal(answers[case])
        return answers
