"""A trigger that was found, with what is needed to try it on fresh instances."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from random import Random
from typing import NamedTuple

from equivalence.diagnose.effect import Recut, SplitText
from equivalence.diagnose.experiment import Experiment, Outcome
from equivalence.triggers.instances import Instance, random_instance
from equivalence.triggers.trigger import Trigger, Unit, length

# The cuts of a longer text are not worked out.
_LONGEST_RECUT = 5000
_INSTANCES = 40


class Cut(NamedTuple):
    """A cut that the wrong side adds or removes, at an offset in characters from the start of one part."""

    part: int
    offset: int
    added: bool


@dataclass(frozen=True)
class Found:
    """A trigger, and the example's text for each of its parts."""

    trigger: Trigger
    example: Instance
    # The wrong side cuts the text in other places. That shows only where the vocabulary has a token across one.
    cuts: tuple[Cut, ...] = ()

    def hides(self, experiment: Experiment, instance: Sequence[str], before: str = "") -> bool:
        """Whether the vocabulary would hide those cuts in this instance, so that right ids prove nothing."""
        if not self.cuts or len(text := before + "".join(instance)) > _LONGEST_RECUT:
            return False
        starts = list(accumulate(map(len, (before, *instance))))
        offsets = (min(starts[cut.part] + cut.offset, starts[cut.part + 1]) for cut in self.cuts)
        places = [
            (length(text[:at], Unit.BYTES), cut.added) for at, cut in zip(offsets, self.cuts, strict=True)
        ]
        recut = Recut(*(frozenset(at for at, added in places if added is side) for side in (True, False)))
        split = SplitText(experiment.baseline.reference, experiment.example.case.with_text(text))
        # In a stretch of any text, the model may happen to have that cut itself.
        by_chance = all(self.trigger.parts[cut.part].is_padding for cut in self.cuts)
        return split.hides(recut) or (by_chance and recut.added <= (split.cuts or set()))

    def outcomes(self, experiment: Experiment, instances: Sequence[Instance]) -> list[Outcome]:
        """The outcome of each instance. It is None for a right one in which the vocabulary hides the cuts."""
        rows = zip(instances, experiment.outcomes(list(map("".join, instances))), strict=True)
        return [None if wrong is False and self.hides(experiment, each) else wrong for each, wrong in rows]

    def random_outcomes(self, experiment: Experiment, seed: int, count: int = _INSTANCES) -> list[bool]:
        """The outcomes of up to `count` random instances, without those that are None."""
        random = Random(seed)
        tries = min(count * (3 if self.cuts else 1), experiment.breadth)
        drawn = [random_instance(self.trigger, self.example, random) for _ in range(tries)]
        if self.cuts:
            # Few random texts have a token across a cut, so each part is as likely to stay as it is.
            drawn = [list(map(random.choice, zip(each, self.example, strict=True))) for each in drawn]
        instances = list({"".join(instance): instance for instance in drawn}.values())
        return [outcome for outcome in self.outcomes(experiment, instances) if outcome is not None][:count]


def wrong_cuts(experiment: Experiment, instance: Instance) -> tuple[Cut, ...]:
    """The change of the split that gives the wrong ids of an instance. Empty if no small change does."""
    case = experiment.example.case.with_text("".join(instance))
    actual = experiment.failing.get(case)
    if not (isinstance(actual, list) and len(case.text) <= _LONGEST_RECUT):
        return ()
    split = SplitText(experiment.baseline.reference, case)
    if not (recut := split.recut_giving(actual)):
        return ()
    starts, cuts = list(accumulate(map(len, instance), initial=0)), []
    for byte in sorted(recut.added | recut.removed):
        at = len(split.data[:byte].decode(errors="ignore"))
        part = bisect_right(starts, at) - 1
        cuts.append(Cut(part, at - starts[part], byte in recut.added))
    return tuple(cuts)
