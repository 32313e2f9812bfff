"""Finds what triggers a wrong decoding or stream, by putting tokens of each kind in each place of its ids."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from more_itertools import map_reduce, split_into

from equivalence.compare.difference import Difference
from equivalence.core.answer import same
from equivalence.core.case import Case, Stream
from equivalence.diagnose.probe import SubjectProbe
from equivalence.faults.simulation import Simulation
from equivalence.reference import Reference
from equivalence.report.records import TriggerTrial
from equivalence.subjects import GaveUp
from equivalence.triggers.wording import either, quote

_LONGEST = 8
_OF_A_KIND = 16
# About this many entries are sorted into kinds.
_ENTRIES = 3000
_ASCII = {bytes([byte]) for byte in range(0x80)}


def _kind(token: bytes) -> str:
    text = token.decode(errors="ignore")
    if text.encode() != token:
        if token[0] & 0xC0 == 0x80:
            return "a token that starts inside a character"
        return "a token that ends inside a character"
    if not text.strip().strip("\u2581"):
        return "a token of whitespace"
    if text[0] in " \u2581":
        return "a token that starts with a space"
    return "a token of letters or digits" if text.isalnum() else "a token with punctuation"


@lru_cache(maxsize=2)
def _ids_by_kind(reference: Reference) -> dict[str, list[int]]:
    """A few ids of each kind of token."""
    model = reference.model
    added = {
        token.id: "a special token" if token.special else "an added token" for token in model.added_tokens
    }
    ids = sorted(model.tokens)
    tokens = {i: reference.token_bytes(i) for i in ids[:300] + ids[300 :: 1 + len(ids) // _ENTRIES]}
    kinds = {i: _kind(token) for i, token in tokens.items() if token}
    kinds |= {
        i: "an ASCII byte token" for i in kinds if reference.is_byte_token(i) and tokens[i] in _ASCII
    } | added
    groups = map_reduce(kinds, kinds.__getitem__)
    return {kind: members[:: 1 + len(members) // _OF_A_KIND] for kind, members in groups.items()}


class SequenceTrigger:
    """For each place in a smallest sequence, the kinds of token with which it still goes wrong."""

    def __init__(self, smallest: Difference, baseline: Simulation, wrong: SubjectProbe | Simulation) -> None:
        self._case = smallest.case
        self._baseline = baseline
        self._wrong = wrong
        varied = len(self._case.ids) <= _LONGEST and not smallest.fatal
        self._kinds = _ids_by_kind(baseline.correct) if varied else {}
        # Half of each kind's ids find the trigger, and the other half try it.
        self._fitting = [
            [
                kind
                for kind, ids in self._kinds.items()
                if _all(self._go_wrong(self._replaced(place, ids[::2])))
            ]
            for place in range(len(self._case.ids))
        ]

    def phrase(self) -> str:
        """The trigger in words: "a special token, then a token that starts with a space"."""
        case = self._case
        if not case.ids:
            return "no ids at all"
        if len(case.ids) > _LONGEST:
            return f"a sequence of {len(case.ids):,} ids, such as the one shown"
        steps = split_into(map(self._words, range(len(case.ids))), map(len, case.steps))
        words = "; in the next step, ".join(", then ".join(step) for step in steps)
        return (
            words
            + ", in a stream" * isinstance(case.op, Stream)
            + ", with special tokens skipped" * case.skip_special
        )

    def trial(self) -> TriggerTrial:
        """How the trigger does with other tokens of its kinds, and with one token of another kind."""
        instances, misses = [self._case], list[Case]()
        for place, fitting in enumerate(self._fitting if self._kinds else ()):
            for kind, ids in self._kinds.items():
                others = [token_id for token_id in ids[1::2] if token_id != self._case.ids[place]]
                (instances if kind in fitting else misses).extend(self._replaced(place, others))
        wrong, missed = self._go_wrong(instances if self._kinds else []), self._go_wrong(misses)
        return TriggerTrial(
            instances=len(wrong), wrong=sum(wrong), near_misses=len(missed), right=missed.count(False)
        )

    def _go_wrong(self, cases: Sequence[Case]) -> list[bool]:
        with suppress(GaveUp):
            wrong = self._wrong
            answers = wrong.answers(cases) if isinstance(wrong, Simulation) else wrong.ask(cases)
            return [not same(*pair) for pair in zip(answers, self._baseline.answers(cases), strict=True)]
        return []

    def _replaced(self, place: int, token_ids: Sequence[int]) -> list[Case]:
        case = self._case
        rows = ((*case.ids[:place], token_id, *case.ids[place + 1 :]) for token_id in token_ids)
        return [case.with_steps(tuple(map(tuple, split_into(ids, map(len, case.steps))))) for ids in rows]

    def _words(self, place: int) -> str:
        own, fitting = self._case.ids[place], self._fitting[place]
        if (token := self._baseline.correct.token_bytes(own)) is None:
            return f"the id {own}, which names no token"
        if len(fitting) == len(self._kinds) > 0:
            return "any token"
        covered = _kind(token) in fitting or any(own in self._kinds[kind] for kind in fitting)
        shown = f"the token {quote(token.decode(errors='backslashreplace'))} ({own})"
        return either([shown] * (not covered) + fitting)


def _all(outcomes: Sequence[bool]) -> bool:
    return bool(outcomes) and all(outcomes)
