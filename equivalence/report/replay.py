"""The `equivalence diff` command that shows a finding again."""

import hashlib
from collections.abc import Sequence
from os import PathLike, fspath

from equivalence import shell
from equivalence.core.case import Case, Stream
from equivalence.inputs.spelling.escapes import spell

_LONGEST_SPELLING = 400


def replay_command(
    model_args: Sequence[str],
    subject: str,
    text: str,
    *,
    oracle: str | None = None,
    special: bool = False,
    wrap: bool = False,
    file: str | PathLike[str] | None = None,
) -> str:
    """A command for this platform's shell. The text is spelled in ASCII, which survives any terminal and clipboard.

    A text with no short spelling is read from `file`, by default the one that `input_file` names.
    """
    options = ["--against", subject]
    if oracle not in (None, "reference"):
        options += ["--oracle", oracle]
    options += ["--special"] * special + ["--wrap"] * wrap
    spelling, whole = spell(text, _LONGEST_SPELLING, ascii_only=True)
    if not whole:
        options += ["--file", fspath(file) if file else input_file(text)]
    elif spelling == f'"{text}"' and not text.startswith("-"):
        options.insert(0, text)
    else:
        options = ["--escaped", spelling.replace("'", r"\x27"), *options]
    return shell.command_line(["equivalence", "diff", *model_args, *options])


def sequence_replay_command(
    model_args: Sequence[str], subject: str, case: Case, *, oracle: str | None = None
) -> str:
    """The same for ids to decode or steps to stream."""
    spelling = "/".join(",".join(map(str, step)) for step in case.steps)
    options = ["--stream" if isinstance(case.op, Stream) else "--ids", spelling]
    options += ["--skip-special"] * case.skip_special + ["--against", subject]
    if oracle not in (None, "reference"):
        options += ["--oracle", oracle]
    return shell.command_line(["equivalence", "diff", *model_args, *options])


def input_file(text: str) -> str:
    """Where a long input is kept, relative to its report."""
    return f"inputs/{hashlib.sha256(to_file(text)).hexdigest()[:16]}.txt"


def to_file(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def from_file(content: bytes) -> str:
    """Nothing is altered: a byte order mark and CRLF are part of the text."""
    return content.decode("utf-8", "surrogatepass")
