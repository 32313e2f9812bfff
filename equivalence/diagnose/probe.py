"""A subject under questioning, after a run has found differences."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from equivalence.compare.difference import REPLAY, Difference, is_fatal
from equivalence.compare.tokenizer import ask, unobserved
from equivalence.core.case import Case, Output
from equivalence.core.stage import Stage
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.shrink import FirstFailing, Method, shrink
from equivalence.faults.simulation import Simulation, same
from equivalence.reference import Reference
from equivalence.subjects import FailedInput, Failure, FailureKind, GaveUp, Session

# While a crash or a hang is being narrowed: how long a short text may take, and how many more may be provoked.
_PATIENCE_SECONDS = 3.0
_CHARACTERS_PER_SECOND = 50_000
_PROVOCATIONS: dict[Stage | None, int] = {Stage.CRASH: 24, Stage.TIMEOUT: 8}
_HALVINGS = 12


def widened(text: str) -> str:
    """One text that tells a fault of exactly `text`, or of its length, from a fault of whatever holds it."""
    return f"a {text}{text[-1:]}"


class SubjectProbe:
    """With `--oracle`, `rival` is the other side: a text on which the two agree is no difference."""

    def __init__(self, session: Session, reference: Reference, rival: Session | None = None) -> None:
        self._session = session
        self._reference = reference
        self._rival = rival
        self._fresh = True
        self._fatal_texts: set[str] = set()

    def ask(self, cases: Sequence[Case], timeout: float | None = None) -> list[Output]:
        self._fresh = False
        try:
            outputs = ask(self._session, self._reference, cases, timeout)
        except GaveUp as error:
            self._restart()
            if len(cases) > 1:
                raise
            outputs = [error.failures[-1][1]]
        self._fatal_texts |= {c.text for c, output in zip(cases, outputs, strict=True) if is_fatal(output)}
        return outputs

    def ask_briskly(self, case: Case) -> Output:
        """For a text on which it may well hang."""
        return self.ask([case], _PATIENCE_SECONDS + len(case.text) / _CHARACTERS_PER_SECOND)[0]

    def ask_safely(self, cases: Iterable[Case]) -> dict[Case, Output]:
        """Leaves out the cases that hold a text on which it has died or hung."""
        fatal = list(filter(None, self._fatal_texts))
        safe = [case for case in dict.fromkeys(cases) if not any(text in case.text for text in fatal)]
        return dict(zip(safe, self.ask(safe), strict=True))

    def ask_afresh(self, cases: Sequence[Case]) -> list[Output]:
        self._restart()
        return self.ask(cases)

    def _restart(self) -> None:
        if not self._fresh:
            self._session.restart()
            self._fresh = True

    def take_failures(self) -> list[FailedInput]:
        return self._session.take_failures()

    def ask_rival(self, case: Case) -> Output | None:
        return ask(self._rival, self._reference, [case])[0] if self._rival else None

    def disputed(self, case: Case, actual: Output) -> bool:
        """Whether the other side, if there is one, answers otherwise. Two failures are never a match."""
        return isinstance(actual, Failure) or self.ask_rival(case) != actual

    def differences(
        self, cases: Sequence[Case], reference: Simulation, phase: str = REPLAY
    ) -> list[Difference]:
        """The cases on which the subject departs from the reference, and from the other side if there is one."""
        outputs = zip(cases, self.ask(cases), strict=True)
        answers = [Difference(case, output, phase) for case, output in outputs if not unobserved(output)]
        right = set(FaultHypothesis(reference).reproduced(answers))
        return [d for d in answers if d not in right and self.disputed(d.case, d.actual)]

    def repeats(self, difference: Difference, *, afresh: bool = False) -> bool:
        """Whether the subject gives the same output again. A text that hung alone is not waited for again."""
        if difference.only_in_bulk:
            return False
        if difference.failure is Stage.TIMEOUT:
            return True
        return same((self.ask_afresh if afresh else self.ask)([difference.case])[0], difference.actual)

    def shrunk(
        self,
        difference: Difference,
        theory: FaultHypothesis,
        excused: Callable[[Difference], bool] = lambda _: False,
        method: Method = shrink,
    ) -> Difference:
        """A smallest difference of the same sort: wrong output, or the same kind of failure."""
        smallest = difference
        sound = theory.oracle.with_faults(())
        provocations = _PROVOCATIONS.get(difference.failure, 0)

        def first_wrong(cases: Sequence[Case], outputs: Sequence[Output]) -> str | None:
            nonlocal smallest
            for case, output in zip(cases, outputs, strict=True):
                candidate = replace(difference, case=case, actual=output)
                if (
                    candidate.failure is difference.failure
                    and not unobserved(output)
                    # A fault may be wider than the truth: where the subject has the right ids, nothing differs.
                    and not FaultHypothesis(sound).reproduces(candidate)
                    and not theory.reproduces(candidate)
                    and not excused(candidate)
                    and self.disputed(case, output)
                ):
                    smallest = candidate
                    return case.text
            return None

        def together(texts: Sequence[str]) -> str | None:
            cases = list(map(difference.case.saying, texts))
            return first_wrong(cases, self.ask(cases))

        def one_by_one(texts: Sequence[str]) -> str | None:
            nonlocal provocations
            for case in map(difference.case.saying, texts):
                if not provocations:
                    break
                output = self.ask_briskly(case)
                provocations -= is_fatal(output)
                if first_wrong([case], [output]) is not None:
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
        """The fewest texts after which a fresh process repeats the difference; none if it will not."""
        case, request = difference.case, list(difference.request)

        def repeats(before: Sequence[str]) -> bool:
            return same(self.ask_afresh([*map(case.saying, before), case])[-1], difference.actual)

        earlier = request[: request.index(case.text)] if case.text in request else []
        history = next((before for before in (earlier, request) if before and repeats(before)), [])
        for _ in range(_HALVINGS):
            halves = (history[len(history) // 2 :], history[: len(history) // 2])
            if len(history) < 2 or not (half := next(filter(repeats, halves), None)):
                break
            history = half
        return history
