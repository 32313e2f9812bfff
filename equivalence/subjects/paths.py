"""Looks at the paths in a SUBJECT string. Unlike the methods of `Path`, these functions accept any text."""

import os


def exists(path: str) -> bool:
    """Whether there is such a file or folder. False for a name that is empty, too long or otherwise impossible."""
    return os.path.exists(expanded(path))  # noqa: PTH110


def is_file(path: str) -> bool:
    """Like `exists`, but False for a folder too."""
    return os.path.isfile(expanded(path))  # noqa: PTH113


def expanded(path: str) -> str:
    """The path with a leading ~ expanded, which no shell does inside quotes. It is otherwise spelled as it was."""
    return os.path.expanduser(path)  # noqa: PTH111
