"""One way in which a fault shows: a smallest input, its trigger, and how that trigger did on fresh texts."""

from collections.abc import Sequence
from dataclasses import dataclass

from equivalence.compare.difference import Difference
from equivalence.core.stage import Stage
from equivalence.diagnose.effect import Effect
from equivalence.diagnose.experiment import Experiment
from equivalence.diagnose.found_trigger import Found
from equivalence.triggers.instances import near_misses
from equivalence.triggers.trigger import Trigger

_MOST_NEAR_MISSES = 40


@dataclass(frozen=True, eq=False)
class Form:
    smallest: Difference
    trigger: Trigger
    effect: Effect | None
    stage: Stage
    # For each fresh instance, whether it went wrong.
    instances: Sequence[bool]
    # For each near miss, whether it went wrong.
    near_misses: dict[str, bool]
    # The fault moves a cut, which changes the ids only where the vocabulary has a token across it.
    moves_a_cut: bool = False

    @classmethod
    def checked(cls, found: Found, experiment: Experiment, stage: Stage) -> "Form":
        """Tries a trigger on fresh instances and on near misses."""
        misses = near_misses(found.trigger, found.example)[: min(_MOST_NEAR_MISSES, experiment.breadth)]
        rows = zip(misses, experiment.outcomes(misses), strict=True)
        return cls(
            experiment.example,
            found.trigger,
            experiment.effect,
            stage,
            found.random_outcomes(experiment, seed=1),
            {text: wrong for text, wrong in rows if wrong is not None},
            stage is Stage.SPLIT and bool(found.cuts),
        )
