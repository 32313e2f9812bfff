"""Turns every error of our own into a message and exit status 2, because status 1 means a difference."""

import errno
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

import click

from equivalence.errors import EquivalenceError, is_full_disk

_CLOSED = "Cannot write to standard output: it is closed."


@contextmanager
def errors_as_status_2() -> Iterator[None]:
    """Prints any error raised in the block, and exits with status 2.

    A usage error and a deliberate exit status pass through, once standard output has been flushed.
    """
    if sys.stderr is None:
        sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115 (it stays open for the whole run)
    if sys.stdout is None:
        _fail(_CLOSED)
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except (click.ClickException, click.exceptions.Exit):
        raise
    except SystemExit as stop:
        if stop.code == 1 and isinstance(stop.__context__, OSError):
            _fail(_message(stop.__context__))  # rich exits with status 1 on a broken pipe.
        if isinstance(stop.code, str):
            _fail(_message(stop))
        raise
    except (KeyboardInterrupt, click.Abort):
        _fail("Interrupted.", plain=True)
    except BaseException as error:  # A Rust panic is not an Exception.
        _fail(_message(error))


def _message(error: BaseException) -> str:
    if isinstance(error, EquivalenceError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Use a smaller input, fewer workers or a machine with more memory."
    if isinstance(error, OSError) and error.errno == errno.EPIPE:
        return _CLOSED
    if isinstance(error, OSError) and is_full_disk(error):
        return f"Cannot write {error.filename or 'the output or a temporary file'}: {error.strerror}."
    cause = " ".join(traceback.format_exception_only(error)[0].split())[:300]
    return f"equivalence failed unexpectedly ({cause}).{_save_traceback(error)}"


def _save_traceback(error: BaseException) -> str:
    """Saves the traceback in a temporary file. Returns a sentence that names it, or nothing if that failed."""
    from tempfile import NamedTemporaryFile

    with suppress(OSError):
        with NamedTemporaryFile(prefix="equivalence-error-", suffix=".txt", delete=False) as file:
            file.write("".join(traceback.format_exception(error)).encode(errors="backslashreplace"))
        return f" Please report it, with the traceback in {file.name}"
    return ""


def _fail(message: str, *, plain: bool = False) -> NoReturn:
    """Prints the message to standard error, and exits with status 2 even if the output streams are broken."""
    with suppress(BaseException):  # Standard error may be broken too.
        if plain:
            click.echo(message, err=True)
        else:
            _print_error(message)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except (OSError, ValueError):
            # Python would try again on its way out, and then exit with status 120.
            with suppress(OSError, ValueError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    raise SystemExit(2)


def _print_error(message: str) -> None:
    try:
        from equivalence.render.terminal import print_error

        print_error(message)
    except Exception:  # The error may be a broken installation, or a lack of memory.
        click.echo(f"Error: {ascii(message)[1:-1]}", err=True)
