"""A trigger of a known difference, with the cases that each run asks about it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

from equivalence.compare.difference import Difference
from equivalence.core.answer import Failure, elements
from equivalence.core.case import Case, has_surrogates
from equivalence.diagnose.probe import SubjectProbe
from equivalence.known.entries import Known, Observation
from equivalence.model import Model
from equivalence.reference import Reference
from equivalence.triggers.instances import fixed_instances, near_misses, neighbours
from equivalence.triggers.sequence import SequenceTrigger, fixed_sequences, near_sequences
from equivalence.triggers.token_kinds import Vocabulary, vocabulary_of
from equivalence.triggers.trigger import Trigger


@dataclass(frozen=True, eq=False)
class StoredTrigger:
    """One trigger of an entry, under one model, with the example that the entry gives for it."""

    entry: Known
    trigger: Trigger
    example: Difference

    @classmethod
    def all_of(cls, entries: Iterable[Known], model: Model) -> list["StoredTrigger"]:
        """Every trigger of these entries."""
        rows = ((entry, seen) for entry in entries for seen in entry.observations)
        return [
            cls(entry, seen.trigger.under(model), _difference(seen))
            for entry, seen in rows
            if isinstance(seen.trigger, Trigger)
        ]

    def is_in(self, case: Case) -> bool:
        """Whether the case has the options that the trigger needs, and its text holds the trigger."""
        options = (self.trigger.special in (None, case.special)) and (self.trigger.wrap in (None, case.wrap))
        return options and self.trigger.is_in(case.text)

    def instances(self) -> list[Case]:
        """The cases whose outputs the entry stores. A crash or a hang has only its example: each costs a restart."""
        parts = next(self.trigger.matches(self.example.case.text), None)
        texts = [] if self.example.fatal or parts is None else fixed_instances(self.trigger, parts)
        return self._sendable(texts)

    def near_misses(self) -> list[Case]:
        """Cases that almost hold the trigger. If the fault spreads, it is likely to show on one of them."""
        if (parts := next(self.trigger.matches(self.example.case.text), None)) is None:
            return []
        texts = [*near_misses(self.trigger, parts), *neighbours(self.trigger, parts)]
        return self._sendable(texts[: 6 if self.example.fatal else None])

    def _sendable(self, texts: Iterable[str]) -> list[Case]:
        case = self.example.case
        return [
            case.with_text(text) for text in texts if has_surrogates(case.text) or not has_surrogates(text)
        ]


@dataclass(frozen=True, eq=False)
class StoredSequence:
    """One trigger of ids of an entry, under one model, with the example that the entry gives for it."""

    entry: Known
    trigger: SequenceTrigger
    example: Difference
    vocabulary: Vocabulary

    @classmethod
    def all_of(cls, entries: Iterable[Known], reference: Reference) -> list["StoredSequence"]:
        """Every trigger of these entries."""
        rows = ((entry, seen) for entry in entries for seen in entry.observations)
        return [
            cls(entry, seen.trigger, _difference(seen), vocabulary_of(reference))
            for entry, seen in rows
            if isinstance(seen.trigger, SequenceTrigger)
        ]

    def is_in(self, case: Case) -> bool:
        """Whether the case's ids hold the trigger."""
        return self.trigger.is_in(case, self.vocabulary)

    def instances(self) -> list[Case]:
        """The cases whose outputs the entry stores."""
        return fixed_sequences(self.trigger, self.example.case, self.vocabulary)

    def near_misses(self) -> list[Case]:
        """Cases that almost hold the trigger."""
        return near_sequences(self.trigger, self.example.case, self.vocabulary)


def _difference(observation: Observation) -> Difference:
    return Difference(observation.case, observation.outputs[0], "")


def stored_triggers(entry: Known, reference: Reference) -> list[StoredTrigger | StoredSequence]:
    """An entry's triggers, whether they are of texts or of ids."""
    return [*StoredTrigger.all_of([entry], reference.model), *StoredSequence.all_of([entry], reference)]


def outputs_digest(entry: Known, reference: Reference, probe: SubjectProbe) -> str:
    """A hash of the subject's outputs on the instances of an entry's triggers. Known-difference files store it."""
    cases = [case for accepted in stored_triggers(entry, reference) for case in accepted.instances()]
    outputs = [each.stage if isinstance(each, Failure) else elements(each) for each in probe.ask(cases)]
    return sha256(json.dumps(outputs).encode()).hexdigest()[:16] if cases else ""
