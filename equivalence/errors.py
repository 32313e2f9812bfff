"""The errors that users see. Each names the input, says what is wrong and says what to do next."""

import errno
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches


class EquivalenceError(Exception):
    """Something could not run. The command line prints it and exits with status 2."""


class ModelError(EquivalenceError):
    """A model cannot be found, is damaged, or uses something that cannot be reproduced exactly."""


class PatternError(ModelError):
    """A pattern is malformed, uses a refused construct, or ran past its time budget."""


class InexpressibleError(EquivalenceError):
    """A format, a dialect or an automaton cannot express something exactly."""


class SubjectError(EquivalenceError):
    """A subject cannot be built or started, or does not speak the protocol."""


def is_full_disk(error: OSError) -> bool:
    """Whether a write failed for lack of space, or at a quota or a limit on the size of files."""
    # tempfile says this when it can write to none of the folders that it tries.
    no_folder = "No usable temporary directory" in str(error)
    return no_folder or errno.errorcode.get(error.errno or 0) in ("ENOSPC", "EDQUOT", "EFBIG")


@contextmanager
def full_disk_as_error() -> Iterator[None]:
    """Raises EquivalenceError in place of the OSError of a full disk."""
    try:
        yield
    except OSError as error:
        if not is_full_disk(error):
            raise
        raise EquivalenceError(
            f"Cannot write {error.filename or 'a temporary file'}: {error.strerror}. Free some space, or set "
            "TMPDIR and EQUIVALENCE_CACHE_DIR to folders that have some."
        ) from error


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Returns a sentence to append to a message, such as `" Did you mean 'cl100k_base'?"`.

    Empty if nothing is close.
    """
    close = get_close_matches(word.lower(), list(choices), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def refuse_unknown_keys(table: Iterable[str], keys: Sequence[str]) -> None:
    """Raises EquivalenceError, with a suggestion, if `table` has a key that is not in `keys`."""
    for key in table:
        if key not in keys:
            advice = suggestion(key, keys) or f" The keys here are: {', '.join(keys)}."
            raise EquivalenceError(f"Unknown key {key!r}.{advice}")
