"""The memory and the time that a process and its descendants use."""

import time
from contextlib import suppress

import psutil

_CENSUS_SECONDS = 0.5  # listing descendants reads every process on the machine, so it is done seldom
_LEAST_SHARE = 0.25


def default_memory_cap() -> int:
    return min(8 << 30, psutil.virtual_memory().total // 2)


class Usage:
    """Resident memory is watched, not limited: Node and the JVM reserve far more than they ever touch."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._tree: set[psutil.Process] = set()
        self._census_at = 0.0
        self._cpu_seconds = 0.0
        self.memory = 0

    def sample(self, wall_seconds: float) -> float:
        """Updates `memory`. Returns how much of `wall_seconds` counts against a deadline.

        Time in which the subject was ready to run and a loaded machine gave it no core is mostly forgiven.
        """
        if time.monotonic() - self._census_at >= _CENSUS_SECONDS:
            self.take_census()
        memory, cpu_seconds, runnable = 0, 0.0, False
        for process in list(self._tree):
            try:
                with process.oneshot():
                    memory += process.memory_info().rss
                    cpu_seconds += sum(process.cpu_times()[:2])
                    runnable |= process.status() == psutil.STATUS_RUNNING
            except psutil.Error:
                self._tree.discard(process)
        used, self._cpu_seconds, self.memory = cpu_seconds - self._cpu_seconds, cpu_seconds, memory
        return min(wall_seconds, max(used, wall_seconds * _LEAST_SHARE)) if runnable else wall_seconds

    def kill_strays(self) -> None:
        """Kills the descendants seen so far, even those that are orphans in a group of their own by now."""
        for process in self._tree:
            with suppress(psutil.Error):
                process.kill()

    def take_census(self) -> None:
        self._census_at = time.monotonic()
        with suppress(psutil.Error):
            root = psutil.Process(self._pid)
            self._tree.update((root, *root.children(recursive=True)))
