"""Finds the trigger of one smallest wrong decoding or stream by experiment, with no catalogue.

1. Spell the sequence with a token for each byte. If it goes wrong as before, and so do the longer tokens that hold
   those bytes, the trigger is about bytes. Otherwise it is about whole tokens.
2. Put every other byte, or tokens of each kind, in each place, and keep those that go wrong.
3. Put a token before it and after it, and switch `skip_special`.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from equivalence.compare.difference import Difference
from equivalence.core.answer import Answer, same
from equivalence.core.case import Case, Decode
from equivalence.core.sequences import even_sample
from equivalence.diagnose.experiment import Excused
from equivalence.diagnose.probe import SubjectProbe
from equivalence.faults.simulation import Simulation
from equivalence.report.records import TriggerTrial
from equivalence.subjects import GaveUp
from equivalence.triggers.sequence import SequenceTrigger, Slot, beside, near_sequences, replaced
from equivalence.triggers.token_kinds import vocabulary_of

# A longer sequence gets no trigger.
_LONGEST = 8
_MOST_BYTES = 24
_LONGER_TOKENS = 12
# If this many different bytes go wrong in one place, the trigger is about tokens, and not about what they spell.
_ANY_BYTE = 200


@dataclass(frozen=True, eq=False)
class SequenceForm:
    """One way in which a fault shows on ids: a smallest input, its trigger, and how that did on fresh sequences."""

    smallest: Difference
    trigger: SequenceTrigger
    trial: TriggerTrial


def find_sequence_form(
    smallest: Difference,
    baseline: Simulation,
    wrong: SubjectProbe | Simulation,
    excused: Excused = lambda _: (),
) -> SequenceForm | None:
    """Compares `wrong` with `baseline` on variations of `smallest`. None for a long sequence, a crash or a hang."""
    if len(smallest.case.ids) <= _LONGEST and not smallest.fatal:
        with suppress(GaveUp):
            return _Search(smallest, baseline, wrong, excused).run()
    return None


class _Search:
    def __init__(
        self, smallest: Difference, baseline: Simulation, wrong: SubjectProbe | Simulation, excused: Excused
    ) -> None:
        self._smallest = smallest
        self._baseline = baseline
        self._wrong = wrong
        self._excused = excused
        self._vocabulary = vocabulary_of(baseline.correct)

    def run(self) -> SequenceForm:
        case = self._smallest.case
        if spelled := self._in_bytes(case):
            trigger = self._placed(spelled, [self._slot(spelled, n, True) for n in range(len(spelled.ids))])
            outcomes = self._go_wrong(self._in_longer_tokens(trigger, spelled))
            if 2 * sum(outcomes) >= len(outcomes) and all(len(s.bytes) < _ANY_BYTE for s in trigger.slots):
                return self._tried(trigger, spelled)
        return self._tried(
            self._placed(case, [self._slot(case, n, False) for n in range(len(case.ids))]), case
        )

    def _answers(self, cases: Sequence[Case]) -> list[Answer]:
        wrong = self._wrong
        return wrong.answers(cases) if isinstance(wrong, Simulation) else wrong.ask(cases)

    def _go_wrong(self, cases: Sequence[Case]) -> list[bool]:
        """For each case, whether it gets a wrong answer, or a failure if that is what the smallest one gets."""
        given = [
            Difference(case, answer, "") for case, answer in zip(cases, self._answers(cases), strict=True)
        ]
        rows = zip(given, self._baseline.answers(cases), strict=True)
        wrong = [d for d, right in rows if d.failure is self._smallest.failure and not same(d.actual, right)]
        return list(map((set(wrong) - set(self._excused(wrong))).__contains__, given))

    def _in_bytes(self, case: Case) -> Case | None:
        """The case with a token for each byte, less those that are not needed. None if that answers otherwise."""
        vocabulary, spelled = self._vocabulary, case
        for place, token_id in reversed(list(enumerate(case.ids))):
            if not vocabulary.is_added(token_id):
                token = vocabulary.reference.token_bytes(token_id)
                if not (token and vocabulary.by_byte.keys() >= set(token)):
                    return None
                if len(token) == 1 and token.isascii() and vocabulary.reference.is_byte_token(token_id):
                    # Other ASCII bytes have ordinary tokens, so it may be the kind of token that matters.
                    return None
                spelled = replaced(spelled, place, *map(vocabulary.by_byte.__getitem__, token))
        if len(spelled.ids) > _MOST_BYTES or not same(self._answers([spelled])[0], self._smallest.actual):
            return None
        while len(spelled.ids) > 1:
            shorter = [replaced(spelled, place) for place in range(len(spelled.ids))]
            if True not in (outcomes := self._go_wrong(shorter)):
                break
            spelled = shorter[outcomes.index(True)]
        return spelled if len(spelled.ids) <= _LONGEST else None

    def _slot(self, case: Case, place: int, of_bytes: bool) -> Slot:
        """What may stand in one place."""
        vocabulary, own = self._vocabulary, case.ids[place]

        def outcomes(ids: Sequence[int]) -> list[bool]:
            return self._go_wrong([replaced(case, place, token_id) for token_id in ids])

        if of_bytes and not vocabulary.is_added(own):
            rows = zip(vocabulary.by_byte, outcomes(list(vocabulary.by_byte.values())), strict=True)
            return Slot(frozenset([*vocabulary.sample[own], *(byte for byte, wrong in rows if wrong)]))
        # Half of each kind's ids find the trigger, and the other half try it.
        kinds = tuple(kind for kind, ids in vocabulary.by_kind.items() if all(outcomes(ids[::2])))
        return Slot(kinds=kinds, ids=() if vocabulary.kind(own) in kinds else (own,))

    def _placed(self, case: Case, slots: Sequence[Slot]) -> SequenceTrigger:
        """The trigger with these slots, and with the place and the option that it needs."""
        if not slots:
            return SequenceTrigger((), at_start=True, at_end=True)
        # A neighbour that could fill the slot at that edge may be wrong in its own right, so there are two.
        neighbours = [self._vocabulary.plain, self._vocabulary.by_byte.get(ord("."), self._vocabulary.plain)]
        rows = zip(*(self._go_wrong(beside(case, each)) for each in neighbours), strict=True)
        before, after, joined_before, joined_after = map(any, rows)
        breaks = {sum(map(len, case.steps[:count])) for count in range(1, len(case.steps))}
        breaks |= {0} if before and not joined_before else set()
        breaks |= {len(slots)} if after and not joined_after else set()
        trigger = SequenceTrigger(tuple(slots), frozenset(breaks), at_start=not before, at_end=not after)
        can_skip = isinstance(self._wrong, Simulation) or "skip_special" in self._wrong.features
        if isinstance(case.op, Decode) and can_skip:
            (either_way,) = self._go_wrong([Case(case.input, Decode(not case.skip_special))])
            return replace(trigger, skip_special=None if either_way else case.skip_special)
        return trigger

    def _in_longer_tokens(self, trigger: SequenceTrigger, spelled: Case) -> list[Case]:
        """Instances of a trigger of bytes in which the first byte or the last is part of a longer token."""
        vocabulary, cases = self._vocabulary, list[Case]()
        longer = {token_id: token for token_id, token in vocabulary.sample.items() if len(token) > 1}
        for place, edge in ((0, -1), (len(spelled.ids) - 1, 0)):
            own = vocabulary.sample.get(spelled.ids[place])
            ids = [token_id for token_id, token in longer.items() if own and token[edge] == own[0]]
            cases += (replaced(spelled, place, i) for i in even_sample(ids, _LONGER_TOKENS))
        return [case for case in cases if trigger.is_in(case, vocabulary)]

    def _tried(self, trigger: SequenceTrigger, example: Case) -> SequenceForm:
        """Tries the trigger on other members of its slots, and on near misses."""
        vocabulary, instances = self._vocabulary, [example]
        for turn in range(1, 40, 2):
            case = example
            for place, slot in enumerate(trigger.slots):
                members = slot.members(vocabulary)
                case = replaced(case, place, members[turn * (2 * place + 7) % len(members)])
            instances.append(case)
        instances += self._in_longer_tokens(trigger, example) * any(slot.bytes for slot in trigger.slots)
        wrong = self._go_wrong(list(dict.fromkeys(instances)))
        missed = self._go_wrong(near_sequences(trigger, example, vocabulary))
        trial = TriggerTrial(
            instances=len(wrong), wrong=sum(wrong), near_misses=len(missed), right=missed.count(False)
        )
        return SequenceForm(self._smallest, trigger, trial)
