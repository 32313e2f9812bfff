"""Finds what in an input makes a subject fail in an accepted way, and takes it out."""

from collections.abc import Callable, Iterable
from itertools import compress
from operator import itemgetter
from typing import TypeVar

from more_itertools import map_reduce

from equivalence.compare.difference import Difference
from equivalence.core.answer import Answer, same
from equivalence.core.case import Case
from equivalence.diagnose.probe import SubjectProbe, padded

# Each id of a sequence, after the number of its step.
_Tokens = tuple[tuple[int, int], ...]
Whole = TypeVar("Whole", str, _Tokens)


def parts_without_trigger(case: Case, fails: Callable[[Case], object]) -> list[str]:
    """The text in a few parts, none of which `fails`. Characters that fail on their own are left out.

    If any text with a NUL fails, "a\\0b" gives ["ab"]. If a run of three spaces fails, "a   b" gives ["a ", "  b"].
    """
    return _passing_parts(case.text, lambda text: fails(case.with_text(text)))


def sequences_without_trigger(case: Case, fails: Callable[[Case], object]) -> list[Case]:
    """The same for ids: a few sequences, none of which `fails`. Ids that shared a step of a stream still do."""

    def as_case(tokens: _Tokens) -> Case:
        steps = map_reduce(tokens, itemgetter(0), itemgetter(1), tuple)
        return case.with_steps(tuple(steps.values()))

    whole = tuple((number, token_id) for number, step in enumerate(case.steps) for token_id in step)
    return list(map(as_case, _passing_parts(whole, lambda tokens: fails(as_case(tokens)))))


def _passing_parts(whole: Whole, fails: Callable[[Whole], object]) -> list[Whole]:
    """Halves `whole` until its parts do not fail, and joins neighbours again where the result does not fail either."""
    if not fails(whole):
        return [whole]
    if len(whole) < 2:
        return []
    left = _passing_parts(whole[: len(whole) // 2], fails)
    right = _passing_parts(whole[len(whole) // 2 :], fails)
    if left and right and not fails(left[-1] + right[0]):
        left[-1] += right.pop(0)
    return left + right


class ListedFailures:
    """Tells whether an input that is listed as failing is what makes a longer text fail.

    That the text holds the input is not enough. If blank text is accepted as failing, " " is listed; but "a b" does
    not fail for that reason. So the subject must also fail on the input with the characters on either side of it.
    """

    def __init__(self, probe: SubjectProbe) -> None:
        self._probe = probe
        self._outputs: dict[Case, Answer] = {}

    def without_triggers(self, failed: Difference, listed: Iterable[str]) -> str | None:
        """The text without the listed inputs that make it fail. None if there are none."""
        text = failed.case.text
        kept = bytearray(b"\1" * len(text))
        found = False
        for trigger in listed:
            if trigger == text:
                return ""
            if not trigger or trigger not in text:
                continue
            # A crash costs a restart, so an input that is fatal wherever it stands is asked about only once.
            anywhere = self._fails_alike(failed, padded(trigger))
            start = text.find(trigger)
            while start >= 0:
                end = start + len(trigger)
                if anywhere or self._fails_alike(failed, text[max(start - 1, 0) : end + 1]):
                    kept[start:end], found = bytes(len(trigger)), True
                    start = text.find(trigger, end)
                else:
                    start = text.find(trigger, start + 1)
        return "".join(compress(text, kept)) if found else None

    def _fails_alike(self, failed: Difference, text: str) -> bool:
        case = failed.case.with_text(text)
        if case not in self._outputs:
            self._outputs[case] = (
                failed.actual if case == failed.case else self._probe.ask_variation(failed, case)
            )
        return same(self._outputs[case], failed.actual)
