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
    options = _sides(subject, oracle) + ["--special"] * special + ["--wrap"] * wrap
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
    """The command that replays a case of ids to decode, or of steps to stream."""
    spelling = "/".join(",".join(map(str, step)) for step in case.steps)
    options = ["--stream" if isinstance(case.op, Stream) else "--ids", spelling]
    options += ["--skip-special"] * case.skip_special + _sides(subject, oracle)
    return shell.command_line(["equivalence", "diff", *model_args, *options])


def _sides(subject: str, oracle: str | None) -> list[str]:
    """The options that name the subject, and the oracle unless it is the reference."""
    return ["--against", subject] + ([] if oracle in (None, "reference") else ["--oracle", oracle])


def input_file(text: str) -> str:
    """Where a long input is kept, relative to its report."""
    return f"inputs/{hashlib.sha256(to_file(text)).hexdigest()[:16]}.txt"


def to_file(text: str) -> bytes:
    """The content of a saved input: UTF-8, with any lone surrogates kept."""
    return text.encode("utf-8", "surrogatepass")


def from_file(content: bytes) -> str:
    """The text in a saved input. A byte order mark and CRLF are kept, since they are part of the text."""
    return content.decode("utf-8", "surrogatepass")
