"""Exchanges lines with one subject's process, within a deadline and a memory cap."""

import queue
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, NoReturn

from equivalence.core.answer import FailureKind
from equivalence.errors import SubjectError
from equivalence.subjects import lifetime
from equivalence.subjects.replies import shown
from equivalence.subjects.results import RequestFailed
from equivalence.subjects.usage import Usage

_CHUNK_BYTES = 1 << 20
_PIPE_BYTES = 1 << 18
_TAIL_BYTES = 2000
_TICK_SECONDS = 0.05
# A reply may be as long as this floor plus this multiple of its request. No valid one is longer.
_LINE_FLOOR_BYTES, _LINE_GROWTH = 16 << 20, 256


class Process:
    """A running subject. Each pipe has its own thread, so that neither side can block the other at any size."""

    def __init__(self, command: str | Sequence[str], memory_cap: int) -> None:
        pipe = subprocess.PIPE
        try:
            self._child = lifetime.spawn(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
        except OSError as error:
            raise SubjectError(f"Cannot start {command}: {error.strerror}.") from error
        _widen(self._child.stdin, self._child.stdout)
        self._memory_cap = memory_cap
        self._usage = Usage(self._child)
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._chunks: queue.Queue[bytes] = queue.Queue(maxsize=16)
        self._unread = bytearray()
        self._tail = b""
        self.alive = True
        self._error_reader = threading.Thread(
            target=self._read_errors, args=[self._child.stderr], daemon=True
        )
        self._error_reader.start()
        threading.Thread(target=self._write, args=[self._child.stdin], daemon=True).start()
        threading.Thread(target=self._read, args=[self._child.stdout], daemon=True).start()

    @property
    def pid(self) -> int:
        """The id of the process."""
        return self._child.pid

    def ask(self, request: bytes, seconds: float, *, wall_clock: bool = False) -> bytes:
        """Sends a request and returns the reply's line.

        If there is none, kills the process and raises `RequestFailed`.
        """
        self.check_quiet()
        self.send(request)
        return self.receive(seconds, wall_clock, _LINE_FLOOR_BYTES + _LINE_GROWTH * len(request))

    def send(self, request: bytes) -> None:
        """Queues a request without waiting for its reply."""
        self._requests.put(request + b"\n")

    def check_quiet(self) -> None:
        """Kills the process and raises `RequestFailed` if it has written anything beyond its replies."""
        if stray := self.unasked_output():
            self.fail(FailureKind.MALFORMED, f"wrote more than one line for a request: {shown(stray)}")

    def unasked_output(self) -> bytes:
        """Returns any output that has arrived after the last reply."""
        with suppress(queue.Empty):
            self._unread += self._chunks.get_nowait()
        return bytes(self._unread.strip())

    def note_descendants(self) -> None:
        """Records the process's descendants now, so that they can be killed even after it has exited."""
        lifetime.track_descendants(self._child)

    def finish(self, seconds: float) -> int | None:
        """Closes the process's input. Returns its exit status, or None if it is still running after `seconds`."""
        self._requests.put(b"")
        try:
            return self._child.wait(seconds)
        except subprocess.TimeoutExpired:
            return None

    def fail(self, kind: FailureKind, message: str) -> NoReturn:
        """Kills the process and raises `RequestFailed`, with the end of its standard error.

        The process cannot be kept, because its replies can no longer be matched with requests.
        """
        self.kill()
        self._error_reader.join(0.5)
        tail = self._tail.decode(errors="replace").strip()
        raise RequestFailed(kind, f"{message}\nIts standard error ends:\n{tail}" if tail else message)

    def kill(self) -> None:
        """Kills the process and its descendants."""
        self.alive = False
        lifetime.end(self._child)
        self._requests.put(b"")
        with suppress(queue.Empty):  # unblocks the reader thread if the queue is full
            while True:
                self._chunks.get_nowait()

    def receive(self, seconds: float, wall_clock: bool = False, line_limit: int = _LINE_FLOOR_BYTES) -> bytes:
        """Waits for the next line and returns it. Raises `RequestFailed` on a crash, a timeout or an endless line.

        Time in which a busy machine gave the subject no core counts only in part, unless `wall_clock` is set.
        """
        spent, counted_at, searched = 0.0, time.monotonic(), 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            if searched > line_limit:
                self.fail(FailureKind.MALFORMED, f"wrote a line that does not end: {shown(self._unread)}")
            exited = self._child.poll() is not None
            try:
                chunk = self._chunks.get(timeout=1 if exited else _TICK_SECONDS)
                if not chunk:
                    self._fail_as_ended()
                self._unread += chunk
            except queue.Empty:
                if exited:
                    self._fail_as_ended()
            # The interval runs across requests, so that a leak over many quick ones is seen too.
            if (now := time.monotonic()) - self._usage.sampled_at >= _TICK_SECONDS:
                share = self._usage.sample()
                spent, counted_at = spent + (now - counted_at) * (1 if wall_clock else share), now
                if self._usage.memory > self._memory_cap:
                    self.fail(FailureKind.CRASH, f"passed the memory cap of {self._memory_cap >> 20} MiB")
                if spent > seconds and self._chunks.empty() and self._unread.find(b"\n", searched) < 0:
                    self.fail(FailureKind.TIMEOUT, f"gave no reply in {seconds:.3g} s{self._unfinished()}")
        line = bytes(self._unread[:end])
        del self._unread[: end + 1]
        return line

    def _fail_as_ended(self) -> NoReturn:
        self.fail(FailureKind.CRASH, describe_exit(self.finish(1)) + self._unfinished())

    def _unfinished(self) -> str:
        return f", after this output with no newline: {shown(self._unread)}" if self._unread else ""

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            while request := memoryview(self._requests.get()):
                while request:
                    request = request[pipe.write(request) :]

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while self.alive and (chunk := pipe.read(_CHUNK_BYTES)):
                self._chunks.put(chunk)
        self._chunks.put(b"")

    def _read_errors(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := pipe.read(_CHUNK_BYTES):
                self._tail = (self._tail + chunk)[-_TAIL_BYTES:]


def describe_exit(status: int | None) -> str:
    """Returns how a process ended, as the rest of a sentence: "was killed by SIGSEGV"."""
    if status is None:
        return "closed its standard output"
    # A shell reports its command's signal as 128 + N.
    names = {number.value: number.name for number in signal.Signals}
    name = names.get(-status) or names.get(status - 128)
    return f"was killed by {name}" if name else f"exited with status {status}"


def _widen(*pipes: IO[bytes] | None) -> None:
    """Enlarges the pipes where the system allows it. Each refill of a pipe costs a wait for the interpreter's lock."""
    with suppress(ImportError, AttributeError, OSError):
        import fcntl

        for pipe in filter(None, pipes):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
