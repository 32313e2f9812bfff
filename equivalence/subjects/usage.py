"""Measures the memory and the time that a process and its descendants use."""

import subprocess
import time
from contextlib import suppress

import psutil

from equivalence.subjects import lifetime

_TRACKING_SECONDS = 0.5  # listing descendants reads every process on the machine, so it is done seldom
_LEAST_SHARE = 0.25
# On macOS and Windows psutil calls a sleeping process running. There, one that is nearly idle counts as asleep.
_STATUS_SHOWS_SLEEP = not (psutil.MACOS or psutil.WINDOWS)
_IDLE_SHARE = 0.02


def default_memory_cap() -> int:
    """Returns 8 GiB, or half the machine's memory if that is less, in bytes."""
    return min(8 << 30, psutil.virtual_memory().total // 2)


class Usage:
    """Samples the resident memory and CPU time of a process tree.

    Memory is sampled instead of being limited by the system, because Node and the JVM reserve far more than they use.
    """

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self._tree: set[psutil.Process] = set()
        self._tracked_at = 0.0
        self._cpu_seconds = 0.0
        self.sampled_at = time.monotonic()
        self.memory = 0

    def sample(self) -> float:
        """Updates `memory`. Returns the share of the time since the last sample that counts toward the deadline.

        Time in which the subject was ready to run but a busy machine gave it no core counts for as little as a quarter.
        """
        before, self.sampled_at = self.sampled_at, time.monotonic()
        if self.sampled_at - self._tracked_at >= _TRACKING_SECONDS:
            self._tracked_at, self._tree = self.sampled_at, lifetime.track_descendants(self._process)
        memory, cpu_seconds, runnable = 0, 0.0, False
        for process in self._tree:
            with suppress(psutil.Error), process.oneshot():
                memory += process.memory_info().rss
                cpu_seconds += sum(process.cpu_times()[:2])
                runnable |= process.status() == psutil.STATUS_RUNNING
        used, self._cpu_seconds, self.memory = cpu_seconds - self._cpu_seconds, cpu_seconds, memory
        share = used / (self.sampled_at - before)
        if not _STATUS_SHOWS_SLEEP:
            runnable = share > _IDLE_SHARE
        return min(1.0, max(share, _LEAST_SHARE)) if runnable else 1.0
