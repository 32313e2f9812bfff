"""Asks a subject further questions, after a run has found differences."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from more_itertools import sliced

from equivalence.compare.difference import KNOWN, Difference
from equivalence.compare.features import in_shared_mode
from equivalence.compare.tokenizer import FailedCase, SubjectTokenizer
from equivalence.core.answer import Answer, Failure, FailureKind, is_fatal, not_probed, same
from equivalence.core.case import Case, answer_in_batches
from equivalence.core.stage import Stage
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.shrink import FirstFailing, Method, shrink
from equivalence.faults.simulation import Simulation
from equivalence.model import Model
from equivalence.subjects import GaveUp

# A subject that fails on this text fails on nearly anything.
ORDINARY_TEXT = "The 12 cats sat."

# The time allowed for a text while a hang is being examined.
_SHORT_TIMEOUT_SECONDS = 3.0
_CHARACTERS_PER_SECOND = 50_000
# How many more crashes or hangs the shrinking of one may cause.
_MOST_FAILURES: dict[Stage | None, int] = {Stage.CRASH: 24, Stage.TIMEOUT: 8}
_HALVINGS = 12
# The time limit is checked once for this many cases.
_CASES_AT_ONCE = 500

_Row = TypeVar("_Row", str, list[str])


def padded(text: str) -> str:
    """Pads `text` on both sides. If the result fails too, the fault is not limited to that exact text or length."""
    return f"a {text}{text[-1:]}"


def _short_timeout(case: Case) -> float:
    return _SHORT_TIMEOUT_SECONDS + len(case.input) / _CHARACTERS_PER_SECOND


def _halved(whole: _Row, repeats: Callable[[_Row], bool]) -> _Row:
    """Keeps a half for as long as one of the two `repeats` a difference. Each try costs a fresh process."""
    for _ in range(_HALVINGS):
        halves = (whole[len(whole) // 2 :], whole[: len(whole) // 2])
        if len(whole) < 2 or not (half := next(filter(repeats, halves), None)):
            break
        whole = half
    return whole


class OutOfTime(GaveUp):
    """The time for the diagnosis is over, so the subject is asked nothing more."""


class SubjectProbe:
    """Puts single cases to a subject, and shrinks its differences.

    With `--oracle`, `other` is the other of the two subjects. A case on which they agree is then no difference.
    """

    def __init__(self, subject: SubjectTokenizer, other: SubjectTokenizer | None = None) -> None:
        self._subject = subject
        self._other = other
        self._fresh = True
        self._fatal_texts: set[str] = set()
        self._failed: list[FailedCase] = []
        self._out_of_time: Callable[[], bool] = lambda: False
        self.ran_out_of_time = False

    @contextmanager
    def limited(self, out_of_time: Callable[[], bool]) -> Iterator[None]:
        """Inside the block, a question raises `OutOfTime` once that function returns True."""
        self._out_of_time = out_of_time
        try:
            yield
        finally:
            self._out_of_time = lambda: False

    @property
    def features(self) -> frozenset[str]:
        """The features that both sides have."""
        return self._subject.features & (self._other or self._subject).features

    def in_shared_mode(self, difference: Difference) -> Difference:
        """The difference with the operation that was really asked, if a side declares `always_special`."""
        op = in_shared_mode(difference.case.op, self._subject, self._other or self._subject)
        unchanged = op == difference.case.op or difference.phase == KNOWN
        return difference if unchanged else replace(difference, case=Case(difference.case.input, op))

    def ask(self, cases: Sequence[Case], timeout: float | None = None) -> list[Answer]:
        """The subject's answers. Raises `GaveUp` if it keeps dying on several cases."""
        return [answer for part in sliced(cases, _CASES_AT_ONCE) for answer in self._ask_part(part, timeout)]

    def _ask_part(self, cases: Sequence[Case], timeout: float | None) -> list[Answer]:
        if self._out_of_time():
            self.ran_out_of_time = True
            raise OutOfTime("The diagnosis ran out of time.")
        self._fresh = False
        try:
            answers = answer_in_batches(cases, partial(self._subject.ask, timeout=timeout))
        except GaveUp:
            self._restart()
            self._failed += (failed := self._subject.take_failures())
            if len(cases) > 1 or not failed:
                raise
            answers = [failed[-1].failure]
        self._fatal_texts |= {
            case.text for case, answer in zip(cases, answers, strict=True) if is_fatal(answer)
        }
        return answers

    def ask_variation(self, failed: Difference, case: Case) -> Answer:
        """Asks one case that resembles a failure. If that was a hang, the subject gets less time than usual.

        Otherwise it gets the usual time, because a late answer would be reported as a new finding.
        """
        return self.ask([case], _short_timeout(case) if failed.failure is Stage.TIMEOUT else None)[0]

    def ask_safely(self, cases: Iterable[Case]) -> dict[Case, Answer]:
        """Asks those of the cases that hold no text on which the subject has died or hung."""
        fatal = list(filter(None, self._fatal_texts))
        safe = [case for case in dict.fromkeys(cases) if not any(text in case.text for text in fatal)]
        return dict(zip(safe, self.ask(safe), strict=True))

    def ask_fresh_process(self, cases: Sequence[Case]) -> list[Answer]:
        self._restart()
        return self.ask(cases)

    def ask_other(self, case: Case) -> Answer | None:
        """The other subject's answer, if there is another subject."""
        return self._other.ask(case.op, [case.input])[0] if self._other else None

    def definition(self) -> Model | None:
        """The tokenizer that the subject says it runs, if it can say."""
        return self._subject.session.definition()

    def take_failures(self) -> list[FailedCase]:
        """Every case on which the subject has failed since the last call."""
        failed, self._failed = self._failed + self._subject.take_failures(), []
        return failed

    def differences(
        self, cases: Sequence[Case], reference: Simulation, phase: str = KNOWN
    ) -> list[Difference]:
        """The cases on which the subject departs from `reference`, and from the other subject if there is one."""
        rows = zip(cases, self.ask(cases), strict=True)
        answered = [Difference(case, answer, phase) for case, answer in rows if not not_probed(answer)]
        right = set(FaultHypothesis(reference).reproduced(answered))
        return [d for d in answered if d not in right and self._other_disagrees(d.case, d.actual)]

    def repeats(self, difference: Difference, *, fresh: bool = False) -> bool:
        """Whether the subject gives the same answer again. A text that hung on its own is not sent again."""
        if difference.only_in_bulk:
            return False
        if difference.failure is Stage.TIMEOUT:
            return True
        return same((self.ask_fresh_process if fresh else self.ask)([difference.case])[0], difference.actual)

    def shrunk(
        self,
        difference: Difference,
        hypothesis: FaultHypothesis,
        excused: Callable[[Difference], bool] = lambda _: False,
        method: Method = shrink,
    ) -> Difference:
        """A smallest difference of the same sort (a wrong answer, or that kind of failure) that is not explained."""
        smallest = difference
        no_faults = hypothesis.simulation.with_faults(())
        failures_left: float = _MOST_FAILURES.get(difference.failure, 0)

        def first_wrong(cases: Sequence[Case], answers: Sequence[Answer]) -> str | None:
            nonlocal smallest
            for case, answer in zip(cases, answers, strict=True):
                candidate = replace(difference, case=case, actual=answer)
                if (
                    candidate.failure is difference.failure
                    and not not_probed(answer)
                    # A fault may change more than the subject does. Where the subject is right, nothing differs.
                    and not FaultHypothesis(no_faults).reproduces(candidate)
                    and not hypothesis.reproduces(candidate)
                    and not excused(candidate)
                    and self._other_disagrees(case, answer)
                ):
                    smallest = candidate
                    return case.text
            return None

        def together(texts: Sequence[str]) -> str | None:
            cases = list(map(difference.case.with_text, texts))
            return first_wrong(cases, self.ask(cases))

        def one_by_one(texts: Sequence[str]) -> str | None:
            nonlocal failures_left
            for case in map(difference.case.with_text, texts):
                if failures_left <= 0:
                    break
                before = self._subject.busy_seconds
                answer = self.ask_variation(difference, case)
                if is_fatal(answer):
                    failures_left -= 1
                elif difference.failure is Stage.TIMEOUT:
                    # An answer that comes just in time costs as much as a hang.
                    failures_left -= (self._subject.busy_seconds - before) / _short_timeout(case)
                if first_wrong([case], [answer]) is not None:
                    return case.text
            return None

        first_failing: FirstFailing = one_by_one if difference.fatal else together
        with suppress(GaveUp):
            method(difference.case.text, first_failing, costly=difference.fatal)
        if isinstance(smallest.actual, Failure) and smallest.actual.kind is FailureKind.MALFORMED:
            # The message quotes a whole reply, which should be the reply to this text alone.
            together([smallest.case.text])
        return smallest

    def history(self, difference: Difference) -> list[str]:
        """The fewest texts after which a fresh process repeats the difference. Empty if it will not."""
        case, request = difference.case, list(map(str, difference.request))
        repeats = partial(self._repeats_after, difference)
        earlier = request[: request.index(case.text)] if case.text in request else []
        return _halved(
            next((before for before in (earlier, request) if before and repeats(before)), []), repeats
        )

    def shortened(self, history: Sequence[str], difference: Difference) -> Sequence[str]:
        """The history, with its text cut down to a part that has the same effect if it is a single text."""
        with suppress(GaveUp):
            if len(history) == 1:
                return [_halved(history[0], lambda part: self._repeats_after(difference, [part]))]
        return history

    def _repeats_after(self, difference: Difference, before: Sequence[str]) -> bool:
        case = difference.case
        return same(self.ask_fresh_process([*map(case.with_text, before), case])[-1], difference.actual)

    def _restart(self) -> None:
        if not self._fresh:
            self._subject.session.restart()
            self._fresh = True

    def _other_disagrees(self, case: Case, actual: Answer) -> bool:
        """Whether the other subject, if there is one, answers otherwise. Two failures are never a match."""
        return isinstance(actual, Failure) or self.ask_other(case) != actual
