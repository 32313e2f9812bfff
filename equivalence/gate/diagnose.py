"""From thousands of differences to a few causes.

Take the smallest difference, shrink it, and look for the fault that reproduces it. Apply that fault to the oracle,
set aside every difference that the oracle now reproduces, and go on with the rest. A loud fault therefore hides
no quiet one, and an accepted fault excuses exactly the outputs that it gives.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import zip_longest

from equivalence.errors import EquivalenceError
from equivalence.faults.fault import Applied
from equivalence.faults.faulty import Faulty, failure_stage, same
from equivalence.faults.stage import Stage
from equivalence.gate.difference import Cause, Difference
from equivalence.gate.known import Known, Observation
from equivalence.gate.listing import Listing
from equivalence.gate.naming import Namer
from equivalence.gate.place import hunks, stage_of
from equivalence.gate.shrink import trim
from equivalence.gate.suspect import Suspect
from equivalence.inputs.case import Case, Output
from equivalence.inputs.material import Material
from equivalence.inputs.phases import PHASES
from equivalence.subjects import Failure

# After this many differences that nothing explains, or this many faults, the rest are grouped without shrinking.
_MYSTERIES = 8
_FAULTS = 24
MAX_LISTED = 2000


def _stage_of_fault(fault: Applied, difference: Difference) -> Stage:
    return failure_stage(difference.actual) if isinstance(difference.actual, Failure) else fault.fault.stage


class Diagnosis:
    """Of one subject under one model."""

    def __init__(
        self, material: Material, suspect: Suspect, known: Sequence[Known], *, fast: bool = True
    ) -> None:
        self._material = material
        self._suspect = suspect
        self._known = known
        self._fast = fast
        self._briefly = False
        self._namer = Namer(material, suspect)
        self._oracle = self._with([])
        self._listings: dict[Known, Listing] = {}
        self._pending: list[Difference] = []
        # Differences that were shrunk and found no fault, each with its smallest form.
        self._mysteries: dict[Difference, Difference] = {}
        # Each fault's cause with the oracle that first had it, and the unexplained causes by stage.
        self._applied: list[tuple[Cause, Faulty]] = []
        self._groups: dict[Stage, Cause] = {}
        self.causes: list[Cause] = []

    def run(self, differences: Sequence[Difference], *, briefly: bool = False) -> list[Cause]:
        """`briefly` gives up at the first difference that no specific fault explains."""
        self._briefly = briefly
        """May be called again with further differences, which join the causes found so far or add to them."""
        self._pending = sorted(differences, key=lambda difference: (difference.case.size(), difference.phase))
        self._list_known()
        self._accept_varying()
        for cause, oracle in self._applied:
            cause.differences += self._take_reproduced(oracle)
        while root := self._next_root():
            self._examine(root)
        self._group_the_rest()
        return self.causes

    def _with(self, faults: Sequence[Applied]) -> Faulty:
        return Faulty(self._material.model, faults, fast=self._fast)

    def _take(self, chosen: Sequence[bool]) -> list[Difference]:
        pairs = list(zip(self._pending, chosen, strict=True))
        self._pending = [difference for difference, taken in pairs if not taken]
        return [difference for difference, taken in pairs if taken]

    def _expected(self, oracle: Faulty | None = None) -> list[Output]:
        """For each pending difference. No ids are needed to tell a failure from them."""
        oracle = oracle or self._oracle
        answers = iter(oracle.answers([d.case for d in self._pending if not isinstance(d.actual, Failure)]))
        return [
            oracle.failure(d.case) or [] if isinstance(d.actual, Failure) else next(answers)
            for d in self._pending
        ]

    def _take_reproduced(self, oracle: Faulty) -> list[Difference]:
        return self._take(
            [same(d.actual, output) for d, output in zip(self._pending, self._expected(oracle), strict=True)]
        )

    def _stage(self, difference: Difference) -> Stage:
        return stage_of(
            self._oracle.reference,
            difference.case,
            self._oracle.answers([difference.case])[0],
            difference.actual,
        )

    def _next_root(self) -> Difference | None:
        """The smallest difference unlike those already given up on, from the phase examined least."""
        if not self._mysteries or not self._pending:
            return self._pending[0] if self._pending and len(self._oracle.faults) < _FAULTS else None
        if (
            len(self._mysteries) >= (1 if self._briefly else _MYSTERIES)
            or len(self._oracle.faults) >= _FAULTS
        ):
            return None
        examined = [root.phase for root in self._mysteries]
        seen = set().union(
            *(self._hunks(smallest) | self._hunks(root) for root, smallest in self._mysteries.items())
        )
        by_phase = defaultdict(list)
        for difference in self._pending:
            by_phase[difference.phase].append(difference)
        queues = (
            by_phase[phase][:: 1 + len(by_phase[phase]) // 50]
            for phase in sorted(by_phase, key=examined.count)
        )
        candidates = (difference for row in zip_longest(*queues) for difference in row if difference)
        return next((d for d in candidates if d not in self._mysteries and not self._hunks(d) <= seen), None)

    def _hunks(self, difference: Difference) -> set[Hashable]:
        expected = (
            [] if isinstance(difference.actual, Failure) else self._oracle.answers([difference.case])[0]
        )
        return hunks(self._oracle.sound, expected, difference.actual)

    def _examine(self, root: Difference) -> None:
        if self._accept_named(root) or self._accept_seeded(root):
            return
        hung = isinstance(root.actual, Failure) and failure_stage(root.actual) is Stage.TIMEOUT
        if not hung and not same(self._suspect.ask([root.case])[0], root.actual):
            self._blame_state(root)
            return
        smallest = self._suspect.shrunk(root, self._oracle, self._listed)
        if not isinstance(smallest.actual, Failure) and same(
            self._oracle.answer(smallest.case), smallest.actual
        ):
            raise EquivalenceError(
                f"The fast path and the reference disagree on {smallest.case.text[:200]!a}."
            )
        if self._accept_named(smallest):
            return
        if fault := self._namer.name(smallest, self._oracle, self._pending, fitted=not self._briefly):
            self._apply(Cause(_stage_of_fault(fault, smallest), smallest, fault))
        elif hung or self._mysteries or same(self._suspect.ask_afresh([root.case])[0], root.actual):
            self._mysteries[root] = smallest
        else:
            self._blame_state(root)

    def _apply(self, cause: Cause) -> None:
        """Adds a fault to the oracle. A wider guess at a fault already found takes its place."""
        fault = cause.fault
        assert fault
        for earlier in self.causes:
            if earlier.fault and earlier.fault.fault is fault.fault and not (earlier.known or cause.known):
                oracle = self._with([fault if f is earlier.fault else f for f in self._oracle.faults])
                cases = [earlier.smallest, cause.smallest, *earlier.differences]
                if all(map(same, oracle.answers([d.case for d in cases]), (d.actual for d in cases))):
                    earlier.fault, cause = cause.fault, earlier
                    earlier.smallest = min(cases[:2], key=lambda difference: difference.case.size())
                    break
        else:
            oracle = self._with([*self._oracle.faults, fault])
            self.causes.append(cause)
        self._oracle = oracle
        self._applied.append((cause, oracle))
        cause.differences += self._take_reproduced(oracle)
        # What was a mystery may have been two faults in one text.
        self._mysteries = {
            root: small
            for root, small in self._mysteries.items()
            if not same(oracle.answers([small.case])[0], small.actual)
        }
        self._list_known()

    def _accept_named(self, difference: Difference) -> bool:
        for entry in self._known:
            if entry.faults and not entry.varies and not any(cause.known is entry for cause in self.causes):
                try:
                    oracle = self._with([*self._oracle.faults, *entry.faults])
                    output = (
                        oracle.failure(difference.case) or []
                        if isinstance(difference.actual, Failure)
                        else oracle.answers([difference.case])[0]
                    )
                except EquivalenceError:
                    continue
                if same(output, difference.actual):
                    smallest = (
                        self._suspect.shrunk(difference, self._oracle)
                        if len(difference.case.text) < 5000
                        else difference
                    )
                    if smallest is not difference and not same(oracle.answer(smallest.case), smallest.actual):
                        smallest = difference
                    self._apply(
                        Cause(_stage_of_fault(entry.faults[0], smallest), smallest, entry.faults[0], entry)
                    )
                    return True
        return False

    def _accept_varying(self) -> None:
        """A subject that varies between loads cannot be asked again, so these go first and are not shrunk."""
        for entry in self._known:
            for fault in entry.faults if entry.varies and self._pending else ():
                if not (oracle := self._with([fault])).inert:
                    self._credit(entry, self._take_reproduced(oracle), fault)

    def _credit(self, entry: Known, differences: Sequence[Difference], fault: Applied | None = None) -> None:
        if not differences:
            return
        cause = next((cause for cause in self.causes if cause.known is entry), None)
        if cause is None:
            stage = fault.fault.stage if fault else entry.stage or self._stage(differences[0])
            self.causes.append(cause := Cause(stage, differences[0], fault, entry))
        cause.differences += differences

    def _list_known(self) -> None:
        """Sets aside what the entries without a fault cover, under the oracle as it now is."""
        self._listings = {
            entry: Listing(self._oracle, entry.observations) for entry in self._known if not entry.faults
        }
        for entry, listing in self._listings.items():
            pairs = zip(self._pending, self._expected(), strict=True)
            self._credit(
                entry, self._take([listing.covers(d.case, expected, d.actual) for d, expected in pairs])
            )

    def _listed(self, case: Case, expected: Output, actual: Output) -> bool:
        return any(listing.covers(case, expected, actual) for listing in self._listings.values())

    def _accept_seeded(self, root: Difference) -> bool:
        """No list can hold what another seed will draw. Such a text is accepted if every wrong stretch of it
        shrinks to the stage and the kinds of character of a listed input. Unseeded phases get no such leeway."""
        if not self._listings or root.phase not in PHASES or not PHASES[root.phase].seeded:
            return False
        group_of = self._material.alphabet().group_of
        expected = self._oracle.answer(root.case)
        while True:
            stretch = self._suspect.shrunk(root, self._oracle, self._listed, trim)
            smallest = self._suspect.shrunk(stretch, self._oracle)
            kinds = set(map(group_of, smallest.case.text))
            for entry, listing in self._listings.items():
                alike = any(set(map(group_of, listed.case.text)) <= kinds for listed in entry.observations)
                if alike and any(self._stage(d) is entry.stage for d in (smallest, stretch)):
                    listing.add(Observation(stretch.case, (stretch.actual,)))
                    break
            else:
                return False
            if stretch.case == root.case or self._listed(root.case, expected, root.actual):
                self._credit(entry, self._take([difference is root for difference in self._pending]))
                return True

    def _blame_state(self, root: Difference) -> None:
        """`root` does not recur in a fresh process. Neither do the others that a fresh one answers otherwise."""
        again = self._suspect.ask_afresh([difference.case for difference in self._pending])
        unstable = self._take(
            [d is root or not same(d.actual, output) for d, output in zip(self._pending, again, strict=True)]
        )
        if cause := next((cause for cause in self.causes if cause.stage is Stage.STATE), None):
            # Two texts that disturb each other stay unstable together, and could be taken out one by one for ever.
            cause.differences += unstable
            self._mysteries[root] = root
            return
        after = [] if root.how else self._suspect.history(root)
        fault = self._namer.name(root, self._oracle, [], after) if after else None
        self.causes.append(Cause(Stage.STATE, root, fault, differences=unstable, after=after))

    def _group_the_rest(self) -> None:
        """One cause for each stage that an examined difference pointed to; the others join the likeliest."""
        groups = self._groups
        pending = set(self._pending)
        for root, smallest in sorted(self._mysteries.items(), key=lambda pair: pair[1].case.size()):
            if root in pending:
                stage = self._stage(smallest)
                cause = groups.setdefault(stage, Cause(stage, smallest))
                if all(smallest.case != shown.case for shown in (cause.smallest, *cause.examples)):
                    cause.examples.append(smallest)
        wrong_output = next(
            (cause for cause in groups.values() if not isinstance(cause.smallest.actual, Failure)), None
        )
        for difference, expected in zip(self._pending, self._expected(), strict=True):
            failed = isinstance(difference.actual, Failure)
            if difference in self._mysteries:
                stage = self._stage(self._mysteries[difference])
            elif wrong_output and not failed and (len(groups) == 1 or len(difference.case.text) > 1000):
                stage = wrong_output.stage
            else:
                stage = stage_of(self._oracle.reference, difference.case, expected, difference.actual)
            if stage not in groups and wrong_output and not failed:
                stage = wrong_output.stage
            groups.setdefault(stage, Cause(stage, difference)).differences.append(difference)
        self.causes += [cause for cause in groups.values() if cause not in self.causes]

    def observations(self, cause: Cause) -> list[Observation] | None:
        """What a known-difference entry must list to accept `cause`; None if that cannot be exact."""
        first = Observation(cause.smallest.case, (cause.smallest.actual,))
        if cause.stage is Stage.STATE:
            return None
        if cause.fault:
            return [first]
        listing = Listing(self._oracle, [first])
        expected = self._oracle.answers([difference.case for difference in cause.differences])
        for difference, right in zip(cause.differences, expected, strict=True):
            while not listing.covers(difference.case, right, difference.actual):
                if len(listing.observations) >= MAX_LISTED:
                    return None
                stretch = self._suspect.shrunk(replace(difference), self._oracle, listing.covers, trim)
                listing.add(Observation(stretch.case, (stretch.actual,)))
        return listing.observations
