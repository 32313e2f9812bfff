"""Matches the known differences that have neither a fault nor a trigger, and list inputs with their wrong outputs."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from hashlib import sha256

from equivalence.compare.difference import KNOWN, Difference
from equivalence.core.answer import Failure, elements
from equivalence.core.case import Operation
from equivalence.diagnose.accepted_failures import ListedFailures
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.locate import Hunk
from equivalence.diagnose.probe import SubjectProbe
from equivalence.diagnose.shrink import trim
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases import PHASES
from equivalence.known.entries import Known

# A drawn text with more wrong parts than this is not accepted by resemblance.
_MOST_HUNKS = 200


def fingerprint(difference: Difference) -> str:
    """A hash of one whole input and its exact wrong output. Known-difference files store it."""
    case = difference.case
    actual = difference.actual
    output = actual.stage if isinstance(actual, Failure) else elements(actual)
    facts = [case.input, case.special or case.skip_special, case.wrap, case.op.name, output]
    return sha256(json.dumps(facts).encode()).hexdigest()[:16]


class ListedInputs:
    """The inputs of one entry, and which differences they cover.

    A longer text is covered if each of its hunks is also a hunk of a listed input that the text holds.

    That would excuse a listed input in a context where it used to be right, so `still_right` names such texts.
    """

    def __init__(
        self,
        hypothesis: FaultHypothesis,
        failures: ListedFailures,
        listed: Iterable[Difference],
        entry: Known | None = None,
    ) -> None:
        self._hypothesis = hypothesis
        self._failures = failures
        self._still_right = set(entry.still_right if entry else ())
        self._fingerprints = entry.fingerprints if entry else frozenset()
        self._texts: dict[tuple[Operation, Hunk], list[str]] = defaultdict(list)
        for difference in listed:
            self.add(difference)

    def add(self, difference: Difference) -> None:
        for hunk in self._hypothesis.hunks(difference):
            self._texts[difference.case.op, hunk].append(difference.case.text)

    def covers(self, difference: Difference) -> bool:
        case, op = difference.case, difference.case.op
        if case in self._still_right or self._hypothesis.reproduces(difference):
            return False
        if self._fingerprints and fingerprint(difference) in self._fingerprints:
            return True
        if difference.failure:
            return self.without_triggers(difference) is not None
        return all(
            any(text in case.text for text in self._texts.get((op, hunk), ()))
            for hunk in self._hypothesis.hunks(difference)
        )

    def without_triggers(self, failed: Difference) -> str | None:
        """The failed text without the listed inputs that make it fail. None if there are none."""
        (hunk,) = self._hypothesis.hunks(failed)
        return self._failures.without_triggers(failed, self._texts.get((failed.case.op, hunk), ()))

    def covered(self, differences: Sequence[Difference]) -> list[Difference]:
        # One batch is quicker than a text at a time.
        self._hypothesis.expected(differences)
        return list(filter(self.covers, differences))


class ListedEntries:
    """All the known differences that name no fault, under one hypothesis."""

    def __init__(self, hypothesis: FaultHypothesis, known: Sequence[Known], failures: ListedFailures) -> None:
        self._hypothesis = hypothesis
        self._failures = failures
        self.of_entries = {
            entry: ListedInputs(
                hypothesis,
                failures,
                [
                    Difference(seen.case, output, KNOWN)
                    for seen in entry.observations
                    for output in seen.outputs
                    if not entry.exact
                ],
                entry,
            )
            for entry in known
            if not (entry.faults or entry.has_triggers)
        }

    def covers(self, difference: Difference) -> bool:
        return any(listing.covers(difference) for listing in self.of_entries.values())

    def without_triggers(self, entry: Known | None, failed: Difference) -> list[str]:
        """What is left to check of a text on which the subject fails as `entry` accepts."""
        rest = self.of_entries[entry].without_triggers(failed) if entry in self.of_entries else None
        return [rest] if rest else []

    def resembling(self, root: Difference, probe: SubjectProbe, facts: ModelFacts) -> Known | None:
        """The entry that accepts a randomly drawn text which it does not list, if there is one.

        Another seed draws other texts, so no list can hold them all. Each wrong part of the text is shrunk. It must
        point to the entry's stage, and have all the character classes of one of the entry's inputs.
        """
        if not (
            any(not entry.exact for entry in self.of_entries)
            and root.phase in PHASES
            and PHASES[root.phase].seeded
        ):
            return None
        hypothesis, group_of = self._hypothesis, facts.alphabet().group_of
        accepted = ListedInputs(hypothesis, self._failures, [])

        def excused(difference: Difference) -> bool:
            return self.covers(difference) or accepted.covers(difference)

        for _ in range(_MOST_HUNKS):
            excerpt = probe.shrunk(root, hypothesis, excused, trim)
            smallest = probe.shrunk(excerpt, hypothesis)
            stages, kinds = (
                {hypothesis.stage(excerpt), hypothesis.stage(smallest)},
                set(map(group_of, smallest.case.text)),
            )
            alike = (
                entry
                for entry in self.of_entries
                if entry.stage in stages
                and not entry.exact
                and any(set(map(group_of, seen.case.text)) <= kinds for seen in entry.observations)
            )
            entry = next(alike, None)
            accepted.add(excerpt)
            if entry is None or accepted.covers(root):
                if entry and root.failure:
                    # So that the rest of the text is checked, as for any other accepted failure.
                    self.of_entries[entry].add(excerpt)
                return entry
        return None
