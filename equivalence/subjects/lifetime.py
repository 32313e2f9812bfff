"""Starts processes in such a way that none outlives the run."""

import atexit
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psutil

from equivalence.subjects import warden


class _Registry:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        # Each process, with the descendants that it has been seen to have.
        self.live: dict[subprocess.Popen[bytes], set[psutil.Process]] = {}
        self.warden: subprocess.Popen[bytes] | None = None
        self.stops = 0

    def tell_warden(self, *pids: int) -> None:
        if self.warden is None:
            self.warden = subprocess.Popen(
                [sys.executable, "-P", warden.__file__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        assert self.warden.stdin
        with suppress(BrokenPipeError):
            self.warden.stdin.write(" ".join(map(str, pids)).encode() + b"\n")

    def dismiss_warden(self) -> None:
        if self.warden and self.warden.stdin:
            self.warden.stdin.close()


_registry = _Registry()


def spawn(command: str | Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """A string goes through the shell. Every process that is spawned must be given to `end`."""
    with _registry.lock:
        process = subprocess.Popen(command, shell=isinstance(command, str), start_new_session=True, **options)
        _registry.live[process] = set()
        _registry.tell_warden(process.pid, process.pid)
    return process


def census(process: subprocess.Popen[bytes]) -> set[psutil.Process]:
    """The process and its descendants. They are remembered, since an orphan cannot be traced to it later."""
    with _registry.lock:
        seen = _registry.live.get(process, set())
        if process.returncode is None and (new := warden.tree_of(process.pid) - seen):
            seen |= new
            _registry.tell_warden(process.pid, *(member.pid for member in new))
        return set(seen)


def end(process: subprocess.Popen[bytes]) -> None:
    """Kills a process and everything that it started."""
    with _registry.lock:
        if process not in _registry.live:
            return
        warden.kill(process.pid, census(process))
        del _registry.live[process]
        _registry.tell_warden(process.pid)
    process.wait()


def stop_all() -> None:
    """Kills every subject, from any thread. Sessions that are open raise `SubjectError` from then on."""
    with _registry.lock:
        _registry.stops += 1
        for process in list(_registry.live):
            end(process)


def stops() -> int:
    """How often `stop_all` has been called: by this a session tells being stopped from a crash."""
    return _registry.stops


@atexit.register
def _at_exit() -> None:
    stop_all()
    _registry.dismiss_warden()
    if _registry.warden:
        _registry.warden.wait()


def _after_fork() -> None:
    global _registry
    _registry.dismiss_warden()
    _registry = _Registry()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
