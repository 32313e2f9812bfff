"""Ends process trees. Run as a script, it ends the trees that its parent leaves behind.

The parent writes `ROOT MEMBER...` to add to a tree, and `ROOT` alone to release it. However the parent dies,
SIGKILL included, the pipe closes, so no signal handler has to be installed in someone else's program.
"""

import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress

import psutil


def tree_of(pid: int) -> set[psutil.Process]:
    try:
        root = psutil.Process(pid)
        return {root, *root.children(recursive=True)}
    except psutil.Error:
        return set()


def kill(group: int, tree: Iterable[psutil.Process]) -> None:
    """A descendant may have left the process group, and an orphan the tree, so both are killed."""
    for process in tree:
        with suppress(psutil.Error):
            process.kill()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)


def _main() -> None:
    trees: dict[int, set[psutil.Process]] = {}
    for line in sys.stdin:
        root, *members = map(int, line.split())
        if not members:
            trees.pop(root, None)
        for member in members:
            tree = trees.setdefault(root, set())
            with suppress(psutil.Error):
                tree.add(psutil.Process(member))  # which will not signal a later owner of the same id
    for root, tree in trees.items():
        kill(root, tree | tree_of(root))


if __name__ == "__main__":
    _main()
