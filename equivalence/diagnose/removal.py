"""Accepts a difference by its trigger, and takes the trigger out so that the rest of the text can be checked.

A text is covered if it holds an accepted trigger, and does no more damage than the trigger's own instances do.
That excuses nothing else: the subject is then asked about the text without the triggers, and must be right.
"""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256

from equivalence.compare.difference import Difference
from equivalence.core.answer import Answer, Failure, elements, not_probed, same
from equivalence.core.case import Case, has_surrogates
from equivalence.diagnose.accepted_failures import parts_without_trigger
from equivalence.diagnose.effect import Damage, Effect, effect_of, spelled
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.probe import SubjectProbe
from equivalence.diagnose.unexplained import sort_of
from equivalence.faults.simulation import Simulation
from equivalence.known.entries import Known, Observation
from equivalence.model import Model
from equivalence.reference import Reference
from equivalence.triggers.instances import fixed_instances, near_misses, neighbours
from equivalence.triggers.trigger import Trigger

# Of the places at which one text holds a trigger, so many are asked about alone.
_MOST_ASKED_ALONE = 3


@dataclass(frozen=True)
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
            cls(entry, seen.trigger.under(model), _difference(seen)) for entry, seen in rows if seen.trigger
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


def _difference(observation: Observation) -> Difference:
    return Difference(observation.case, observation.outputs[0], "")


def outputs_digest(entry: Known, model: Model, probe: SubjectProbe) -> str:
    """A hash of the subject's outputs on the instances of an entry's triggers. Known-difference files store it."""
    cases = [case for accepted in StoredTrigger.all_of([entry], model) for case in accepted.instances()]
    outputs = [each.stage if isinstance(each, Failure) else elements(each) for each in probe.ask(cases)]
    return sha256(json.dumps(outputs).encode()).hexdigest()[:16] if cases else ""


@dataclass(frozen=True)
class _Profile:
    """The worst that a trigger's own instances do."""

    damage: Damage
    # They lose text outside the trigger too, as when a text is cut off there.
    spreads: bool


class AcceptedTriggers:
    """The triggers of the user's known differences, for one subject."""

    def __init__(self, known: Sequence[Known], reference: Simulation, probe: SubjectProbe) -> None:
        self._reference = reference
        self._probe = probe
        self._all = StoredTrigger.all_of(known, reference.correct.model)
        self._profiles: dict[int, _Profile] = {}
        self._answers: dict[Case, Answer] = {}

    def covered(
        self, differences: Sequence[Difference], hypothesis: FaultHypothesis
    ) -> dict[Known, list[Difference]]:
        """The differences that each entry covers, provided that the rest of their texts is right."""
        holding = {d: triggers for d in differences if (triggers := self._in(d))} if self._all else {}
        expected = dict(zip(holding, hypothesis.expected(list(holding)), strict=True))
        covered: dict[Known, list[Difference]] = {}
        for difference, triggers in holding.items():
            if accepted := self._explaining(difference, expected[difference], triggers):
                covered.setdefault(accepted.entry, []).append(difference)
        return covered

    def rest(self, difference: Difference) -> list[str]:
        """The text in a few parts, none of which holds an accepted trigger."""
        op = difference.case.op
        triggers = [each for each in self._all if type(each.example.case.op) is type(op)] + self._in(
            difference
        )
        parts = parts_without_trigger(difference.case, lambda case: any(t.is_in(case) for t in triggers))
        return list(filter(None, parts))

    def _in(self, difference: Difference) -> list[StoredTrigger]:
        sort = sort_of(difference)
        return [each for each in self._all if sort_of(each.example) == sort and each.is_in(difference.case)]

    def _explaining(
        self, wrong: Difference, expected: Answer, triggers: Sequence[StoredTrigger]
    ) -> StoredTrigger | None:
        """The trigger that accounts for the damage to a text, if those in it do."""
        reference = self._reference.correct
        effect = effect_of(reference, expected, wrong.actual)
        if effect is None:
            return None
        if not isinstance(effect, Damage):
            return next((each for each in triggers if wrong.fatal or self._wrong_alone(each, wrong)), None)
        worst = max(triggers, key=lambda each: self._profile(each).damage)
        if effect is Damage.SAME_TEXT:
            return next((each for each in triggers if self._effect(each.example) is effect), worst)
        harmful = [each for each in triggers if self._profile(each).damage > Damage.SAME_TEXT]
        if effect > self._profile(worst).damage or not any(
            self._wrong_alone(each, wrong) for each in harmful
        ):
            return None
        spreads = any(self._profile(each).spreads for each in harmful)
        return worst if spreads or not _lost_elsewhere(reference, wrong, expected, harmful) else None

    def _wrong_alone(self, accepted: StoredTrigger, wrong: Difference) -> bool:
        """Whether the subject is also wrong, in the same sort of way, on the trigger with only its two neighbours."""
        texts = list(dict.fromkeys(accepted.trigger.excerpts(wrong.case.text)))
        for case in map(wrong.case.with_text, texts[:_MOST_ASKED_ALONE]):
            if case not in self._answers:
                self._answers[case] = wrong.actual if case == wrong.case else self._probe.ask([case])[0]
            alone = Difference(case, self._answers[case], "")
            if alone.failure is wrong.failure and (alone.failure or self._effect(alone) is not None):
                return True
        return False

    def _effect(self, difference: Difference) -> Effect | None:
        (expected,) = FaultHypothesis(self._reference).expected([difference])
        return effect_of(self._reference.correct, expected, difference.actual)

    def _profile(self, accepted: StoredTrigger) -> _Profile:
        """It is measured on the subject. The entry's digest shows that those outputs are the accepted ones."""
        if id(accepted) not in self._profiles:
            cases, reference = accepted.instances(), self._reference.correct
            rows = zip(cases, self._reference.answers(cases), self._probe.ask(cases), strict=True)
            wrong = [
                (Difference(case, actual, ""), expected)
                for case, expected, actual in rows
                if not (same(expected, actual) or isinstance(actual, Failure) or not_probed(expected))
            ]
            effects = [effect_of(reference, expected, each.actual) for each, expected in wrong]
            self._profiles[id(accepted)] = _Profile(
                max((effect for effect in effects if isinstance(effect, Damage)), default=Damage.SAME_TEXT),
                any(_lost_elsewhere(reference, each, expected, [accepted]) for each, expected in wrong),
            )
        return self._profiles[id(accepted)]


def _lost_elsewhere(
    reference: Reference, wrong: Difference, expected: Answer, triggers: Sequence[StoredTrigger]
) -> bool:
    """Whether the wrong answer lacks more of some byte than the triggers in the text hold."""

    def bytes_of(answer: Answer) -> Counter[int]:
        known = (
            [i for i in answer if reference.token_bytes(i) is not None]
            if isinstance(answer, list)
            else answer
        )
        return Counter(spelled(reference, known) or b"")

    lost = bytes_of(expected) - bytes_of(wrong.actual)
    found = Counter("".join(parts) for each in triggers for parts in each.trigger.matches(wrong.case.text))
    for text, count in found.items():
        # The model may spell the text otherwise, or put a marker before it.
        held = Counter(text.encode(errors="replace")) | bytes_of(reference.encode(text, wrong.case.special))
        lost -= Counter({byte: number * count for byte, number in held.items()})
    return bool(lost)
