"""Chooses which of the differences that no fault explains to examine, and groups them into a few findings."""

from collections.abc import Hashable, Iterator, Sequence

from more_itertools import interleave_longest, map_reduce

from equivalence.compare.difference import Difference
from equivalence.core.stage import Stage
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.fault_hypothesis import FaultHypothesis

# How many differences of one sort are shrunk without finding a fault, before the rest are grouped as they are.
_MOST: dict[Hashable, int] = {"encode": 8, Stage.ERROR: 4, Stage.TIMEOUT: 1}
_MOST_OF_OTHER_SORTS = 2
_CANDIDATES_OF_A_PHASE = 50
# The tokens of a longer text say little about a stage.
_PLACEABLE = 1000


def _sort(difference: Difference) -> Hashable:
    """The kind of failure, or else the operation."""
    return difference.failure or difference.case.op.name


def _by_turns(differences: Sequence[Difference], examined: list[str]) -> Iterator[Difference]:
    """Yields a sample of each phase's differences in turn, starting with the phase that was examined least."""
    by_phase = map_reduce(differences, lambda difference: difference.phase)
    queues = (by_phase[phase] for phase in sorted(by_phase, key=examined.count))
    samples = (queue[:: 1 + len(queue) // _CANDIDATES_OF_A_PHASE] for queue in queues)
    return interleave_longest(*samples)


class Unexplained:
    """The differences that were shrunk and for which no fault was found."""

    def __init__(self, *, brief: bool) -> None:
        self._brief = brief
        # Each difference that was given up on, with its smallest form.
        self._smallest: dict[Difference, Difference] = {}
        self._groups: dict[Stage, Cause] = {}

    def add(self, root: Difference, smallest: Difference) -> None:
        self._smallest[root] = smallest

    def like(self, difference: Difference) -> list[Difference]:
        """Those of the same sort."""
        return [root for root in self._smallest if _sort(root) == _sort(difference)]

    def drop_solved(self, hypothesis: FaultHypothesis) -> None:
        """Forgets those that the hypothesis now explains, as when one text had two faults."""
        self._smallest = {root: d for root, d in self._smallest.items() if not hypothesis.reproduces(d)}

    def next_root(self, pending: Sequence[Difference], hypothesis: FaultHypothesis) -> Difference | None:
        """The next difference to examine: the first of its sort, or one that goes wrong in a way not yet seen."""
        for sort, differences in map_reduce(pending, _sort).items():
            if not (roots := self.like(differences[0])):
                return differences[0]
            if len(roots) < _MOST.get(sort, _MOST_OF_OTHER_SORTS) and not self._brief:
                candidates = _by_turns(differences, [root.phase for root in roots])
                if root := next((d for d in candidates if self._is_new(d, roots, hypothesis)), None):
                    return root
        return None

    def _is_new(
        self, difference: Difference, roots: Sequence[Difference], hypothesis: FaultHypothesis
    ) -> bool:
        if difference in roots:
            return False
        if difference.failure:
            return not any(self._smallest[root].case.text in difference.case.text for root in roots)
        seen = (hypothesis.hunks(d) for root in roots for d in (root, self._smallest[root]))
        return bool(hypothesis.hunks(difference).difference(*seen))

    def group(self, pending: Sequence[Difference], hypothesis: FaultHypothesis) -> list[Cause]:
        """One cause for each stage that an examined difference pointed to; the others join the likeliest."""
        groups, left = self._groups, set(pending)
        shrunk = (smallest for root, smallest in self._smallest.items() if root in left)
        for smallest in sorted(shrunk, key=lambda difference: difference.case.size()):
            stage = hypothesis.stage(smallest)
            cause = groups.setdefault(stage, Cause(stage, smallest))
            if all(smallest.case != shown.case for shown in (cause.smallest, *cause.examples)):
                cause.examples.append(smallest)
        stages = [stage for stage, cause in groups.items() if not cause.smallest.failure]
        if len(stages) != 1:
            # One batch is quicker than a text at a time.
            hypothesis.expected([d for d in pending if len(d.case.text) <= _PLACEABLE])
        for difference in pending:
            stage = self._likeliest(difference, stages, hypothesis)
            groups.setdefault(stage, Cause(stage, difference)).differences.append(difference)
        return list(groups.values())

    def _likeliest(
        self, difference: Difference, stages: Sequence[Stage], hypothesis: FaultHypothesis
    ) -> Stage:
        if difference.failure or difference in self._smallest or not stages:
            return hypothesis.stage(self._smallest.get(difference, difference))
        if len(stages) == 1 or len(difference.case.text) > _PLACEABLE:
            return stages[0]
        return stage if (stage := hypothesis.stage(difference)) in stages else stages[0]
