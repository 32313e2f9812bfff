"""The trigger of a wrong decoding or stream, and how to find it in a sequence of ids.

It is a row of slots. A slot holds one byte, whichever token that is part of, or else one whole token. "The first
three bytes of an emoji; in the next step, its last byte" has four.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice, takewhile
from typing import NamedTuple

from equivalence.core.case import Case, Steps
from equivalence.triggers.token_kinds import Vocabulary


@dataclass(frozen=True)
class Slot:
    """One of the `bytes`; or else a token that is of one of the `kinds`, or is one of the `ids`."""

    bytes: frozenset[int] = frozenset()
    kinds: tuple[str, ...] = ()
    ids: tuple[int, ...] = ()

    def members(self, vocabulary: Vocabulary) -> list[int]:
        """Some tokens that fill the slot exactly."""
        singles = (vocabulary.by_byte[byte] for byte in sorted(self.bytes) if byte in vocabulary.by_byte)
        return [*singles, *self.ids, *(i for kind in self.kinds for i in vocabulary.by_kind.get(kind, ()))]


class Match(NamedTuple):
    """One place at which a sequence holds a trigger."""

    # The tokens that have some of it, by their positions in the sequence.
    tokens: range
    # The place by itself, with a token for each slot, and the number that each of its steps has in the sequence.
    alone: Case
    steps: list[int]


class _Byte(NamedTuple):
    """One byte of a sequence, with the position of its token and step. An id with no token is one byte, -1."""

    value: int
    token: int
    step: int


@dataclass(frozen=True)
class SequenceTrigger:
    """What must be in a sequence of ids."""

    slots: tuple[Slot, ...]
    # The slots before which a step of a stream must end. The number of slots stands for the place after the last.
    breaks: frozenset[int] = frozenset()
    at_start: bool = False
    at_end: bool = False
    # Whether special tokens must be skipped, or must not. None if that makes no difference.
    skip_special: bool | None = None

    def is_in(self, case: Case, vocabulary: Vocabulary) -> bool:
        """Whether the case's ids hold the trigger."""
        return next(self.matches(case, vocabulary), None) is not None

    def matches(self, case: Case, vocabulary: Vocabulary) -> Iterator[Match]:
        """Each place at which the case's ids hold the trigger. Places may overlap."""
        if self.skip_special not in (None, case.skip_special):
            return
        ids, row = case.ids, self._bytes(case, vocabulary)
        if not self.slots:
            yield from [Match(range(0), case, list(range(len(case.steps))))] * (not ids)
            return
        for start in range(min(len(row), 1) if self.at_start else len(row)):
            if filled := self._filled(row, start, ids, vocabulary):
                filled = _with_byte_tokens_beside(filled, row, ids, vocabulary)
                steps = {step: [i for _, i in some] for step, some in groupby(filled, lambda f: f[0].step)}
                alone = case.with_steps(tuple(map(tuple, steps.values())))
                yield Match(range(filled[0][0].token, filled[-1][0].token + 1), alone, list(steps))

    def _bytes(self, case: Case, vocabulary: Vocabulary) -> list[_Byte]:
        """The bytes that the ids spell. A skipped token has none, unless the trigger is about tokens."""
        reference = vocabulary.reference
        skipped = reference.special_ids if case.skip_special and all(s.bytes for s in self.slots) else ()
        tokens = ((number, token_id) for number, step in enumerate(case.steps) for token_id in step)
        return [
            _Byte(value, position, step)
            for position, (step, token_id) in enumerate(tokens)
            if token_id not in skipped
            for value in reference.token_bytes(token_id) or [-1]
        ]

    def _filled(
        self, row: Sequence[_Byte], at: int, ids: Sequence[int], vocabulary: Vocabulary
    ) -> list[tuple[_Byte, int]]:
        """For each slot, its first byte and a token that fills it. Empty if the trigger does not start at `at`."""

        def is_edge(field: str) -> bool:
            return at in (0, len(row)) or getattr(row[at - 1], field) != getattr(row[at], field)

        filled = []
        for index, slot in enumerate(self.slots):
            if at == len(row) or (index in self.breaks and not is_edge("step")):
                return []
            first, token_id = row[at], ids[row[at].token]
            if first.value in slot.bytes and first.value in vocabulary.by_byte:
                token_id, at = vocabulary.by_byte[first.value], at + 1
            elif is_edge("token") and (
                token_id in slot.ids or (slot.kinds and vocabulary.kind(token_id) in slot.kinds)
            ):
                at += len(vocabulary.reference.token_bytes(token_id) or [-1])
            else:
                return []
            filled.append((first, token_id))
        ended = (at == len(row) or not self.at_end) and (
            len(self.slots) not in self.breaks or is_edge("step")
        )
        return filled if ended else []


def _with_byte_tokens_beside(
    filled: list[tuple[_Byte, int]], row: Sequence[_Byte], ids: Sequence[int], vocabulary: Vocabulary
) -> list[tuple[_Byte, int]]:
    """Extends a place to the whole run of `<0xHH>` tokens that it starts or ends in, which decoders take as one."""

    def run(bytes_onward: Iterable[_Byte]) -> list[tuple[_Byte, int]]:
        tokens = ((byte, ids[byte.token]) for byte in bytes_onward)
        return list(takewhile(lambda each: vocabulary.reference.is_byte_token(each[1]), tokens))[1:]

    first, last = (bisect_left(row, filled[end][0].token, key=lambda byte: byte.token) for end in (0, -1))
    before, after = run(map(row.__getitem__, range(first, -1, -1))), run(islice(row, last, None))
    return [*reversed(before), *filled, *after]


def replaced(case: Case, place: int, *token_ids: int) -> Case:
    """The case with the id at `place` replaced by these ids, in the same step. An emptied step is dropped."""
    steps, passed = [], 0
    for step in case.steps:
        at, passed = place - passed, passed + len(step)
        steps.append((*step[:at], *token_ids, *step[at + 1 :]) if 0 <= at < len(step) else step)
    return case.with_steps(tuple(filter(None, steps)))


def beside(case: Case, token_id: int) -> list[Case]:
    """The case with a token before it and after it: first in a step of its own, and then in the nearest step."""
    steps, own = case.steps, ((token_id,),)
    rows: list[Steps] = [own + steps, steps + own]
    if steps:
        rows += [((token_id, *steps[0]), *steps[1:]), (*steps[:-1], (*steps[-1], token_id))]
    return list(map(case.with_steps, rows))


def fixed_sequences(trigger: SequenceTrigger, example: Case, vocabulary: Vocabulary) -> list[Case]:
    """The instances whose outputs a known difference stores as a digest. This list must never change.

    They are the example with each slot's other members, and beside an ordinary token.
    """
    if not (match := next(trigger.matches(example, vocabulary), None)):
        return []
    cases = [example, match.alone, *beside(match.alone, vocabulary.plain)]
    for place, slot in enumerate(trigger.slots):
        cases += (replaced(match.alone, place, member) for member in slot.members(vocabulary))
    if any(map(vocabulary.reference.is_byte_token, match.alone.ids)):
        byte_tokens = [vocabulary.by_byte[byte] for byte in b"\n\xff" if byte in vocabulary.by_byte]
        cases += (case for token_id in byte_tokens for case in beside(match.alone, token_id))
    return [case for case in dict.fromkeys(cases) if trigger.is_in(case, vocabulary)]


def near_sequences(trigger: SequenceTrigger, example: Case, vocabulary: Vocabulary) -> list[Case]:
    """The example with one thing changed so that it no longer holds the trigger."""
    if not (match := next(trigger.matches(example, vocabulary), None)):
        return []
    alone = match.alone
    cases = [*beside(alone, vocabulary.plain), alone.with_steps((alone.ids,))]
    for place, slot in enumerate(trigger.slots):
        adjacent = Slot(frozenset(byte + step for byte in slot.bytes for step in (-1, 1)) - slot.bytes)
        others = [
            *adjacent.members(vocabulary),
            *(i for ids in vocabulary.by_kind.values() for i in ids[1:4]),
        ]
        cases += [replaced(alone, place), *(replaced(alone, place, other) for other in others)]
    return [case for case in dict.fromkeys(cases) if case.ids and not trigger.is_in(case, vocabulary)]
