"""Starts processes in such a way that none outlives the run."""

import atexit
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import psutil

from equivalence.errors import SubjectError
from equivalence.subjects import warden


class ProcessGroup:
    """The processes of one command, which can be stopped together without touching those of any other."""

    def __init__(self) -> None:
        self.stopped = False

    def adopt_thread(self) -> None:
        """Makes the processes that the calling thread starts from now on members. For a pool's `initializer`."""
        _group.set(self)

    def stop(self) -> None:
        """Kills the members, from any thread. Their sessions raise `SubjectError` from then on."""
        with _registry.lock:
            self.stopped = True
            for process in [process for process, group in _registry.groups.items() if group is self]:
                end(process)


_group = ContextVar("process group", default=ProcessGroup())  # noqa: B039 (the default is never stopped)


def current_group() -> ProcessGroup:
    return _group.get()


@contextmanager
def process_group() -> Iterator[ProcessGroup]:
    """A new group for the processes that this thread starts inside the block. An exception stops them."""
    group = ProcessGroup()
    token = _group.set(group)
    try:
        yield group
    except BaseException:
        group.stop()
        raise
    finally:
        _group.reset(token)


class _Registry:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        # Each process, with the descendants that it has been seen to have.
        self.live: dict[subprocess.Popen[bytes], set[psutil.Process]] = {}
        self.warden: subprocess.Popen[bytes] | None = None
        self.groups: dict[subprocess.Popen[bytes], ProcessGroup] = {}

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
        if current_group().stopped:
            raise SubjectError("The run was stopped.")
        process = subprocess.Popen(command, shell=isinstance(command, str), start_new_session=True, **options)
        _registry.live[process] = set()
        _registry.groups[process] = current_group()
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
        del _registry.live[process], _registry.groups[process]
        _registry.tell_warden(process.pid)
    process.wait()


@atexit.register
def _at_exit() -> None:
    with _registry.lock:
        for process in list(_registry.live):
            end(process)
    _registry.dismiss_warden()
    if _registry.warden:
        _registry.warden.wait()


def _after_fork() -> None:
    global _registry
    _registry.dismiss_warden()
    _registry = _Registry()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
