"""Reduces thousands of differences to a few causes.

1. Take the smallest difference, and shrink it.
2. Look for a fault of the catalogue that reproduces it and predicts new answers, and add that to the hypothesis.
   If there is none, find the difference's trigger.
3. Set aside every difference that the hypothesis now reproduces, or that holds the trigger, and go on with the rest.

So a fault that touches many texts hides none that touches few, and an accepted fault excuses exactly the answers
that it gives.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import dropwhile

from equivalence.compare.difference import DIAGNOSIS, KNOWN, Difference
from equivalence.compare.spot_check import fast_path_error
from equivalence.core.answer import same
from equivalence.core.case import Case
from equivalence.core.stage import Stage
from equivalence.core.verdict import Gap, problem
from equivalence.diagnose.accepted_failures import ListedFailures, parts_without_trigger
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.definition import Definition
from equivalence.diagnose.doubts import doubted_faults, guesses_among
from equivalence.diagnose.effect import Damage, effect_of
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.fault_matcher import FaultMatcher
from equivalence.diagnose.listed_inputs import ListedEntries
from equivalence.diagnose.order import Confusion, confusion
from equivalence.diagnose.probe import SubjectProbe
from equivalence.diagnose.removal import AcceptedTriggers
from equivalence.diagnose.sequences import SequenceDiagnosis
from equivalence.diagnose.unexplained import Unexplained
from equivalence.errors import EquivalenceError
from equivalence.faults.catalogue import CATALOGUE
from equivalence.faults.fault import Applied, Hook
from equivalence.faults.simulation import Simulation
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.known.entries import Known
from equivalence.subjects import GaveUp

# At most this many faults are named. One that replaces an earlier fault counts too.
_GUESSES = 64
# A longer input of a known difference is shown as it was found.
_WORTH_SHRINKING = 5000
_SHORT = 100
# A failure on a longer text is examined after the short differences, since shrinking it may use up the time.
_SHORT_FAILURE = 5000


def _order(difference: Difference) -> tuple[object, ...]:
    """A sort key: crashes and hangs first, so that later questions can avoid their texts, and then the smallest."""
    return not difference.fatal, difference.case.size(), difference.phase


class Diagnosis:
    """The diagnosis of one subject under one model. A `brief` one tries no generic fault, and gives up sooner."""

    def __init__(
        self,
        facts: ModelFacts,
        reference: Simulation,
        probe: SubjectProbe,
        known: Sequence[Known],
        *,
        brief: bool,
    ) -> None:
        self._facts = facts
        self._probe = probe
        self._known = [
            entry for entry in known if all(each.fault.applies_to(facts.model) for each in entry.faults)
        ]
        self._matcher = FaultMatcher(facts, probe, generic=not brief)
        self._definition = Definition(facts.model, probe, known)
        self._guesses_left = _GUESSES
        self._unexplained = Unexplained(facts.model, probe, self._with_accepted_triggers, brief=brief)
        # Each cause that has a fault, once for each simulation with which its differences were first found.
        self._applied: list[tuple[Cause, Simulation]] = []
        self._pending: list[Difference] = []
        self._taken_apart: set[Difference] = set()
        self._remainders_asked: set[Case] = set()
        self._listed_failures = ListedFailures(probe)
        self._triggers = AcceptedTriggers(self._known, facts.model, probe)
        # How many causes there were before this run. Those are never withdrawn.
        self._settled = 0
        self.causes: list[Cause] = []
        self.gaps: list[Gap] = []
        # The first failure of each kind that the subject gave while it was being diagnosed.
        self._failures: dict[Stage, Difference] = {}
        self._sequences = SequenceDiagnosis(facts, reference, probe, self._known, self.causes, self._covered)
        self._known = [entry for entry in self._known if entry.lists_texts]
        self._switch_to(FaultHypothesis(reference))

    def run(self, differences: Sequence[Difference]) -> None:
        """Adds the differences to `causes`. It may be called again with further ones."""
        sequences = [difference for difference in differences if not difference.case.is_text]
        differences = [self._probe.in_shared_mode(d) for d in differences if d.case.is_text]
        self._settled = len(self.causes)
        while differences:
            self._explain_all(differences)
            differences = self._check_rest_of_texts()
        self._sequences.run(sequences)
        for cause, guess in guesses_among(self.causes).items():
            names = self._matcher.look_alikes.get(guess.fault.name, ())
            cause.look_alikes = names if len(names) > 1 else ()
        if any(cause.after for cause in self.causes):
            # A cache that confuses two pieces of one text looks like either of these, even in a fresh process.
            for cause in self.causes:
                if not (cause.fault or cause.known) and cause.stage in (Stage.NORMALIZE, Stage.MERGE):
                    cause.stage = Stage.UNKNOWN

    def other_failures(self) -> list[Difference]:
        """The first failure of each kind that the diagnosis itself has provoked, unless a cause is of that kind."""
        for case, failure in self._probe.take_failures():
            self._failures.setdefault(failure.stage, Difference(case, failure, DIAGNOSIS))
        shown = {cause.smallest.failure for cause in self.causes}
        return [failed for stage, failed in self._failures.items() if stage not in shown]

    def _explain_all(self, differences: Sequence[Difference]) -> None:
        # A failure that needs a whole request matches no fault and no entry, which are about single texts.
        if in_bulk := [difference for difference in differences if difference.only_in_bulk]:
            self._state_cause(in_bulk[0], []).differences += in_bulk
            differences = [difference for difference in differences if not difference.only_in_bulk]
        # Most causes show on a short text. Long ones wait, or each new fault would have them encoded again.
        waiting = {
            d
            for d in differences
            if len(d.case.text) > (_SHORT_FAILURE if d.failure else _SHORT) and d.phase != KNOWN
        }
        self._round([difference for difference in differences if difference not in waiting])
        self._round([difference for difference in differences if difference in waiting])

    def _check_rest_of_texts(self) -> list[Difference]:
        """Asks about texts again with their triggers taken out, and returns the differences that this shows.

        That is done for each text on which the subject fails in a way that is understood, and for each that an
        accepted trigger covers. Without it, one fault would excuse whatever else is wrong with the text.
        """
        phases: dict[Case, str] = {}
        for cause in self.causes:
            by_trigger = cause.known and cause.known.has_triggers
            for wrong in cause.differences if cause.fault or cause.known else ():
                if (wrong.failure or by_trigger) and wrong.case.is_text and wrong not in self._taken_apart:
                    self._taken_apart.add(wrong)
                    if by_trigger:
                        texts = self._triggers.rest(wrong)
                    elif cause.fault:
                        texts = parts_without_trigger(wrong.case, self.hypothesis.simulation.failure)
                    else:
                        texts = self._listed.without_triggers(cause.known, wrong)
                    phases |= dict.fromkeys(map(wrong.case.with_text, texts), wrong.phase)
        cases = [case for case in phases if case not in self._remainders_asked]
        self._remainders_asked.update(cases)
        try:
            found = self._probe.differences(cases, self.hypothesis.simulation.with_faults(()))
        except GaveUp as error:
            self.gaps.append(
                problem(f"The rest of the texts that hold a trigger could not be checked. {error}")
            )
            return []
        return [replace(d, phase=DIAGNOSIS if phases[d.case] == KNOWN else phases[d.case]) for d in found]

    def _round(self, differences: Sequence[Difference]) -> None:
        """Examines differences until each has a cause."""
        self._pending = sorted(differences, key=_order)
        self._accept_varying()
        for cause, simulation in sorted(self._applied, key=lambda applied: not applied[1].compiled):
            cause.differences += self._take(FaultHypothesis(simulation).reproduced(self._pending))
        self._switch_to(FaultHypothesis(self.hypothesis.simulation))
        self._name_from_definition()
        # In the order of the file, since one entry's input may need the faults before it.
        for difference in differences:
            if difference.phase == KNOWN and not self.hypothesis.reproduces(difference):
                self._accept_named(difference)
        self._accept_by_trigger()
        while root := self._unexplained.next_root(self._pending):
            try:
                self._examine(root)
            except GaveUp:
                self._unexplained.add(root, root, self.hypothesis)
            self._withdraw_doubted()
        groups = self._unexplained.group(self._pending, self.hypothesis)
        self.causes += [cause for cause in groups if cause not in self.causes]

    def _accept_by_trigger(self) -> None:
        with suppress(GaveUp):
            for entry, covered in self._covered(self._pending).items():
                self._accept(entry, covered)

    def _withdraw_doubted(self) -> None:
        """Withdraws the faults that the evidence so far has put in doubt, and makes their differences pending again."""
        recent = self.causes[self._settled :]
        if not (names := doubted_faults(recent, self._unexplained.forms, self.hypothesis.simulation)):
            return
        self._matcher.withdrawn |= names
        # The guesses after the first of them were fitted on top of it, so they are made again.
        guesses = guesses_among(recent)
        gone = list(dropwhile(lambda cause: guesses[cause].fault.name not in names, guesses))
        kept = [f for f in self.hypothesis.simulation.faults if all(f is not cause.fault for cause in gone)]
        hypothesis = self._with(*kept)
        self.causes[self._settled :] = [cause for cause in recent if cause not in gone]
        self._applied = [(cause, hypothesis.simulation) for cause, _ in self._applied if cause not in gone]
        self._pending = sorted(
            [*self._pending, *(d for cause in gone for d in cause.differences)], key=_order
        )
        self._unexplained.start_again()
        self._switch_to(hypothesis)

    def _name_from_definition(self) -> None:
        """Adds the causes that the subject's own definition shows. They come before any guess from the catalogue."""
        while found := self._definition.next_cause(self._pending, self.hypothesis):
            hypothesis = self._with(*self.hypothesis.simulation.faults, found.fault)
            self._add(found.fault, found.smallest, hypothesis, found.known)

    def _take(self, differences: list[Difference]) -> list[Difference]:
        """Removes differences from the pending ones, and returns them."""
        if taken := set(differences):
            self._pending = [difference for difference in self._pending if difference not in taken]
        return differences

    def _switch_to(self, hypothesis: FaultHypothesis) -> None:
        """Switches to `hypothesis`, and matches the pending differences again with the entries that list inputs."""
        self.hypothesis = hypothesis
        self._listed = ListedEntries(hypothesis, self._known, self._listed_failures)
        for entry, listing in self._listed.of_entries.items():
            self._accept(entry, listing.covered(self._pending))

    def _with(self, *faults: Applied) -> FaultHypothesis:
        return FaultHypothesis(self.hypothesis.simulation.with_faults(faults))

    def _examine(self, root: Difference) -> None:
        """Finds the cause of one pending difference, or records that it has none."""
        if self._accept_named(root):
            return
        if entry := self._listed.resembling(root, self._probe, self._facts):
            self._accept(entry, [root])
        elif self._probe.repeats(root):
            self._explain(root, self._probe.shrunk(root, self.hypothesis, self._is_excused))
        else:
            self._explain_by_state(root)

    def _is_excused(self, difference: Difference) -> bool:
        return self._listed.covers(difference) or bool(self._with_accepted_triggers([difference]))

    def _covered(self, differences: Sequence[Difference]) -> dict[Known, list[Difference]]:
        """The differences that each entry's triggers cover."""
        return self._triggers.covered(differences, self.hypothesis)

    def _with_accepted_triggers(self, differences: Sequence[Difference]) -> list[Difference]:
        """Those of the differences that the accepted triggers cover."""
        return [d for some in self._covered(differences).values() for d in some]

    def _explain(self, root: Difference, smallest: Difference) -> None:
        """Looks for the fault behind `smallest`, to which `root` has been shrunk."""
        if not smallest.failure and self.hypothesis.simulation.answer(smallest.case) == smallest.actual:
            raise fast_path_error(smallest.case.text)
        if self._accept_named(smallest):
            return
        if self._guesses_left and (fault := self._matcher.name(smallest, self.hypothesis, self._pending)):
            self._guesses_left -= 1
            if not self._supersede(fault, smallest):
                self._add(fault, smallest, self._with(*self.hypothesis.simulation.faults, fault))
        elif not (self._unexplained.like(root) or self._probe.repeats(root, fresh=True)):
            self._explain_by_state(root)
        elif confused := confusion(smallest, self.hypothesis.simulation, self._probe):
            self._explain_by_confusion(root, confused)
        else:
            self._unexplained.add(root, smallest, self.hypothesis, self._pending)

    def _add(
        self, fault: Applied, smallest: Difference, hypothesis: FaultHypothesis, entry: Known | None = None
    ) -> None:
        self.causes.append(cause := Cause(smallest.failure or fault.stage, smallest, fault, known=entry))
        self._apply(cause, hypothesis)

    def _supersede(self, fault: Applied, smallest: Difference) -> bool:
        """Puts `fault` in the place of an earlier one, if it explains all that the earlier one did."""
        shown = [smallest, *self.hypothesis.reproduced([cause.smallest for cause in self.causes])]
        for cause in self.causes:
            guessed = cause.fault and cause.fault.fault.name in CATALOGUE
            if guessed and not cause.known and cause.stage is (smallest.failure or fault.stage):
                with suppress(EquivalenceError):
                    hypothesis = self._with(
                        *(fault if f is cause.fault else f for f in self.hypothesis.simulation.faults)
                    )
                    if hypothesis.reproduces(cause.smallest, *shown) and hypothesis.reproduces(
                        *cause.differences
                    ):
                        cause.fault = fault
                        cause.smallest = min(cause.smallest, smallest, key=lambda d: d.case.size())
                        self._apply(cause, hypothesis)
                        return True
        return False

    def _apply(self, cause: Cause, hypothesis: FaultHypothesis) -> None:
        """Switches to a hypothesis with a new fault, and gives `cause` the differences that it explains."""
        # The fast path cannot run a fault of a stage, and most differences need none.
        quick = [applied for applied in hypothesis.simulation.faults if applied.fault.hook is not Hook.STAGES]
        worthwhile = cause.fault in quick and len(quick) < len(hypothesis.simulation.faults)
        for attempt in (self._with(*quick), hypothesis) if worthwhile else (hypothesis,):
            self._applied.append((cause, attempt.simulation))
            cause.differences += self._take(attempt.reproduced(self._pending))
        self._unexplained.drop_solved(hypothesis)
        self._switch_to(hypothesis)
        self._accept_by_trigger()

    def _accept_named(self, difference: Difference) -> bool:
        """Tries the known differences that name a fault. Returns whether one explains this difference."""
        used = {cause.known for cause in self.causes}
        for entry in self._known:
            if not entry.faults or entry.varies or entry in used:
                continue
            hypothesis = None
            # A fault that has no meaning for this model is not what the subject does.
            with suppress(EquivalenceError):
                candidate = self._with(*self.hypothesis.simulation.faults, *entry.faults)
                hypothesis = candidate if candidate.reproduces(difference) else None
            if hypothesis:
                if difference.phase != KNOWN and len(difference.case.text) < _WORTH_SHRINKING:
                    smallest = self._probe.shrunk(difference, self.hypothesis)
                    difference = smallest if hypothesis.reproduces(smallest) else difference
                self._add(entry.faults[0], difference, hypothesis, entry)
                return True
        return False

    def _accept_varying(self) -> None:
        """Accepts the known differences that vary between loads. They may not repeat, so none is shrunk."""
        for entry in self._known:
            for fault in entry.faults if entry.varies and self._pending else ():
                if not (hypothesis := self._with(fault)).simulation.unchanged:
                    self._accept(entry, hypothesis.reproduced(self._pending), fault)

    def _accept(self, entry: Known, differences: list[Difference], fault: Applied | None = None) -> None:
        """Moves pending differences to the cause of a known difference's entry."""
        if not differences:
            return
        cause = next((cause for cause in self.causes if cause.known is entry), None)
        if cause is None:
            stage = fault.stage if fault else entry.stage or differences[0].failure or Stage.UNKNOWN
            self.causes.append(cause := Cause(stage, differences[0], fault, known=entry))
        cause.differences += self._take(differences)

    def _explain_by_state(self, root: Difference) -> None:
        """Moves `root`, and each pending difference that a fresh process does not repeat, to the `state` cause."""
        others = [
            difference for difference in self._pending if difference is not root and not difference.fatal
        ]
        again = self._probe.ask_fresh_process([difference.case for difference in others])
        unstable = [root, *(d for d, output in zip(others, again, strict=True) if not same(d.actual, output))]
        if any(cause.stage is Stage.STATE for cause in self.causes):
            # Two texts that disturb each other stay unstable together, and could be taken out one by one for ever.
            self._unexplained.add_unstable(root)
            after = []
        else:
            after = [] if root.how else self._probe.history(root)
        self._state_cause(root, after).differences += self._take(unstable)

    def _explain_by_confusion(self, root: Difference, confused: Confusion) -> None:
        """Moves `root`, and each pending difference whose ids spell another text, to the `state` cause."""
        reference = self.hypothesis.simulation.correct
        encoded = [d for d in self._pending if isinstance(d.actual, list) and d is not root]
        rows = zip(encoded, self.hypothesis.expected(encoded), strict=True)
        alike = [d for d, right in rows if effect_of(reference, right, d.actual) is not Damage.SAME_TEXT]
        cause = self._state_cause(confused.difference, [confused.earlier], shorten=False)
        cause.differences += self._take([root, *alike])

    def _state_cause(self, root: Difference, after: Sequence[str], *, shorten: bool = True) -> Cause:
        """The one cause of the differences that a single text does not show, made from `root` if there is none."""
        for cause in self.causes:
            if cause.stage is Stage.STATE:
                return cause
        fault = self._matcher.name(root, self.hypothesis, [], after) if after else None
        after = self._probe.shortened(after, root) if shorten else after
        self.causes.append(cause := Cause(Stage.STATE, root, fault, after=after))
        return cause
