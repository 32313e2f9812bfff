"""Differences that no fault explains: which of them to examine, and how they become a few findings."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import zip_longest

from equivalence.compare.difference import Cause, Difference
from equivalence.core.case import Op
from equivalence.core.stage import Stage
from equivalence.diagnose.fault_hypothesis import FaultHypothesis

# How many differences of one sort are shrunk in vain, before the rest of it are grouped as they are.
_MOST: dict[Hashable, int] = {
    Op.ENCODE: 8,
    Op.SPLIT: 2,
    Op.DECODE: 2,
    Stage.ERROR: 4,
    Stage.CRASH: 2,
    Stage.TIMEOUT: 1,
}
_CANDIDATES_OF_A_PHASE = 50
# The tokens of a longer text say little about a stage.
_PLACEABLE = 1000


def _sort(difference: Difference) -> Hashable:
    return difference.failure or difference.case.op


def _by_turns(differences: Sequence[Difference], examined: list[str]) -> Iterator[Difference]:
    """An even sample of each phase, the one examined least first."""
    by_phase = defaultdict(list)
    for difference in differences:
        by_phase[difference.phase].append(difference)
    queues = (by_phase[phase] for phase in sorted(by_phase, key=examined.count))
    samples = (queue[:: 1 + len(queue) // _CANDIDATES_OF_A_PHASE] for queue in queues)
    return (difference for row in zip_longest(*samples) for difference in row if difference)


class Unexplained:
    def __init__(self, *, brief: bool) -> None:
        self._brief = brief
        # Each difference that was given up on, with its smallest form.
        self._smallest: dict[Difference, Difference] = {}
        self._groups: dict[Stage, Cause] = {}

    def add(self, root: Difference, smallest: Difference) -> None:
        self._smallest[root] = smallest

    def like(self, difference: Difference) -> list[Difference]:
        return [root for root in self._smallest if _sort(root) == _sort(difference)]

    def drop_solved(self, theory: FaultHypothesis) -> None:
        """What was a mystery may have been two faults in one text."""
        self._smallest = {root: d for root, d in self._smallest.items() if not theory.reproduces(d)}

    def next_root(self, pending: Sequence[Difference], theory: FaultHypothesis) -> Difference | None:
        """The first difference of some sort or, once that is given up on, one that is unlike it."""
        by_sort = defaultdict(list)
        for difference in pending:
            by_sort[_sort(difference)].append(difference)
        for sort, differences in by_sort.items():
            if not (roots := self.like(differences[0])):
                return differences[0]
            if len(roots) < _MOST[sort] and not self._brief:
                candidates = _by_turns(differences, [root.phase for root in roots])
                if root := next((d for d in candidates if self._is_new(d, roots, theory)), None):
                    return root
        return None

    def _is_new(self, difference: Difference, roots: Sequence[Difference], theory: FaultHypothesis) -> bool:
        if difference in roots:
            return False
        if difference.failure:
            return not any(self._smallest[root].case.text in difference.case.text for root in roots)
        seen = (theory.hunks(d) for root in roots for d in (root, self._smallest[root]))
        return bool(theory.hunks(difference).difference(*seen))

    def group(self, pending: Sequence[Difference], theory: FaultHypothesis) -> list[Cause]:
        """One cause for each stage that an examined difference pointed to; the others join the likeliest."""
        groups, left = self._groups, set(pending)
        shrunk = (smallest for root, smallest in self._smallest.items() if root in left)
        for smallest in sorted(shrunk, key=lambda difference: difference.case.size()):
            stage = theory.stage(smallest)
            cause = groups.setdefault(stage, Cause(stage, smallest))
            if all(smallest.case != shown.case for shown in (cause.smallest, *cause.examples)):
                cause.examples.append(smallest)
        stages = [stage for stage, cause in groups.items() if not cause.smallest.failure]
        if len(stages) != 1:
            # One batch is quicker than a text at a time.
            theory.expected([d for d in pending if len(d.case.text) <= _PLACEABLE])
        for difference in pending:
            stage = self._likeliest(difference, stages, theory)
            groups.setdefault(stage, Cause(stage, difference)).differences.append(difference)
        return list(groups.values())

    def _likeliest(self, difference: Difference, stages: Sequence[Stage], theory: FaultHypothesis) -> Stage:
        if difference.failure or difference in self._smallest or not stages:
            return theory.stage(self._smallest.get(difference, difference))
        if len(stages) == 1 or len(difference.case.text) > _PLACEABLE:
            return stages[0]
        return stage if (stage := theory.stage(difference)) in stages else stages[0]
