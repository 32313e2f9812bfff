"""Quotes commands so that a user can paste them into a POSIX shell, or into cmd.exe on Windows."""

import re
import shlex
import sys
from collections.abc import Iterable

WINDOWS = sys.platform == "win32"


def command_line(words: Iterable[str]) -> str:
    """Returns the text that the shell turns back into exactly these words."""
    return " ".join(map(_for_cmd if WINDOWS else _for_posix, words))


def _for_posix(word: str) -> str:
    """Quotes a word for a POSIX shell, in double quotes where those are as safe and easier to read: `"I'll"`."""
    return f'"{word}"' if "'" in word and set(word).isdisjoint('"$`\\!') else shlex.quote(word)


def _for_cmd(word: str) -> str:
    r"""Quotes a word for cmd.exe and for the C runtime of the program that it starts, which both parse it.

    A quote is doubled, because cmd.exe would take `\"` for the end of the quoted text. A percent sign goes
    outside the quotes, the only place where it can be escaped. cmd.exe has no way to quote a line break.
    """
    if re.fullmatch(r"[\w+=:./\\-][\w@+=:./\\-]*", word, re.ASCII):
        return word
    # The C runtime halves the backslashes that come before a quote.
    parts = (re.sub(r'(\\+)(?="|\Z)', r"\1\1", part).replace('"', '""') for part in word.split("%"))
    return "^%".join(f'"{part}"' for part in parts)
