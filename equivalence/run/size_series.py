"""Sends one kind of text at growing sizes, for as long as the subject keeps up."""

from collections.abc import Sequence

from equivalence.core.answer import Answer, Failure, is_fatal
from equivalence.core.case import Encode
from equivalence.core.verdict import Gap, GapKind, Topic
from equivalence.inputs.plan import SizeSeries
from equivalence.run.growth import too_slow
from equivalence.run.tally import Tally

# A difference at this size is enough. Diagnosing the same one in a million characters would only take longer.
_LONG_ENOUGH = 1000


class SeriesRunner:
    """Runs the size series of one phase. Unless differences are `excusable`, the first one decides the verdict."""

    def __init__(self, *, excusable: bool) -> None:
        self._excusable = excusable
        self._stopped_as_slow = 0

    def run(self, tally: Tally, series: SizeSeries) -> None:
        op = Encode(series.special)
        if not tally.can_ask(op, required=series.required):
            return
        # Each size so far, with the seconds for one text of it.
        timings: list[tuple[int, float]] = []
        differed = False
        for position, size in enumerate(series.sizes):
            if not (texts := series.texts_at(size)):
                continue
            if tally.out_of_time():
                tally.over_budget += len(series.sizes) - position
                return
            if self._stop_if_too_slow(tally, series, size, len(texts), timings):
                return
            wrong, seconds = _try_for_failures(tally, op, texts) if differed else _compare(tally, op, texts)
            if seconds is None:
                continue
            timings.append((size, seconds))
            if size == series.sizes[-1]:
                return
            wrong_ids = any(not isinstance(answer, Failure) for answer in wrong)
            if wrong_ids and size >= _LONG_ENOUGH and not self._excusable:
                differed = True
                detail = "Where long texts differed, still longer ones were only tried for crashes."
                tally.gaps.append(Gap(GapKind.LIMIT, Topic.LONG_TEXTS, detail, "after a difference"))
            failed = any(
                is_fatal(answer) or (isinstance(answer, Failure) and not self._excusable) for answer in wrong
            )
            if failed and not series.required:
                detail = f"Stopped {series.label} at {size:,} characters, where the subject failed."
                _leave_out(tally, series, size + 1, detail)
                return

    def _stop_if_too_slow(
        self, tally: Tally, series: SizeSeries, size: int, count: int, timings: list[tuple[int, float]]
    ) -> bool:
        """Records a gap and returns True if `count` texts of this size are predicted to take too long."""
        patient = series.short_pieces or series.required
        known_slow = self._stopped_as_slow >= 2 and not patient
        if too_slow(timings, size, count, known_slow=known_slow, patient=patient) and timings[-1][1] < 1:
            # The machine may have been busy. Time another text, since the subject may remember the last one.
            last_size, last_seconds = timings.pop()
            again = tally.compare(
                Encode(series.special), series.texts_at(last_size + 3)[:1], digests_first=True
            )
            timings.append((last_size, min(last_seconds, again.seconds) if again.compared else last_seconds))
        if growth := too_slow(timings, size, count, known_slow=known_slow, patient=patient):
            self._stopped_as_slow += 1
            detail = f"Stopped {series.label} at {timings[-1][0]:,} characters: {growth}."
            sooner = "Stopped further kinds of long text sooner, for the same reason."
            _leave_out(tally, series, size, sooner if known_slow else detail)
        return bool(growth)


def _compare(tally: Tally, op: Encode, texts: Sequence[str]) -> tuple[list[Answer], float | None]:
    """The wrong answers, and the subject's seconds for one text. The time is None if no text could be sent."""
    comparison = tally.compare(op, texts, digests_first=True)
    count = len(comparison.compared)
    tally.cases += count
    return [
        mismatch.actual for mismatch in comparison.mismatches
    ], comparison.seconds / count if count else None


def _try_for_failures(tally: Tally, op: Encode, texts: Sequence[str]) -> tuple[list[Answer], float | None]:
    """Like `_compare`, but the ids are not looked at. The tally gets the failures from the subject's own record."""
    before = tally.subject.busy_seconds
    failures: list[Answer] = [
        answer for answer in tally.subject.digests(op, texts) if isinstance(answer, Failure)
    ]
    return failures, (tally.subject.busy_seconds - before) / len(texts)


def _leave_out(tally: Tally, series: SizeSeries, size: int, detail: str) -> None:
    """Records that the steps from `size` on were not run."""
    kind = GapKind.PROBLEM if series.required else GapKind.LIMIT
    steps = sum(step >= size for step in series.sizes)
    tally.gaps.append(Gap(kind, Topic.LONG_TEXTS, detail, series.label, steps))
