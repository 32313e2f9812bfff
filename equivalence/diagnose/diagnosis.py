"""From thousands of differences to a few causes.

Take the smallest difference, shrink it, and look for the fault that reproduces it. Apply that fault to the oracle,
set aside every difference that the oracle now reproduces, and go on with the rest. A loud fault therefore hides
no quiet one, and an accepted fault excuses exactly the outputs that it gives.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from equivalence.compare.difference import DIAGNOSIS, REPLAY, Cause, Difference
from equivalence.core.case import Case
from equivalence.core.stage import Stage
from equivalence.core.verdict import Gap, problem
from equivalence.diagnose.accepted_failures import ListedFailures, parts_without_trigger
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.fault_matcher import FaultMatcher
from equivalence.diagnose.listed_inputs import Listings
from equivalence.diagnose.probe import SubjectProbe
from equivalence.diagnose.unexplained import Unexplained
from equivalence.errors import EquivalenceError
from equivalence.faults.fault import Applied, Hook
from equivalence.faults.simulation import Simulation, same
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.known.entries import Known
from equivalence.subjects import GaveUp

# After this many faults, or wider guesses at one, further differences go unnamed.
_GUESSES = 64
# A longer input of a known difference is shown as it was found.
_WORTH_SHRINKING = 5000
_SHORT = 100


class Diagnosis:
    """Of one subject under one model. A `brief` one tries no fitted fault, and gives up sooner."""

    def __init__(
        self,
        facts: ModelFacts,
        oracle: Simulation,
        suspect: SubjectProbe,
        known: Sequence[Known],
        *,
        brief: bool,
    ) -> None:
        self._facts = facts
        self._suspect = suspect
        self._known = known
        self._namer = FaultMatcher(facts, suspect, fitted=not brief)
        self._guesses_left = _GUESSES
        self._mysteries = Unexplained(brief=brief)
        # Each fault's cause, with the oracles that first had it.
        self._applied: list[tuple[Cause, Simulation]] = []
        self._pending: list[Difference] = []
        self._looked_behind: set[Difference] = set()
        self._asked_behind: set[Case] = set()
        self._triggers = ListedFailures(suspect)
        self.causes: list[Cause] = []
        self.gaps: list[Gap] = []
        self._adopt(FaultHypothesis(oracle))

    def run(self, differences: Sequence[Difference]) -> None:
        """May be called again with further differences, which join the causes found so far or add to them."""
        while differences:
            self._explain_all(differences)
            differences = self._behind_explained_failures()

    def _explain_all(self, differences: Sequence[Difference]) -> None:
        # A failure that needs a whole request matches no fault and no entry, which are about single texts.
        if in_bulk := [difference for difference in differences if difference.only_in_bulk]:
            self._state_cause(in_bulk[0], []).differences += in_bulk
            differences = [difference for difference in differences if not difference.only_in_bulk]
        # Most causes show on a short text. Long ones wait, or each new fault would have them encoded again.
        waiting = {
            d for d in differences if len(d.case.text) > _SHORT and not d.failure and d.phase != REPLAY
        }
        self._round([difference for difference in differences if difference not in waiting])
        self._round([difference for difference in differences if difference in waiting])

    def _behind_explained_failures(self) -> list[Difference]:
        """Asks about each failed text again with the trigger taken out, and returns the differences that this shows.

        A subject that fails on a text gives no ids for any of it. Without this, accepting the failure would
        excuse whatever else is wrong with the text.
        """
        phases: dict[Case, str] = {}
        for cause in self.causes:
            for failed in cause.differences if cause.fault or cause.known else ():
                if failed.failure and failed not in self._looked_behind:
                    self._looked_behind.add(failed)
                    if cause.fault:
                        texts = parts_without_trigger(failed.case, self.theory.oracle.failure)
                    else:
                        texts = self._listings.without_triggers(cause.known, failed)
                    phases |= dict.fromkeys(map(failed.case.saying, texts), failed.phase)
        cases = [case for case in phases if case not in self._asked_behind]
        self._asked_behind.update(cases)
        try:
            found = self._suspect.differences(cases, self.theory.oracle.with_faults(()))
        except GaveUp as error:
            self.gaps.append(
                problem(f"The rest of the texts on which it fails could not be checked. {error}")
            )
            return []
        return [replace(d, phase=DIAGNOSIS if phases[d.case] == REPLAY else phases[d.case]) for d in found]

    def _round(self, differences: Sequence[Difference]) -> None:
        # What kills the subject comes first, so that later questions can keep clear of it.
        self._pending = sorted(differences, key=lambda d: (not d.fatal, d.case.size(), d.phase))
        self._accept_varying()
        for cause, oracle in sorted(self._applied, key=lambda applied: not applied[1].compiled):
            cause.differences += self._take(FaultHypothesis(oracle).reproduced(self._pending))
        self._adopt(FaultHypothesis(self.theory.oracle))
        # In the order of the file, since one entry's input may need the faults before it.
        for difference in differences:
            if difference.phase == REPLAY and not self.theory.reproduces(difference):
                self._accept_named(difference)
        while root := self._mysteries.next_root(self._pending, self.theory):
            try:
                self._examine(root)
            except GaveUp:
                self._mysteries.add(root, root)
        groups = self._mysteries.group(self._pending, self.theory)
        self.causes += [cause for cause in groups if cause not in self.causes]

    def _take(self, differences: list[Difference]) -> list[Difference]:
        if taken := set(differences):
            self._pending = [difference for difference in self._pending if difference not in taken]
        return differences

    def _adopt(self, theory: FaultHypothesis) -> None:
        """Under another oracle, the entries without a fault may cover other differences."""
        self.theory = theory
        self._listings = Listings(theory, self._known, self._triggers)
        for entry, listing in self._listings.of_entries.items():
            self._credit(entry, listing.covered(self._pending))

    def _with(self, *faults: Applied) -> FaultHypothesis:
        return FaultHypothesis(self.theory.oracle.with_faults(faults))

    def _examine(self, root: Difference) -> None:
        if self._accept_named(root):
            return
        if entry := self._listings.resembling(root, self._suspect, self._facts):
            self._credit(entry, [root])
        elif self._suspect.repeats(root):
            self._explain(root, self._suspect.shrunk(root, self.theory, self._listings.covers))
        else:
            self._blame_state(root)

    def _explain(self, root: Difference, smallest: Difference) -> None:
        if not smallest.failure and self.theory.oracle.answer(smallest.case) == smallest.actual:
            raise EquivalenceError(
                f"The fast path and the reference disagree on {smallest.case.text[:200]!a}."
            )
        if self._accept_named(smallest):
            return
        if self._guesses_left and (fault := self._namer.name(smallest, self.theory, self._pending)):
            self._guesses_left -= 1
            if not self._supersede(fault, smallest):
                self._add(fault, smallest, self._with(*self.theory.oracle.faults, fault))
        elif self._mysteries.like(root) or self._suspect.repeats(root, afresh=True):
            self._mysteries.add(root, smallest)
        else:
            self._blame_state(root)

    def _add(
        self, fault: Applied, smallest: Difference, theory: FaultHypothesis, entry: Known | None = None
    ) -> None:
        self.causes.append(cause := Cause(smallest.failure or fault.stage, smallest, fault, entry))
        self._apply(cause, theory)

    def _supersede(self, fault: Applied, smallest: Difference) -> bool:
        """A fault takes the place of an earlier guess if it does all that the guess did."""
        shown = [smallest, *self.theory.reproduced([cause.smallest for cause in self.causes])]
        for cause in self.causes:
            if cause.fault and not cause.known and cause.stage is (smallest.failure or fault.stage):
                with suppress(EquivalenceError):
                    theory = self._with(
                        *(fault if f is cause.fault else f for f in self.theory.oracle.faults)
                    )
                    if theory.reproduces(cause.smallest, *shown) and theory.reproduces(*cause.differences):
                        cause.fault = fault
                        cause.smallest = min(cause.smallest, smallest, key=lambda d: d.case.size())
                        self._apply(cause, theory)
                        return True
        return False

    def _apply(self, cause: Cause, theory: FaultHypothesis) -> None:
        # The fast path cannot run a fault of a stage, and most differences need none.
        quick = [applied for applied in theory.oracle.faults if applied.fault.hook is not Hook.STAGES]
        worthwhile = cause.fault in quick and len(quick) < len(theory.oracle.faults)
        for attempt in (self._with(*quick), theory) if worthwhile else (theory,):
            self._applied.append((cause, attempt.oracle))
            cause.differences += self._take(attempt.reproduced(self._pending))
        self._mysteries.drop_solved(theory)
        self._adopt(theory)

    def _accept_named(self, difference: Difference) -> bool:
        used = {cause.known for cause in self.causes}
        for entry in self._known:
            if not entry.faults or entry.varies or entry in used:
                continue
            theory = None
            # A fault that has no meaning for this model is not what the subject does.
            with suppress(EquivalenceError):
                candidate = self._with(*self.theory.oracle.faults, *entry.faults)
                theory = candidate if candidate.reproduces(difference) else None
            if theory:
                if difference.phase != REPLAY and len(difference.case.text) < _WORTH_SHRINKING:
                    smallest = self._suspect.shrunk(difference, self.theory)
                    difference = smallest if theory.reproduces(smallest) else difference
                self._add(entry.faults[0], difference, theory, entry)
                return True
        return False

    def _accept_varying(self) -> None:
        """A subject that varies between loads cannot be asked again, so these go first and are not shrunk."""
        for entry in self._known:
            for fault in entry.faults if entry.varies and self._pending else ():
                if not (theory := self._with(fault)).oracle.inert:
                    self._credit(entry, theory.reproduced(self._pending), fault)

    def _credit(self, entry: Known, differences: list[Difference], fault: Applied | None = None) -> None:
        if not differences:
            return
        cause = next((cause for cause in self.causes if cause.known is entry), None)
        if cause is None:
            stage = fault.stage if fault else entry.stage or self.theory.stage(differences[0])
            self.causes.append(cause := Cause(stage, differences[0], fault, entry))
        cause.differences += self._take(differences)

    def _blame_state(self, root: Difference) -> None:
        """`root` does not recur in a fresh process. Neither do the others that a fresh one answers otherwise."""
        others = [
            difference for difference in self._pending if difference is not root and not difference.fatal
        ]
        again = self._suspect.ask_afresh([difference.case for difference in others])
        unstable = [root, *(d for d, output in zip(others, again, strict=True) if not same(d.actual, output))]
        if any(cause.stage is Stage.STATE for cause in self.causes):
            # Two texts that disturb each other stay unstable together, and could be taken out one by one for ever.
            self._mysteries.add(root, root)
            after = []
        else:
            after = [] if root.how else self._suspect.history(root)
        self._state_cause(root, after).differences += self._take(unstable)

    def _state_cause(self, root: Difference, after: Sequence[str]) -> Cause:
        """The one cause of the differences that a single text does not show, made from `root` if there is none."""
        for cause in self.causes:
            if cause.stage is Stage.STATE:
                return cause
        fault = self._namer.name(root, self.theory, [], after) if after else None
        self.causes.append(cause := Cause(Stage.STATE, root, fault, after=after))
        return cause
