"""Names causes from the subject's own definition, where it can hand one over.

transformers can give the pipeline that it really built, and a model file that is a subject is its own
definition. Each difference between that and the model is a possible cause. A change is named only if it predicts
the subject's wrong answer, and none of the subject's right answers on control texts goes wrong under it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from equivalence.compare.difference import Difference
from equivalence.core.answer import Answer, same
from equivalence.core.case import Case, has_surrogates
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.probe import SubjectProbe, padded
from equivalence.errors import EquivalenceError
from equivalence.faults.fault import Applied
from equivalence.faults.model_changes import NAMES, Change, as_fault, changes_between
from equivalence.faults.simulation import Simulation
from equivalence.inputs.fixtures import short_fixture_texts
from equivalence.known.entries import Known
from equivalence.model import Model

# Control texts are shorter than this.
_SHORT = 100
# A longer input is shown as it was found.
_WORTH_SHRINKING = 100_000
# After this many differences that the definition gives and the controls do not confirm, it is no longer trusted.
_MOST_REFUTED = 2


class Confirmed(NamedTuple):
    """Some changes as one fault, with its smallest difference and the user's entry that accepts it."""

    fault: Applied
    smallest: Difference
    known: Known | None


class Definition:
    """The changes from `model` to what one subject says it runs. `known` are the known differences that apply."""

    def __init__(self, model: Model, probe: SubjectProbe, known: Sequence[Known]) -> None:
        self._model = model
        self._probe = probe
        self._entries = [entry for entry in known if entry.cause in NAMES and not entry.shipped]
        self._refuted: set[Difference] = set()

    @cached_property
    def _unnamed(self) -> list[Change]:
        """The changes that are not yet part of a cause."""
        built = self._probe.definition()
        return changes_between(self._model, built) if built else []

    def next_cause(self, pending: Sequence[Difference], hypothesis: FaultHypothesis) -> Confirmed | None:
        """The fewest further changes that explain one of the pending differences. None if no more do."""
        answered = [difference for difference in pending if not difference.failure]
        if not (answered and self._unnamed and len(self._refuted) < _MOST_REFUTED):
            return None
        # A wrapper may renumber the ids of the file that it hands over, and yet follow the rest of it.
        rest = [change for change in self._unnamed if change.name != "vocabulary-changed"]
        for changes in (self._unnamed, *[rest] * (0 < len(rest) < len(self._unnamed))):
            with suppress(EquivalenceError):
                if found := self._next_among(changes, answered, hypothesis):
                    return found
        return None

    def _next_among(
        self, changes: Sequence[Change], differences: Sequence[Difference], hypothesis: FaultHypothesis
    ) -> Confirmed | None:
        """Examines the differences that all these changes together predict, until one is confirmed."""
        whole = FaultHypothesis(with_changes(hypothesis.simulation, changes))
        for root in _reproduced_lazily(whole, [each for each in differences if each not in self._refuted]):
            if len(self._refuted) >= _MOST_REFUTED:
                break
            smallest = root
            if len(root.case.text) < _WORTH_SHRINKING:
                smallest = self._probe.shrunk(root, hypothesis, lambda each: not whole.reproduces(each))
            if group := self._fewest(changes, smallest, hypothesis):
                self._unnamed[:] = [change for change in self._unnamed if change not in group]
                fault = as_fault(self._model, group)
                return Confirmed(fault, smallest, self._accepting(fault))
            self._refuted.add(root)
        return None

    def _fewest(
        self, changes: Sequence[Change], smallest: Difference, hypothesis: FaultHypothesis
    ) -> list[Change]:
        """The fewest changes that give the subject's answer to `smallest`, and to each control that it gets right."""
        case = smallest.case
        texts = short_fixture_texts(_SHORT)
        texts += [padded(case.text), case.text[1:], case.text[:-1], case.text * 2] * (len(case.text) < _SHORT)
        observed = self._probe.ask_safely(case.with_text(text) for text in texts if not has_surrogates(text))
        predicted = hypothesis.simulation.answers(list(observed))
        right = {c: a for (c, a), p in zip(observed.items(), predicted, strict=True) if same(a, p)}
        return fewest_changes(hypothesis.simulation, changes, {case: smallest.actual} | right)

    def _accepting(self, fault: Applied) -> Known | None:
        """An entry for this fault, if the user's entries accept every one of its changes."""
        changes = set(fault.parameters["hashes"])
        listing = {
            e: listed for e in self._entries if (listed := changes & {*e.faults[0].parameters["hashes"]})
        }
        return next(iter(listing)) if changes == set().union(*listing.values()) else None


def with_changes(simulation: Simulation, group: Sequence[Change]) -> Simulation:
    """The simulation with these changes made too."""
    return simulation.with_faults([*simulation.faults, as_fault(simulation.correct.model, group)])


def fewest_changes(
    simulation: Simulation, changes: Sequence[Change], answers: dict[Case, Answer]
) -> list[Change]:
    """The fewest of the changes with which the simulation gives all these answers. Empty if no set of them does.

    Single changes and pairs are tried first. Otherwise all are made, and those that are not needed are left out.
    """

    def predicts(group: Sequence[Change]) -> bool:
        with suppress(EquivalenceError):  # Some changes make no sense without others.
            changed = with_changes(simulation, group)
            return all(same(changed.answer(case), answer) for case, answer in answers.items())
        return False

    if small := next(filter(predicts, (g for size in (1, 2) for g in combinations(changes, size))), None):
        return list(small)
    return _without_spare(list(changes), predicts) if predicts(changes) else []


def _without_spare(group: list[Change], predicts: Callable[[Sequence[Change]], bool]) -> list[Change]:
    for change in reversed(group):
        if (rest := [other for other in group if other is not change]) and predicts(rest):
            group = rest
    return group


def _reproduced_lazily(
    hypothesis: FaultHypothesis, differences: Sequence[Difference]
) -> Iterator[Difference]:
    """Yields the differences that the hypothesis reproduces. The first few usually suffice, so they go first."""
    yield from hypothesis.reproduced(differences[:20])
    yield from hypothesis.reproduced(differences[20:])
