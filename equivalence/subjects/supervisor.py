"""Sends inputs to a subject in batches, restarts it when it dies, and finds which input made a batch fail.

A batch that fails is sent again one input at a time. Bisecting it would cost a timeout and a restart at each level.
"""

import json
import time
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

import msgspec

from equivalence.core.answer import Failure, FailureKind
from equivalence.errors import SubjectError
from equivalence.subjects import lifetime, replies, timeouts
from equivalence.subjects.process import Process
from equivalence.subjects.results import FailedInput, GaveUp, Identity, RequestFailed, Unsupported
from equivalence.subjects.timeouts import FailureBudget, RequestLimits
from equivalence.subjects.usage import default_memory_cap

Request = Mapping[str, Any]

_EXIT_SECONDS = 0.2
_INPUT_KEYS = {"decode": "ids", "stream": "steps"}
_NEEDS_RESTART = (FailureKind.CRASH, FailureKind.TIMEOUT, FailureKind.MALFORMED)


class Supervisor:
    """Owns one process of a subject at a time, and replaces it after a crash, a hang or a malformed reply.

    A `built_in` adapter is ours: it reads UTF-8 whatever the locale, and has nothing to do before it exits.
    """

    def __init__(
        self,
        name: str,
        command: str | Sequence[str],
        timeout: float,
        load_timeout: float,
        memory: int | None,
        *,
        built_in: bool,
    ) -> None:
        self._built_in = built_in
        self._name = name
        self._command = command
        self._timeout = timeout
        self._load_timeout = load_timeout
        self._memory_cap = memory or default_memory_cap()
        self._group = lifetime.current_group()
        self._load_request: Request = {}
        # The first reply to that request, which a restarted process must give too.
        self._identity: Identity | Unsupported | None = None
        self._limits = RequestLimits(timeout)
        self._budget = FailureBudget()
        # The time taken by all the requests that were answered.
        self._answering_seconds = 0.0
        self.process: Process | None = None
        self.busy_seconds = 0.0
        self.timed = False
        # Every input that has failed, including those that the supervisor itself sent. The session empties it.
        self.failed: list[FailedInput] = []

    def for_another_process(self) -> "Supervisor":
        """Returns a new supervisor with the same command and limits."""
        limits = (self._timeout, self._load_timeout, self._memory_cap)
        return Supervisor(self._name, self._command, *limits, built_in=self._built_in)

    def start(self) -> Process:
        """Returns the running process, or starts one that has no model yet."""
        self._check_not_stopped()
        if not (self.process and self.process.alive):
            self.process = Process(self._command, self._memory_cap)
        return self.process

    def load(self, request: Request) -> Identity | Unsupported:
        """Loads a model, and keeps the request for use after a restart. Raises SubjectError if loading fails."""
        self._load_request = request
        self._limits = RequestLimits(self._timeout)
        self._identity = None
        self._identity = self._load()
        return self._identity

    def restart(self) -> None:
        """Replaces the process with a new one that has loaded the same model."""
        self.close()
        self._ready()

    def close(self) -> None:
        """Kills the process and its descendants. A user's adapter first gets a moment to exit by itself."""
        if self.process and self.process.alive:
            try:
                if not self._built_in:
                    self.process.note_descendants()
                    self.process.finish(_EXIT_SECONDS)
            finally:
                self.process.kill()

    def perform(self, request: Request) -> Failure | None:
        """Sends a request that has no results. Returns why it failed, if it did."""
        try:
            process = self._ready()
            replies.read_object(process.ask(self._line(request), self._load_timeout))
            process.check_quiet()
        except RequestFailed as error:
            self._recover(error.failure)
            return error.failure
        return None

    def run(
        self, request: Request, inputs: Sequence[Any], shape: replies.Shape, timeout: float | None = None
    ) -> list[Any]:
        """Returns a result or a `Failure` for each input. Raises `GaveUp` after too many crashes or hangs.

        `timeout` replaces the usual deadline of each request. The failures of such a call are counted on their own.
        """
        budget = self._budget if timeout is None else FailureBudget()
        budget.start_call()
        results: list[Any] = []
        try:
            for batch, size in self._batches(inputs, whole="threads" in request):
                self._run_batch(request, batch, size, shape, timeout, budget, results)
        finally:
            if Failure in map(type, results):
                pairs = zip(inputs, results, strict=False)
                self.failed += (FailedInput(request, *pair) for pair in pairs if type(pair[1]) is Failure)
        return results

    def _run_batch(
        self,
        request: Request,
        batch: Sequence[Any],
        size: int,
        shape: replies.Shape,
        timeout: float | None,
        budget: FailureBudget,
        results: list[Any],
    ) -> None:
        """Appends a result for each input. If the request fails, its inputs are sent again one at a time."""
        allowed = timeout or self._limits.deadline(size, len(batch))
        answer = self._attempt(request, batch, size, shape, timeout, budget)
        if not isinstance(answer, Failure):
            results += answer
            return
        first, began = len(results), self._answering_seconds
        for item in batch:
            alone = answer
            if len(batch) > 1:
                retried = self._attempt(request, [item], _sizes([item])[0], shape, timeout, budget)
                alone = retried if isinstance(retried, Failure) else retried[0]
            results.append(alone)
            self._count_failure(alone, budget)
        if any(_explains(result, answer) for result in results[first:]):
            return
        seconds_alone = self._answering_seconds - began
        if answer.kind is FailureKind.TIMEOUT and seconds_alone > allowed / 2:
            # These inputs are slow enough to explain the delay, so try the batch again with more time.
            more_time = self._limits.deadline_after(seconds_alone)
            answer = self._attempt(request, batch, size, shape, more_time, budget)
            if not isinstance(answer, Failure):
                results[first:] = answer
                return
        if answer.kind is FailureKind.TIMEOUT:
            self._limits.note_hang()
        context = f"on a request of {len(batch)} inputs that starts with this one, but on none alone"
        results[first] = Failure(answer.kind, f"{context}: {answer.message}", only_in_bulk=True)
        self._count_failure(results[first], budget)

    def _batches(self, inputs: Sequence[Any], *, whole: bool) -> Iterator[tuple[Sequence[Any], int]]:
        """Yields the inputs in batches, each with its size in bytes. `whole` allows much larger batches."""
        edges, start = list(accumulate(_sizes(inputs), initial=0)), 0
        while start < len(inputs):
            limit = timeouts.LARGEST_BATCH_BYTES * 16 if whole else self._limits.batch_bytes()
            fitting = bisect_right(edges, edges[start] + limit) - 1
            stop = min(max(fitting, start + 1), start + timeouts.LARGEST_BATCH_TEXTS)
            yield inputs[start:stop], edges[stop] - edges[start]
            start = stop

    def _attempt(
        self,
        request: Request,
        batch: Sequence[Any],
        size: int,
        shape: replies.Shape,
        timeout: float | None,
        budget: FailureBudget,
    ) -> list[Any] | Failure:
        """Sends one request. Returns its results, or the `Failure` of the request as a whole."""
        if timeout is None and len(batch) == 1 and self._limits.needs_calibration(size):
            self._calibrate(budget)
        line = self._line({**request, _INPUT_KEYS.get(request["op"], "texts"): batch})
        began, before = time.perf_counter(), self.process
        process = self._ready()
        sent = time.perf_counter()
        if process is not before:
            budget.lost_seconds += sent - began
        try:
            deadline = timeout or self._limits.deadline(size, len(batch))
            reply = process.ask(line, deadline, wall_clock=timeout is not None)
            elapsed = time.perf_counter() - sent
            results, reported = replies.read_results(reply, len(batch), shape)
            process.check_quiet()
        except RequestFailed as error:
            budget.lost_seconds += time.perf_counter() - sent
            if error.failure.kind is FailureKind.TIMEOUT and len(batch) == 1 and timeout is None:
                self._limits.note_hang()
            self._recover(error.failure)
            return error.failure
        self._limits.record(size, len(batch), elapsed)
        self._answering_seconds += elapsed
        budget.credit(elapsed)
        self.timed = reported is not None
        # The time that a subject reports cannot exceed the time that we measured.
        self.busy_seconds += elapsed if reported is None else min(reported, elapsed)
        return results

    def _calibrate(self, budget: FailureBudget) -> None:
        """Times the subject on an ordinary text, which sets the time allowed for long ones."""
        seconds, text = self.busy_seconds, timeouts.CALIBRATION_TEXT
        always_special = isinstance(self._identity, Identity) and "always_special" in self._identity.features
        request = {"op": "encode", "special": always_special}
        answer = self._attempt(request, [text], len(text), replies.IDS, None, budget)
        result = answer if isinstance(answer, Failure) else answer[0]
        if isinstance(result, Failure):
            self.failed.append(FailedInput(request, text, result))
        hung = isinstance(result, Failure) and result.kind is FailureKind.TIMEOUT
        self._limits.calibrate(None if hung else self.busy_seconds - seconds)
        self.busy_seconds = seconds

    def _count_failure(self, result: object, budget: FailureBudget) -> None:
        """Charges a crash, a hang or a malformed reply to the budget. Raises `GaveUp` when that is spent."""
        if not (isinstance(result, Failure) and result.kind in _NEEDS_RESTART):
            return
        budget.failures.append(result)
        if budget.is_spent():
            self._budget = FailureBudget()
            message = f"Gave up on {self._name} after {len(budget.failures)} failures. On the last, it"
            raise GaveUp(f"{message} {result.message}")

    def _recover(self, failure: Failure) -> None:
        self._check_not_stopped()
        if failure.kind in _NEEDS_RESTART and self.process:
            self.process.kill()

    def _ready(self) -> Process:
        """Returns the running process, or starts a new one and loads the model in it."""
        if not (self.process and self.process.alive):
            self._reload()
        assert self.process
        return self.process

    def _reload(self) -> None:
        """Loads the model in a new process. Raises SubjectError unless that replies as the first process did."""
        answer = self._load()
        if isinstance(answer, Identity) and self._identity in (None, answer):
            return
        self.close()
        if isinstance(answer, Unsupported):
            raise SubjectError(f"After a restart, {self._name} refused the model it had: {answer.reason}")
        raise SubjectError(
            f"After a restart, {self._name} gave another reply to `load`, as {answer.name} {answer.version}. "
            "Every process must give the same reply. If it was rebuilt during the run, run the command again."
        )

    def _load(self) -> Identity | Unsupported:
        try:
            process = self.start()
            answer = replies.read_identity(process.ask(self._line(self._load_request), self._load_timeout))
        except RequestFailed as error:
            self._recover(error.failure)
            verb = "failed: " if error.failure.kind is FailureKind.ERROR else ""
            advice = "`equivalence adapter SUBJECT` tries an adapter and says what is wrong with it."
            if error.failure.kind is FailureKind.TIMEOUT:
                advice = f"Does it flush after each reply? If it is only slow, raise the timeout. {advice}"
            model = self._load_request["model"]
            raise SubjectError(f"Asked to load {model}, {self._name} {verb}{error}\n{advice}") from None
        process.note_descendants()
        return answer

    def _check_not_stopped(self) -> None:
        if self._group.stopped:
            raise SubjectError(f"{self._name} was stopped.")

    def _line(self, request: Request) -> bytes:
        """Returns the request as JSON. It is ASCII, so that no locale or line-splitting rule can alter a text.

        A built-in adapter gets UTF-8, which is quicker, unless the request has a lone surrogate.
        """
        if self._built_in:
            with suppress(UnicodeEncodeError):
                return msgspec.json.encode(request)
        return json.dumps(request).encode()


def _sizes(inputs: Sequence[Any]) -> list[int]:
    """The bytes that each of these texts or lists of ids counts for."""
    overhead = timeouts.TEXT_OVERHEAD_BYTES
    if inputs and isinstance(inputs[0], str):
        return [overhead + len(text if text.isascii() else text.encode(errors="replace")) for text in inputs]
    return [overhead + 4 * len(ids) for ids in inputs]


def _explains(result: object, failure: Failure) -> bool:
    """Whether one input's result accounts for the failure of the batch that it was in."""
    return isinstance(result, Failure) and (result.kind in _NEEDS_RESTART or result.kind is failure.kind)
