"""A subject under questioning, after a run has found differences."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from equivalence.faults.faulty import Faulty, failure_stage, same
from equivalence.faults.stage import Stage
from equivalence.gate.ask import ask, unobserved
from equivalence.gate.difference import Difference
from equivalence.gate.shrink import FirstFailing, shrink
from equivalence.inputs.case import Case, Output
from equivalence.reference import Reference
from equivalence.subjects import Failure, GaveUp, Session

# While a crash or a hang is being narrowed: how long a short text may take, and how many more may be provoked.
_PATIENCE_SECONDS = 3.0
_PROVOCATIONS = {Stage.CRASH: 24, Stage.TIMEOUT: 6}
_RESTARTS = 24

Excuse = Callable[[Case, Output, Output], bool]


class Suspect:
    """With `--oracle`, `rival` is the other side: a text on which the two agree is no difference."""

    def __init__(self, session: Session, reference: Reference, rival: Session | None = None) -> None:
        self._session = session
        self._reference = reference
        self._rival = rival
        self._fresh = True

    def ask(self, cases: Sequence[Case], timeout: float | None = None) -> list[Output]:
        self._fresh = False
        try:
            return ask(self._session, self._reference, cases, timeout)
        except GaveUp as error:
            self._restart()
            if len(cases) > 1:
                raise
            return [error.failures[-1][1]]

    def _restart(self) -> None:
        if not self._fresh:
            self._session.restart()
            self._fresh = True

    def ask_afresh(self, cases: Sequence[Case]) -> list[Output]:
        self._restart()
        return self.ask(cases)

    def ask_rival(self, case: Case) -> Output | None:
        return ask(self._rival, self._reference, [case])[0] if self._rival else None

    def disputed(self, case: Case, actual: Output) -> bool:
        """Whether the other side, if there is one, answers otherwise. Two failures are never a match."""
        return isinstance(actual, Failure) or self.ask_rival(case) != actual

    def shrunk(
        self,
        difference: Difference,
        oracle: Faulty,
        excused: Excuse = lambda *_: False,
        method: Callable[[str, FirstFailing], str] = shrink,
    ) -> Difference:
        """A smallest difference of the same sort: wrong output, or the same kind of failure."""
        outputs = {difference.case.text: difference.actual}
        sound = oracle.without_faults()
        failure = difference.actual if isinstance(difference.actual, Failure) else None
        provocations = _PROVOCATIONS.get(failure_stage(failure)) if failure else None

        def wrong(texts: Sequence[str], timeout: float | None = None) -> str | None:
            cases = [difference.case.saying(text) for text in texts]
            actuals = self.ask(cases, timeout)
            # A failure needs no ids to be told from them, and the text may be a million characters long.
            expected = [oracle.failure(case) or [] for case in cases] if failure else oracle.answers(cases)
            for case, right, actual in zip(cases, expected, actuals, strict=True):
                alike = same(actual, failure) if failure else not isinstance(actual, Failure)
                new = not (same(actual, right) or unobserved(case, actual) or excused(case, right, actual))
                # A fault may be wider than the truth: where the subject has the right ids, nothing differs.
                if (
                    alike
                    and new
                    and (failure or actual != sound.answers([case])[0])
                    and self.disputed(case, actual)
                ):
                    outputs[case.text] = actual
                    return case.text
            return None

        def one_by_one(texts: Sequence[str]) -> str | None:
            nonlocal provocations
            for text in texts:
                if provocations and wrong([text], _PATIENCE_SECONDS + len(text) / 50_000) is not None:
                    provocations -= 1
                    return text
            return None

        try:
            text = method(difference.case.text, one_by_one if provocations else wrong)
        except GaveUp:
            text = min(outputs, key=len)
        return replace(difference, case=difference.case.saying(text), actual=outputs[text])

    def history(self, difference: Difference) -> list[str]:
        """The fewest texts after which a fresh process repeats the difference; none if it will not."""
        case, request = difference.case, list(difference.request)

        def repeats(before: Sequence[str]) -> bool:
            return same(self.ask_afresh([*map(case.saying, before), case])[-1], difference.actual)

        earlier = request[: request.index(case.text)] if case.text in request else []
        history = next((before for before in (earlier, request) if before and repeats(before)), [])
        for _ in range(_RESTARTS // 2):
            halves = (history[len(history) // 2 :], history[: len(history) // 2])
            if len(history) < 2 or not (half := next(filter(repeats, halves), None)):
                break
            history = half
        return history
