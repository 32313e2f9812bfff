"""Accepts a difference by its trigger, and takes the trigger out so that the rest of the text can be checked.

A text is covered if it is wrong only where it holds an accepted trigger, and there only in the accepted way:
`accepted_way` and `accepted_offsets` decide that. The subject is then asked about the text without the triggers,
and must be right.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from equivalence.compare.difference import Difference
from equivalence.core.answer import Answer, Failure, same
from equivalence.core.case import Case, Offsets, Operation, PreTokenize
from equivalence.diagnose.accepted_failures import parts_without_trigger
from equivalence.diagnose.accepted_offsets import OffsetSite, jumps, offsets_follow
from equivalence.diagnose.accepted_way import Site, Way, follows
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.probe import SubjectProbe
from equivalence.diagnose.side_by_side import SideBySide
from equivalence.diagnose.stored_trigger import StoredTrigger
from equivalence.diagnose.unexplained import sort_of
from equivalence.faults.simulation import Simulation
from equivalence.known.entries import Known
from equivalence.model import Model

# Of the places at which a failing text holds a trigger, so many are asked about alone.
_MOST_ASKED_ALONE = 3

# A trigger, and the edges of its parts in one text.
Place = tuple[StoredTrigger, list[int]]


class AcceptedTriggers:
    """The triggers of the user's known differences, for one subject."""

    def __init__(self, known: Sequence[Known], model: Model, probe: SubjectProbe) -> None:
        self._probe = probe
        self._all = StoredTrigger.all_of(known, model)
        self._answers: dict[Case, Answer] = {}
        self._judge: _Judge | None = None

    def covered(
        self, differences: Sequence[Difference], hypothesis: FaultHypothesis
    ) -> dict[Known, list[Difference]]:
        """The differences that each entry covers, provided that the rest of their texts is right."""
        holding = {d: triggers for d in differences if (triggers := self._in(d))} if self._all else {}
        if not holding:
            return {}
        if not (self._judge and self._judge.simulation is hypothesis.simulation):
            self._judge = _Judge(self, hypothesis.simulation)
        places = {
            d: [(each, edges) for each in triggers for edges in each.trigger.places(d.case.text)]
            for d, triggers in holding.items()
            if not d.failure
        }
        # A text that is only a trigger is asked again too, since its wrong answer may depend on an earlier text.
        self.ask(_alone(d.case, edges) for d, found in places.items() for _, edges in found)
        expected = dict(zip(places, hypothesis.expected(list(places)), strict=True))
        covered: dict[Known, list[Difference]] = {}
        for wrong, triggers in holding.items():
            if wrong.failure:
                accepted = next((each for each in triggers if self._fails_alone(each, wrong)), None)
            else:
                accepted = self._judge.explaining(wrong, expected[wrong], places[wrong])
            if accepted:
                covered.setdefault(accepted.entry, []).append(wrong)
        return covered

    def rest(self, difference: Difference) -> list[str]:
        """The text in a few parts, none of which holds an accepted trigger."""
        op = difference.case.op
        triggers = [each for each in self._all if type(each.example.case.op) is type(op)]
        triggers += self._in(difference)
        parts = parts_without_trigger(difference.case, lambda case: any(t.is_in(case) for t in triggers))
        return list(filter(None, parts))

    def ask(self, cases: Iterable[Case]) -> list[Answer]:
        """The subject's answers. No case is put to it twice."""
        cases = list(cases)
        new = [case for case in dict.fromkeys(cases) if case not in self._answers]
        self._answers.update(zip(new, self._probe.ask(new), strict=True))
        return [self._answers[case] for case in cases]

    def own_instances(self, accepted: StoredTrigger) -> list[Case]:
        """The trigger's fixed instances, less those that hold another entry's trigger which its example does not."""
        example = accepted.example
        others = [
            each
            for each in self._all
            if each.entry is not accepted.entry
            and sort_of(each.example) == sort_of(example)
            and not each.is_in(example.case)
        ]
        return [case for case in accepted.instances() if not any(each.is_in(case) for each in others)]

    def _in(self, difference: Difference) -> list[StoredTrigger]:
        sort = sort_of(difference)
        return [each for each in self._all if sort_of(each.example) == sort and each.is_in(difference.case)]

    def _fails_alone(self, accepted: StoredTrigger, failed: Difference) -> bool:
        """Whether the subject fails alike on the trigger with only its two neighbours. A crash is not tried again."""
        texts = list(dict.fromkeys(accepted.trigger.excerpts(failed.case.text)))[:_MOST_ASKED_ALONE]
        answers = (self.ask([failed.case.with_text(text)])[0] for text in texts)
        return failed.fatal or any(same(answer, failed.actual) for answer in answers)


def _alone(case: Case, edges: Sequence[int]) -> Case:
    return case.with_text(case.text[edges[0] : edges[-1]])


class _Judge:
    """Judges wrong answers against one simulation: the reference with the faults that have been named."""

    def __init__(self, triggers: AcceptedTriggers, simulation: Simulation) -> None:
        self._triggers = triggers
        self.simulation = simulation
        self._way = cache(self._measure_way)
        self._jumps = cache(self._measure_jumps)
        self._answers = cache(self._both_answers)
        self._side_by_side = cache(self._lay_out)

    def explaining(
        self, wrong: Difference, expected: Answer, places: Sequence[Place]
    ) -> StoredTrigger | None:
        """One of the triggers in the text, if together they account for the wrong answer."""
        if isinstance(expected, Failure) or same(expected, wrong.actual):
            return None
        case = wrong.case
        if isinstance(case.op, Offsets):
            spans = [OffsetSite(e[0], e[-1], self._jumps_at(each, _alone(case, e))) for each, e in places]
            explained = offsets_follow(expected, wrong.actual, spans)
        else:
            pieces = isinstance(case.op, PreTokenize)
            alone = ((each, edges, self._side_by_side(_alone(case, edges))) for each, edges in places)
            sites = [
                Site(self._way(each, pieces), edges, answers) for each, edges, answers in alone if answers
            ]
            explained = follows(SideBySide(self.simulation.reference, case, expected, wrong.actual), sites)
        if not explained:
            return None
        return next((each for each, e in places if not same(*self._answers(_alone(case, e)))), places[0][0])

    def _both_answers(self, case: Case) -> tuple[Answer, Answer]:
        return self.simulation.answers([case])[0], self._triggers.ask([case])[0]

    def _lay_out(self, case: Case) -> SideBySide | None:
        """Both answers to a case. None if either is a failure."""
        answers = self._answers(case)
        failed = any(isinstance(answer, Failure) for answer in answers)
        return None if failed else SideBySide(self.simulation.reference, case, *answers)

    def _measure_way(self, accepted: StoredTrigger, pieces: bool) -> Way:
        """The way of a trigger. For `pieces`, the instances' pieces count too: they show cuts that no ids do."""
        cases = self._triggers.own_instances(accepted)
        ops: list[Operation] = [PreTokenize()] * pieces
        cases += [replace(case, op=op) for op in ops for case in cases]
        cases += [_alone(case, next(accepted.trigger.places(case.text))) for case in cases]
        cases = [case for case in dict.fromkeys(cases) if accepted.trigger.is_in(case.text)]
        self._triggers.ask(cases)
        return Way.of(accepted.trigger, list(filter(None, map(self._side_by_side, cases))))

    def _measure_jumps(self, accepted: StoredTrigger) -> frozenset[int]:
        self._triggers.ask(cases := self._triggers.own_instances(accepted))
        return frozenset(jump.size for case in cases for jump in jumps(*self._answers(case)))

    def _jumps_at(self, accepted: StoredTrigger, alone: Case) -> frozenset[int]:
        """The jumps that are accepted at one place. Those of a run may depend on its length."""
        is_run = any(part.step for part in accepted.trigger.parts)
        return self._jumps(accepted) | {jump.size for jump in jumps(*self._answers(alone)) if is_run}
