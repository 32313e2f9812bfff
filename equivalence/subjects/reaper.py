"""Kills process trees. Run as a script, it kills the trees that its parent leaves behind.

The parent writes the process ids `ROOT MEMBER...` to add to a tree, and `ROOT` alone to forget that tree. The
script acts when its input closes. That happens however the parent dies, even by SIGKILL, so a program that
uses this library needs no signal handler.
"""

import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress

import psutil


def tree_of(pid: int) -> set[psutil.Process]:
    """Returns a process and all its descendants. Empty if the process is gone."""
    try:
        root = psutil.Process(pid)
        return {root, *root.children(recursive=True)}
    except psutil.Error:
        return set()


def kill(group: int, tree: Iterable[psutil.Process]) -> None:
    """Kills every process in `tree`, and the process group `group`.

    Both are needed: a descendant may have left the group, and an orphan is no longer in the tree. The group goes
    first, all at once, so that no shell lives to report its command's death as if that were the subject's output.
    """
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    for process in tree:
        with suppress(psutil.Error):
            process.kill()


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
