"""Accepting a difference that no fault explains, by listing its inputs and their exact wrong outputs."""

import json
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from hashlib import sha256

from equivalence.compare.difference import REPLAY, Cause, Difference
from equivalence.core.case import Case
from equivalence.diagnose.accepted_failures import ListedFailures
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.locate import Hunk
from equivalence.diagnose.probe import SubjectProbe, widened
from equivalence.diagnose.shrink import trim
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases import PHASES
from equivalence.known.entries import Known

_MOST_LISTED = 300
# The first inputs of a list are tried in other contexts, and so many of those that are right are written down.
_SURROUNDED = 50
_MOST_STILL_RIGHT = 100
_SHORT = 100
# A drawn text with more wrong stretches than this is not accepted by resemblance.
_STRETCHES = 200


def fingerprint(difference: Difference) -> str:
    """Stands for one whole input and its exact wrong output."""
    case = difference.case
    facts = [case.text, case.special, case.wrap, case.op, difference.failure or difference.actual]
    return sha256(json.dumps(facts).encode()).hexdigest()[:16]


class Listing:
    """A longer text is covered if each place where it goes wrong goes wrong as a listed input inside it does.

    That would excuse a listed input in a context where it used to be right, so `still_right` names such texts.
    """

    def __init__(
        self,
        theory: FaultHypothesis,
        failures: ListedFailures,
        listed: Iterable[Difference],
        entry: Known | None = None,
    ) -> None:
        self._theory = theory
        self._failures = failures
        self._still_right = set(entry.still_right if entry else ())
        self._fingerprints = entry.fingerprints if entry else frozenset()
        self._texts: dict[tuple[Case, Hunk], list[str]] = defaultdict(list)
        for difference in listed:
            self.add(difference)

    def add(self, difference: Difference) -> None:
        for hunk in self._theory.hunks(difference):
            self._texts[difference.case.saying(""), hunk].append(difference.case.text)

    def covers(self, difference: Difference) -> bool:
        case, kind = difference.case, difference.case.saying("")
        if case in self._still_right or self._theory.reproduces(difference):
            return False
        if self._fingerprints and fingerprint(difference) in self._fingerprints:
            return True
        if difference.failure:
            return self.without_triggers(difference) is not None
        return all(
            any(text in case.text for text in self._texts.get((kind, hunk), ()))
            for hunk in self._theory.hunks(difference)
        )

    def without_triggers(self, failed: Difference) -> str | None:
        """The failed text without the listed inputs that make it fail. None if there are none."""
        (hunk,) = self._theory.hunks(failed)
        return self._failures.without_triggers(failed, self._texts.get((failed.case.saying(""), hunk), ()))

    def covered(self, differences: Sequence[Difference]) -> list[Difference]:
        # One batch is quicker than a text at a time.
        self._theory.expected(differences)
        return list(filter(self.covers, differences))


class Listings:
    """The entries that name no fault."""

    def __init__(self, theory: FaultHypothesis, known: Sequence[Known], failures: ListedFailures) -> None:
        self._theory = theory
        self._failures = failures
        self.of_entries = {
            entry: Listing(
                theory,
                failures,
                [
                    Difference(seen.case, output, REPLAY)
                    for seen in entry.observations
                    for output in seen.outputs
                ],
                entry,
            )
            for entry in known
            if not entry.faults
        }

    def covers(self, difference: Difference) -> bool:
        return any(listing.covers(difference) for listing in self.of_entries.values())

    def without_triggers(self, entry: Known | None, failed: Difference) -> list[str]:
        """What is left to check of a text on which the subject fails as `entry` accepts."""
        rest = self.of_entries[entry].without_triggers(failed) if entry in self.of_entries else None
        return [rest] if rest else []

    def resembling(self, root: Difference, suspect: SubjectProbe, facts: ModelFacts) -> Known | None:
        """No list can hold what another seed will draw. Such a text is accepted if every wrong stretch of it
        shrinks to the stage and the kinds of character of a listed input. Unseeded phases get no such leeway."""
        if not (self.of_entries and root.phase in PHASES and PHASES[root.phase].seeded):
            return None
        theory, group_of = self._theory, facts.alphabet().group_of
        accepted = Listing(theory, self._failures, [])

        def excused(difference: Difference) -> bool:
            return self.covers(difference) or accepted.covers(difference)

        for _ in range(_STRETCHES):
            stretch = suspect.shrunk(root, theory, excused, trim)
            smallest = suspect.shrunk(stretch, theory)
            stages, kinds = (
                {theory.stage(stretch), theory.stage(smallest)},
                set(map(group_of, smallest.case.text)),
            )
            alike = (
                entry
                for entry in self.of_entries
                if entry.stage in stages
                and any(set(map(group_of, seen.case.text)) <= kinds for seen in entry.observations)
            )
            entry = next(alike, None)
            accepted.add(stretch)
            if entry is None or accepted.covers(root):
                if entry and root.failure:
                    # So that the rest of the text is checked, as for any other accepted failure.
                    self.of_entries[entry].add(stretch)
                return entry
        return None


def inputs_to_list(
    cause: Cause, theory: FaultHypothesis, suspect: SubjectProbe
) -> tuple[list[Difference], list[str]]:
    """Short inputs that cover the differences of `cause`, and the fingerprints of those for which there is no room."""
    listed, fingerprints = [cause.smallest], set()
    listing = Listing(theory, ListedFailures(suspect), listed)
    explained = set(theory.reproduced(cause.differences))
    waiting = deque(cause.differences)
    while waiting:
        difference = waiting.popleft()
        while not (difference in explained or listing.covers(difference)):
            if len(listed) == _MOST_LISTED:
                fingerprints.add(fingerprint(difference))
                break
            stretch = suspect.shrunk(difference, theory, listing.covers, trim)
            listed.append(difference if any(stretch.case == other.case for other in listed) else stretch)
            listing.add(listed[-1])
        # Later runs will ask about the rest of a failed text, which may fail in the same way.
        if difference.failure and (rest := listing.without_triggers(difference)):
            again = suspect.differences([difference.case.saying(rest)], theory.oracle)
            waiting += (other for other in again if other.failure is difference.failure)
    return listed, sorted(fingerprints)


def right_in_context(
    listed: Sequence[Difference], theory: FaultHypothesis, suspect: SubjectProbe, facts: ModelFacts
) -> list[Case]:
    """Texts that hold a listed input and the ids that it gets wrong, and that the subject gets right."""
    kind = listed[0].case.saying("")
    at_stake: dict[Case, set[object]] = {}
    for difference in [d for d in listed if d.case.saying("") == kind][:_SURROUNDED]:
        text = difference.case.text
        texts = [widened(text)]
        if len(text) < _SHORT and not difference.fatal:
            texts += [near for other in facts.alphabet().main for near in (other + text, text + other)]
        ids = {token for expected, _ in theory.hunks(difference) for token in expected}
        at_stake |= dict.fromkeys(map(kind.saying, texts), ids)
    cases = list(at_stake)
    rows = zip(cases, theory.oracle.with_faults(()).answers(cases), suspect.ask(cases), strict=True)
    right = [
        case
        for case, expected, actual in rows
        if actual == expected and isinstance(expected, list | str) and at_stake[case] <= set(expected)
    ]
    return right[:_MOST_STILL_RIGHT]
