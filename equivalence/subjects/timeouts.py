"""Decides how large a request is, how long it may take, and when a subject has failed too often to continue."""

from equivalence.core.answer import Failure, FailureKind

DEFAULT_TIMEOUT = 10.0
LARGEST_BATCH_BYTES = 1 << 20
LARGEST_BATCH_TEXTS = 4096
TEXT_OVERHEAD_BYTES = 32
CALIBRATION_TEXT = " ".join(f"word{number}" for number in range(2000))

_SMALLEST_BATCH_BYTES = 8 << 10
_LONG_TEXT_BYTES = 50_000
_BATCH_SECONDS = 0.5
_SLOWEST_BYTES_PER_SECOND = 100_000
_MARGIN = 5
# The texts of a size series grow up to fivefold, so a quadratic subject takes this many times as long on the next.
_SLOWER_THAN_THE_LAST = 25
_MOST_EXTRA_TIMEOUTS = 4
_SHORT_TIMEOUT = 3.0
_LOST_SECONDS = 30.0
_HANGS_PER_CALL = 8
_FAILURES_PER_CALL = 50


class RequestLimits:
    """Sets the size and the deadline of each request from the speed that the subject has shown so far."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        # The size and time of past requests, summed with more weight on recent ones.
        self._bytes = 0.0
        self._seconds = 0.0
        # The time of the last request, if that held a single input.
        self._last_alone = 0.0
        self._calibrated = False
        self._seconds_per_byte = 1 / _SLOWEST_BYTES_PER_SECOND

    def record(self, size: int, count: int, seconds: float) -> None:
        """Adds an answered request of `count` inputs and `size` bytes to the estimate of speed."""
        self._bytes = self._bytes * 0.8 + size
        self._seconds = self._seconds * 0.8 + seconds
        self._last_alone = seconds if count == 1 else 0.0

    def needs_calibration(self, size: int) -> bool:
        """Whether to time `CALIBRATION_TEXT` before a request of this size."""
        return size > _LONG_TEXT_BYTES and not self._calibrated

    def calibrate(self, seconds: float | None) -> None:
        """Sets the time allowed per byte from the time that `CALIBRATION_TEXT` took.

        None means that the subject hung on it, so long texts get no extra time. Times on long texts are not
        used for this, because a quadratic subject would then be allowed hours.
        """
        self._calibrated = True
        if seconds is None:
            self._seconds_per_byte = 0.0
        else:
            self._seconds_per_byte = max(self._seconds_per_byte, _MARGIN * seconds / len(CALIBRATION_TEXT))

    def note_hang(self) -> None:
        """Shortens the timeout, so that further hangs cost less time than the first."""
        self._timeout = min(self._timeout, _SHORT_TIMEOUT)

    def batch_bytes(self) -> int:
        """Returns the size of a request that the subject should answer in about half a second."""
        fitting = self._bytes * _BATCH_SECONDS / self._seconds if self._seconds else 0
        return int(min(LARGEST_BATCH_BYTES, max(_SMALLEST_BATCH_BYTES, fitting)))

    def deadline(self, size: int, count: int) -> float:
        """Returns the seconds allowed for a request of `count` inputs and `size` bytes."""
        if count > 1 and self._bytes >= _SMALLEST_BATCH_BYTES / 2:
            return self._timeout + _MARGIN * self._seconds * size / self._bytes
        extra = min(_SLOWER_THAN_THE_LAST * self._last_alone, _MOST_EXTRA_TIMEOUTS * self._timeout)
        return self._timeout + size * self._seconds_per_byte + extra

    def deadline_after(self, seconds_alone: float) -> float:
        """Returns the seconds allowed for a request whose inputs, sent one at a time, took this long in all."""
        return self._timeout + _MARGIN * seconds_alone


class FailureBudget:
    """Counts a subject's crashes and hangs, and the time lost to them, to decide when to give up on it."""

    def __init__(self) -> None:
        self.lost_seconds = 0.0
        self.failures: list[Failure] = []
        self._call_start = 0

    def start_call(self) -> None:
        """Starts counting the failures of a new call. Earlier failures are forgotten once no lost time remains."""
        if not self.lost_seconds:
            self.failures.clear()
        self._call_start = len(self.failures)

    def credit(self, seconds: float) -> None:
        """Subtracts the time of a successful request from the time lost."""
        self.lost_seconds = max(0.0, self.lost_seconds - seconds)

    def is_spent(self) -> bool:
        """Whether too much time has been lost, or the current call has had too many hangs or crashes."""
        recent = [failure.kind for failure in self.failures[self._call_start :]]
        return (
            (self.lost_seconds >= _LOST_SECONDS and len(self.failures) > 1)
            or recent.count(FailureKind.TIMEOUT) >= _HANGS_PER_CALL
            or len(recent) >= _FAILURES_PER_CALL
        )
