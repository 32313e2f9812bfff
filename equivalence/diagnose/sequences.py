"""Reduces the differences on sequences of ids, in decoding and in streams, to a few causes.

The method is that of `diagnosis` for texts: shrink the smallest difference, look for a fault that reproduces it,
and set aside every difference that the faults found so far reproduce. Where no fault does, the difference's
trigger is found, and the others that hold it are set aside.

A decoder's fault shows on the ids of a text, on other ids and in streams. It is reported as one cause, with an input
of the first of those kinds on which it shows.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, takewhile

from more_itertools import map_reduce

from equivalence.compare.difference import DIAGNOSIS, KNOWN, Difference
from equivalence.core.answer import same
from equivalence.core.case import Case, RoundTrip
from equivalence.core.stage import Stage
from equivalence.diagnose.accepted_failures import sequences_without_trigger
from equivalence.diagnose.accepted_sequences import AcceptedSequences, as_decoding
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.listed_inputs import fingerprint
from equivalence.diagnose.probe import SubjectProbe
from equivalence.diagnose.sequence_groups import grouped, sequence_stage, shows
from equivalence.diagnose.sequence_trigger import SequenceForm, find_sequence_form
from equivalence.diagnose.shrink_ids import shrink_ids
from equivalence.errors import EquivalenceError
from equivalence.faults.catalogue import CATALOGUE
from equivalence.faults.fault import Applied, Evidence, Hook
from equivalence.faults.simulation import Simulation
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases.decoding import control_cases
from equivalence.known.entries import Known
from equivalence.subjects import GaveUp
from equivalence.triggers.token_kinds import vocabulary_of

# Of one stage, this many differences are shrunk without finding a fault before the rest are grouped as they are.
_MOST_UNEXPLAINED = 6
_MOST_FAULTS = 16
# Another fault of the subject may spoil a prediction. A fault is named if that happens to at most this share.
_SPOILED = 0.25
# How many crashes or hangs the shrinking of one may cause.
_MOST_FATAL = 6
# A difference that a fresh process does not repeat is tried after each of so many inputs before it.
_MOST_EARLIER = 3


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
        of_texts: Callable[[Sequence[Difference]], Mapping[Known, list[Difference]]],
    ) -> None:
        """`of_texts` says which of some differences on texts each known difference covers."""
        self._of_texts = of_texts
        self._accepted = AcceptedSequences(known, reference, probe)
        self._vocabulary = vocabulary_of(reference.correct)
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
        self._accept_by_trigger()
        self._join_causes_of_texts()
        # Each difference for which no fault was found, with its smallest form.
        smallest: dict[Difference, Difference] = {}
        forms: list[SequenceForm] = []
        while root := self._next_root(smallest, forms):
            smallest[root] = root
            with suppress(GaveUp):
                smallest[root] = self._examine(root)
            if root in self._pending and not any(shows(f, smallest[root], self._vocabulary) for f in forms):
                form = find_sequence_form(smallest[root], self._simulation(), self._probe, self._excused)
                forms += filter(None, [form])
        examined = {root: each for root, each in smallest.items() if root in self._pending}
        forms = [form for form in forms if form.smallest in examined.values()]
        self._causes += grouped(self._pending, examined, forms, self._vocabulary)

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
        """Takes the differences that `simulation` reproduces. Where it fails, the other ids are asked about again."""
        taken = self._take([each for each in self._pending if _reproduces(simulation, each)])
        failed = (each.case for each in taken if each.failure)
        rest = (part for case in failed for part in sequences_without_trigger(case, simulation.failure))
        self._pending += self._ask_again(list(dict.fromkeys(rest)), simulation)
        return taken

    def _ask_again(self, cases: Sequence[Case], simulation: Simulation) -> list[Difference]:
        """The cases on which the subject is wrong, and not in the way that `simulation` predicts."""
        wrong = self._probe.differences(cases, self._correct, DIAGNOSIS)
        return [difference for difference in wrong if not _reproduces(simulation, difference)]

    def _accept_listed(self) -> None:
        """Accepts the differences whose input and wrong output an entry without a fault lists."""
        for entry in (
            entry for entry in self._known if not (entry.faults or entry.lists_texts or entry.has_triggers)
        ):
            outputs = {seen.case: seen.outputs for seen in entry.observations}
            listed = [
                d
                for d in self._pending
                if any(same(d.actual, output) for output in outputs.get(d.case, ()))
                or fingerprint(d) in entry.fingerprints
            ]
            if listed := [difference for difference in listed if not difference.only_in_bulk]:
                self._causes.append(
                    Cause(sequence_stage(listed[0]), listed[0], None, entry, self._take(listed))
                )

    def _covered(self, differences: Sequence[Difference]) -> dict[Known, list[Difference]]:
        """The differences that each entry's triggers cover: those of ids, or those of the text that they decode to."""
        if not any(entry.has_triggers for entry in self._known):
            return {}
        if self._accepted.simulation.faults != (simulation := self._simulation()).faults:
            self._accepted = AcceptedSequences(self._known, simulation, self._probe)
        as_texts = {text: d for d in differences if (text := self._as_round_trip(d))}
        entries = {as_texts[d]: entry for entry, some in self._of_texts(list(as_texts)).items() for d in some}
        for difference in (each for each in differences if each not in entries):
            entries |= {difference: entry} if (entry := self._accepted.entry_covering(difference)) else {}
        return map_reduce(entries, entries.__getitem__)

    def _excused(self, differences: Sequence[Difference]) -> list[Difference]:
        return [difference for some in self._covered(differences).values() for difference in some]

    def _as_round_trip(self, difference: Difference) -> Difference | None:
        """The same wrong answer, as if the ids had come from the text that they should decode to."""
        if not (decoding := as_decoding(difference)):
            return None
        text = self._correct.correct.decode(decoding.case.ids, decoding.case.skip_special)
        return replace(decoding, case=Case(text, RoundTrip(special=True)))

    def _accept_by_trigger(self) -> None:
        """Accepts what the triggers cover. Where the subject failed, the other ids are asked about again."""
        fresh, asked = self._pending, set[Case]()
        while fresh:
            rest: list[Case] = []
            for entry, covered in self._covered(fresh).items():
                if not (cause := next((cause for cause in self._causes if cause.known is entry), None)):
                    self._causes.append(
                        cause := Cause(entry.stage or sequence_stage(covered[0]), covered[0], None, entry)
                    )
                cause.differences += self._take(covered)
                rest += (case for each in covered if each.failure for case in self._accepted.rest(each))
            asked.update(rest := [case for case in dict.fromkeys(rest) if case not in asked])
            fresh = self._ask_again(rest, self._simulation())
            self._pending = [*self._pending, *fresh]

    def _join_causes_of_texts(self) -> None:
        """Gives an unexplained wrong decoding of a text the sequences whose text holds its trigger."""
        for cause in self._causes:
            if cause.stage is Stage.DECODE and cause.forms and not cause.known:
                rows = ((d, self._as_round_trip(d)) for d in self._pending)
                triggers = [form.trigger for form in cause.forms]
                holding = [d for d, text in rows if text and any(t.is_in(text.case.text) for t in triggers)]
                cause.differences += self._take(holding)

    def _accept_named(self) -> None:
        """Adds the fault of each known difference that explains something, until none does."""
        while self._pending:
            before, used = len(self._causes), {cause.known for cause in self._causes}
            # The entries that were seen on ids are the likeliest, and the quickest to try.
            unused = sorted((e for e in self._known if e not in used), key=lambda entry: entry.lists_texts)
            for entry in takewhile(lambda _: self._pending, unused):
                for fault in (each for each in entry.faults if _can_show_on_ids(each)):
                    # A fault that has no meaning for this model is not what the subject does.
                    with suppress(EquivalenceError):
                        if not (simulation := self._simulation(fault)).unchanged and (
                            taken := self._take_reproduced(simulation)
                        ):
                            self._causes.append(
                                Cause(sequence_stage(taken[0]), taken[0], fault, entry, taken)
                            )
            if len(self._causes) == before:
                return

    def _next_root(
        self, examined: Mapping[Difference, Difference], forms: Sequence[SequenceForm]
    ) -> Difference | None:
        """The next difference that holds no trigger so far. Those of one stage are taken from small to large."""
        for _, members in sorted(map_reduce(self._pending, sequence_stage).items()):
            count = sum(difference in examined for difference in members)
            if count < (1 if members[0].fatal else _MOST_UNEXPLAINED):
                fresh = [d for d in members if d not in examined]
                if fresh := [d for d in fresh if not any(shows(form, d, self._vocabulary) for form in forms)]:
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
            self._causes.append(Cause(sequence_stage(smallest), smallest, fault, None, explained))
            self._accept_named()
            self._accept_by_trigger()
        return smallest

    def _shrunk(self, root: Difference) -> Difference:
        """A smallest difference of the same stage that the faults found so far do not explain."""
        current, smallest, fatal_left = self._simulation(), root, _MOST_FATAL

        def first_failing(cases: Sequence[Case]) -> Case | None:
            nonlocal smallest, fatal_left
            for asked in [[case] for case in cases] if root.fatal else [cases]:
                for found in self._probe.differences(asked, self._correct, root.phase) if fatal_left else ():
                    fatal_left -= found.fatal
                    if found.failure is root.failure and not (
                        _reproduces(current, found) or self._excused([found])
                    ):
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
        """Makes a `state` cause of `root`, which a fresh process does not repeat, and of all others of its stage."""
        case, request = root.case, list(root.request)
        place = request.index(case.input) if case.input in request else 0
        how = "in a request of several inputs" if root.only_in_bulk else "after other inputs"
        for earlier in reversed(request[max(place - _MOST_EARLIER, 0) : place]):
            before = Case(earlier, case.op)
            if same(self._probe.ask_fresh_process([before, case])[-1], root.actual):
                how = f"after the ids {list(before.ids)}"
                break
        members = self._take(
            [difference for difference in self._pending if sequence_stage(difference) is sequence_stage(root)]
        )
        self._causes.append(Cause(Stage.STATE, replace(root, how=how), differences=members))


def _can_show_on_ids(applied: Applied) -> bool:
    return applied.fault.touches_sequences or applied.fault.hook is Hook.MODEL
