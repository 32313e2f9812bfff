"""Starts and stops child processes, and makes sure that none outlives the run."""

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
from equivalence.subjects import reaper


class ProcessGroup:
    """The processes of one command, which can be stopped together without touching those of any other."""

    def __init__(self) -> None:
        self.stopped = False

    def adopt_thread(self) -> None:
        """Puts every process that the calling thread starts from now on in this group.

        Pass it as a thread pool's `initializer`.
        """
        _group.set(self)

    def stop(self) -> None:
        """Kills the group's processes, from any thread. Their sessions raise `SubjectError` from then on."""
        with _registry.lock:
            self.stopped = True
            for process in [process for process, group in _registry.groups.items() if group is self]:
                end(process)


_group = ContextVar("process group", default=ProcessGroup())  # noqa: B039 (the default is never stopped)


def current_group() -> ProcessGroup:
    """Returns the group that processes started by this thread join."""
    return _group.get()


@contextmanager
def process_group() -> Iterator[ProcessGroup]:
    """Gives a new group for the processes that this thread starts inside the block. An exception stops them."""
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
    """Every live child process, and the reaper that kills them if this process dies."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        # Each process, with the descendants that it has been seen to have.
        self.live: dict[subprocess.Popen[bytes], set[psutil.Process]] = {}
        self.reaper: subprocess.Popen[bytes] | None = None
        self.groups: dict[subprocess.Popen[bytes], ProcessGroup] = {}

    def tell_reaper(self, *pids: int) -> None:
        if self.reaper is None:
            self.reaper = subprocess.Popen(
                [sys.executable, "-P", reaper.__file__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        assert self.reaper.stdin
        with suppress(BrokenPipeError):
            self.reaper.stdin.write(" ".join(map(str, pids)).encode() + b"\n")

    def close_reaper(self) -> None:
        if self.reaper and self.reaper.stdin:
            self.reaper.stdin.close()


_registry = _Registry()


def spawn(command: str | Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Starts a process, which the caller must later pass to `end`. A string is run by the shell."""
    with _registry.lock:
        if current_group().stopped:
            raise SubjectError("The run was stopped.")
        process = subprocess.Popen(command, shell=isinstance(command, str), start_new_session=True, **options)
        _registry.live[process] = set()
        _registry.groups[process] = current_group()
        _registry.tell_reaper(process.pid, process.pid)
    return process


def track_descendants(process: subprocess.Popen[bytes]) -> set[psutil.Process]:
    """Records the process's current descendants. Returns the process and every descendant seen so far.

    They are recorded because, once its parent has exited, a descendant can no longer be traced to the process.
    """
    with _registry.lock:
        seen = _registry.live.get(process, set())
        if process.returncode is None and (new := reaper.tree_of(process.pid) - seen):
            seen |= new
            _registry.tell_reaper(process.pid, *(member.pid for member in new))
        return set(seen)


def end(process: subprocess.Popen[bytes]) -> None:
    """Kills a process and everything that it started."""
    with _registry.lock:
        if process not in _registry.live:
            return
        reaper.kill(process.pid, track_descendants(process))
        del _registry.live[process], _registry.groups[process]
        _registry.tell_reaper(process.pid)
    process.wait()


@atexit.register
def _at_exit() -> None:
    with _registry.lock:
        for process in list(_registry.live):
            end(process)
    _registry.close_reaper()
    if _registry.reaper:
        _registry.reaper.wait()


def _after_fork() -> None:
    global _registry
    _registry.close_reaper()
    _registry = _Registry()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
