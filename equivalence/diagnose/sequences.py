"""Reduces the differences on sequences of ids, in decoding and in streams, to a few causes.

The method is that of `diagnosis` for texts: shrink the smallest difference, look for a fault that reproduces it,
and set aside every difference that the faults found so far reproduce. A known difference with no fault accepts
exactly the sequences and wrong outputs that it lists.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, takewhile

from more_itertools import map_reduce

from equivalence.compare.difference import KNOWN, Difference
from equivalence.core.answer import same
from equivalence.core.case import Case, Stream
from equivalence.core.stage import Stage
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.listed_inputs import fingerprint
from equivalence.diagnose.probe import SubjectProbe
from equivalence.diagnose.shrink_ids import shrink_ids
from equivalence.errors import EquivalenceError
from equivalence.faults.catalogue import CATALOGUE
from equivalence.faults.fault import Applied, Evidence, Hook
from equivalence.faults.simulation import Simulation
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases.decoding import control_cases
from equivalence.known.entries import Known
from equivalence.subjects import GaveUp

# Of one stage, this many differences are shrunk without finding a fault before the rest are grouped as they are.
_MOST_UNEXPLAINED = 3
_MOST_FAULTS = 16
# Another fault of the subject may spoil a prediction. A fault is named if that happens to at most this share.
_SPOILED = 0.25
# How many crashes or hangs the shrinking of one may cause.
_MOST_FATAL = 6
# A difference that a fresh process does not repeat is tried after each of so many inputs before it.
_MOST_EARLIER = 3


def _stage(difference: Difference) -> Stage:
    return difference.failure or (Stage.STREAM if isinstance(difference.case.op, Stream) else Stage.DECODE)


def _reproduces(simulation: Simulation, difference: Difference) -> bool:
    return not difference.only_in_bulk and same(simulation.answer(difference.case), difference.actual)


class SequenceDiagnosis:
    """The diagnosis of one subject's sequences under one model. It adds to `causes`, which has those of texts too."""

    def __init__(
        self,
        facts: ModelFacts,
        reference: Simulation,
        probe: SubjectProbe,
        known: Sequence[Known],
        causes: list[Cause],
    ) -> None:
        self._facts = facts
        self._correct = reference.with_faults(())
        self._probe = probe
        self._known = known
        self._causes = causes
        self._pending: list[Difference] = []

    def run(self, differences: Sequence[Difference]) -> None:
        """Gives each difference a cause."""
        if not differences:
            return
        self._pending = sorted(differences, key=lambda d: (d.phase != KNOWN, d.case.size()))
        found = self._faulty_causes()
        for cause, faults in zip(found, accumulate([cause.fault] for cause in found), strict=True):
            cause.differences += self._take_reproduced(self._correct.with_faults([*filter(None, faults)]))
        self._accept_listed()
        self._accept_named()
        # Each difference for which no fault was found, with its smallest form.
        smallest: dict[Difference, Difference] = {}
        while root := self._next_root(smallest):
            smallest[root] = root
            with suppress(GaveUp):
                smallest[root] = self._examine(root)
        for stage, members in map_reduce(self._pending, _stage).items():
            forms = {smallest[d].case: smallest[d] for d in members if d in smallest}
            first, *others = sorted(forms.values(), key=lambda d: d.case.size()) or members[:1]
            self._causes.append(Cause(stage, first, differences=members, examples=others))

    def _faulty_causes(self) -> list[Cause]:
        """The causes so far whose faults can show on ids. A fault of merging cannot, and costs time to simulate."""
        return [
            cause
            for cause in self._causes
            if cause.fault and cause.stage is not Stage.STATE and _can_show_on_ids(cause.fault)
        ]

    def _simulation(self, *more: Applied) -> Simulation:
        """The reference with the faults found so far, and `more`."""
        return self._correct.with_faults([*filter(None, (c.fault for c in self._faulty_causes())), *more])

    def _take(self, differences: list[Difference]) -> list[Difference]:
        taken = set(differences)
        self._pending = [difference for difference in self._pending if difference not in taken]
        return differences

    def _take_reproduced(self, simulation: Simulation) -> list[Difference]:
        return self._take([difference for difference in self._pending if _reproduces(simulation, difference)])

    def _accept_listed(self) -> None:
        """Accepts the differences whose input and wrong output an entry without a fault lists."""
        for entry in (entry for entry in self._known if not entry.faults and not entry.lists_texts):
            outputs = {seen.case: seen.outputs for seen in entry.observations}
            listed = [
                d
                for d in self._pending
                if any(same(d.actual, output) for output in outputs.get(d.case, ()))
                or fingerprint(d) in entry.fingerprints
            ]
            if listed := [difference for difference in listed if not difference.only_in_bulk]:
                self._causes.append(Cause(_stage(listed[0]), listed[0], None, entry, self._take(listed)))

    def _accept_named(self) -> None:
        """Adds the fault of each known difference that explains something, until none does."""
        while self._pending:
            before, used = len(self._pending), {cause.known for cause in self._causes}
            # The entries that were seen on ids are the likeliest, and the quickest to try.
            unused = sorted((e for e in self._known if e not in used), key=lambda entry: entry.lists_texts)
            for entry in takewhile(lambda _: self._pending, unused):
                for fault in (each for each in entry.faults if _can_show_on_ids(each)):
                    # A fault that has no meaning for this model is not what the subject does.
                    with suppress(EquivalenceError):
                        if not (simulation := self._simulation(fault)).unchanged and (
                            taken := self._take_reproduced(simulation)
                        ):
                            self._causes.append(Cause(_stage(taken[0]), taken[0], fault, entry, taken))
            if len(self._pending) == before:
                return

    def _next_root(self, examined: dict[Difference, Difference]) -> Difference | None:
        """The next difference to examine. Those of one stage are taken from small to large, far apart."""
        for members in map_reduce(self._pending, _stage).values():
            count = sum(difference in examined for difference in members)
            fresh = [difference for difference in members if difference not in examined]
            if fresh and count < (1 if fresh[0].fatal else _MOST_UNEXPLAINED):
                return fresh[len(fresh) * count // _MOST_UNEXPLAINED]
        return None

    def _examine(self, root: Difference) -> Difference:
        """Gives `root` a cause if it can. Returns its smallest form."""
        if not self._probe.repeats(root, fresh=True):
            self._explain_by_state(root)
            return root
        smallest = self._shrunk(root)
        if not (root.fatal or self._probe.repeats(smallest, fresh=True)):
            smallest = root
        if len(self._faulty_causes()) < _MOST_FAULTS and (fault := self._name(smallest)):
            explained = self._take_reproduced(self._simulation(fault))
            self._causes.append(Cause(_stage(smallest), smallest, fault, None, explained))
            self._accept_named()
        return smallest

    def _shrunk(self, root: Difference) -> Difference:
        """A smallest difference of the same stage that the faults found so far do not explain."""
        current, smallest, fatal_left = self._simulation(), root, _MOST_FATAL

        def first_failing(cases: Sequence[Case]) -> Case | None:
            nonlocal smallest, fatal_left
            for asked in [[case] for case in cases] if root.fatal else [cases]:
                for found in self._probe.differences(asked, self._correct, root.phase) if fatal_left else ():
                    fatal_left -= found.fatal
                    if found.failure is root.failure and not _reproduces(current, found):
                        smallest = found
                        return found.case
            return None

        with suppress(GaveUp):
            shrink_ids(root.case, first_failing, plain_id=self._plain_id)
        return smallest

    @cached_property
    def _plain_id(self) -> int:
        """The id of "a" or, if the model cannot encode that, its first."""
        return (self._facts.reference.encode("a") or [min(self._facts.model.tokens, default=0)])[-1]

    def _neighbours(self, case: Case) -> list[Case]:
        """The sequence doubled, and with a plain token at each end. They tell a fault from a wider one."""
        steps, plain = case.steps, ((self._plain_id,),)
        return list(map(case.with_steps, (plain + steps, steps + plain, steps * 2)))

    def _name(self, smallest: Difference) -> Applied | None:
        """The fault that reproduces `smallest` and its neighbours, and predicts the controls that it changes.

        Of several, it is the one that explains the most differences.
        """
        if smallest.fatal:
            return None
        case, current = smallest.case, self._simulation()
        evidence = Evidence(
            current.model, case, current.answer(case), smallest.actual, self._facts, self._probe.ask
        )
        controls = control_cases(self._facts, case.op)
        answers = dict(zip(controls, self._probe.ask(controls), strict=True))
        required = {case: answer for case, answer in answers.items() if same(current.answer(case), answer)}
        neighbours = self._neighbours(case)
        required |= zip(neighbours, self._probe.ask(neighbours), strict=True)
        unexplained = {c: current.answer(c) for c in answers if c not in required}

        def predicts(candidate: Simulation) -> bool:
            if not all(same(candidate.answer(control), answer) for control, answer in required.items()):
                return False
            changed = {
                c: a for c, before in unexplained.items() if not same(a := candidate.answer(c), before)
            }
            return sum(not same(answer, answers[c]) for c, answer in changed.items()) <= _SPOILED * len(
                changed
            )

        explained: dict[int, Applied] = {}
        for fault in CATALOGUE.values():
            if not (fault.touches_sequences and fault.applies_to(current.model)):
                continue
            for applied in (Applied(fault, parameters) for parameters in fault.guess(evidence)):
                with suppress(EquivalenceError):
                    candidate = self._simulation(applied)
                    if (
                        applied not in current.faults
                        and _reproduces(candidate, smallest)
                        and predicts(candidate)
                    ):
                        explained.setdefault(sum(_reproduces(candidate, d) for d in self._pending), applied)
        return explained[max(explained)] if explained else None

    def _explain_by_state(self, root: Difference) -> None:
        """Gives a `state` cause to `root`, which a fresh process does not repeat, and to the others of its stage."""
        case, request = root.case, list(root.request)
        place = request.index(case.input) if case.input in request else 0
        how = "in a request of several inputs" if root.only_in_bulk else "after other inputs"
        for earlier in reversed(request[max(place - _MOST_EARLIER, 0) : place]):
            before = Case(earlier, case.op)
            if same(self._probe.ask_fresh_process([before, case])[-1], root.actual):
                how = f"after the ids {list(before.ids)}"
                break
        members = self._take(
            [difference for difference in self._pending if _stage(difference) is _stage(root)]
        )
        self._causes.append(Cause(Stage.STATE, replace(root, how=how), differences=members))


def _can_show_on_ids(applied: Applied) -> bool:
    return applied.fault.touches_sequences or applied.fault.hook is Hook.MODEL
