"""Accepts a difference that no fault explains, by listing its inputs and their exact wrong outputs."""

import json
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from hashlib import sha256

from equivalence.compare.difference import KNOWN, Difference
from equivalence.core.answer import Failure, elements
from equivalence.core.case import Case, Operation
from equivalence.diagnose.accepted_failures import ListedFailures
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.locate import Hunk
from equivalence.diagnose.probe import SubjectProbe, padded
from equivalence.diagnose.shrink import trim
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases import PHASES
from equivalence.known.entries import Known

_MOST_LISTED = 300
# The first inputs of a list are tried in other contexts, and so many of those that are right are written down.
_SURROUNDED = 50
_MOST_STILL_RIGHT = 100
_SHORT = 100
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

    def resembling(self, root: Difference, probe: SubjectProbe, facts: ModelFacts) -> Known | None:
        """The entry that accepts a randomly drawn text which it does not list, if there is one.

        Another seed draws other texts, so no list can hold them all. Each wrong part of the text is shrunk. It must
        point to the entry's stage, and have all the character classes of one of the entry's inputs.
        """
        if not (self.of_entries and root.phase in PHASES and PHASES[root.phase].seeded):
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


def inputs_to_list(
    cause: Cause, hypothesis: FaultHypothesis, probe: SubjectProbe
) -> tuple[list[Difference], list[str]]:
    """Short inputs that cover the differences of `cause`, and the fingerprints of those for which there is no room."""
    listed, fingerprints = [cause.smallest], set()
    listing = ListedInputs(hypothesis, ListedFailures(probe), listed)
    explained = set(hypothesis.reproduced(cause.differences))
    waiting = deque(cause.differences)
    while waiting:
        difference = waiting.popleft()
        while not (difference in explained or listing.covers(difference)):
            if len(listed) == _MOST_LISTED:
                fingerprints.add(fingerprint(difference))
                break
            excerpt = probe.shrunk(difference, hypothesis, listing.covers, trim)
            listed.append(difference if any(excerpt.case == other.case for other in listed) else excerpt)
            listing.add(listed[-1])
        # Later runs will ask about the rest of a failed text, which may fail in the same way.
        if difference.failure and (rest := listing.without_triggers(difference)):
            again = probe.differences([difference.case.with_text(rest)], hypothesis.simulation)
            waiting += (other for other in again if other.failure is difference.failure)
    return listed, sorted(fingerprints)


def right_in_context(
    listed: Sequence[Difference], hypothesis: FaultHypothesis, probe: SubjectProbe, facts: ModelFacts
) -> list[Case]:
    """Texts that hold a listed input and the ids that it gets wrong, and that the subject gets right."""
    op = listed[0].case.op
    at_stake: dict[Case, set[object]] = {}
    for difference in [d for d in listed if d.case.op == op][:_SURROUNDED]:
        text = difference.case.text
        texts = [padded(text)]
        if len(text) < _SHORT and not difference.fatal:
            texts += [near for other in facts.alphabet().main for near in (other + text, text + other)]
        ids = {token for expected, _ in hypothesis.hunks(difference) for token in expected}
        at_stake |= dict.fromkeys(map(listed[0].case.with_text, texts), ids)
    cases = list(at_stake)
    rows = zip(cases, hypothesis.simulation.with_faults(()).answers(cases), probe.ask(cases), strict=True)
    right = [
        case
        for case, expected, actual in rows
        if actual == expected
        and not isinstance(expected, Failure)
        and at_stake[case] <= set(elements(expected))
    ]
    return right[:_MOST_STILL_RIGHT]
