"""Ends process trees. Run as a script, it ends the trees that its parent leaves behind.

The parent writes a line with PID to have a tree watched and -PID to release it. However the parent dies,
SIGKILL included, the pipe closes, so no signal handler has to be installed in someone else's program.
"""

import os
import signal
import sys
from contextlib import suppress


def kill_tree(pid: int) -> None:
    """Descendants may have left the process group, and orphans the tree, so both are killed."""
    import psutil

    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                process.kill()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def _main() -> None:
    watched = set()
    for pid in map(int, sys.stdin):
        if pid > 0:
            watched.add(pid)
        else:
            watched.discard(-pid)
    for pid in watched:
        kill_tree(pid)


if __name__ == "__main__":
    _main()
