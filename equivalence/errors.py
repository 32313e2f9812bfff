"""The errors that users see. Each names the input, says what is wrong and says what to do next."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class EquivalenceError(Exception):
    """Something could not run. The command line prints it and exits with status 2."""


class ModelError(EquivalenceError):
    """A model cannot be found, is damaged, or uses something that has no exact meaning here."""


class PatternError(ModelError):
    """A pattern is malformed, uses a refused construct, or ran past its time budget."""


class InexpressibleError(EquivalenceError):
    """A format, a dialect or an automaton cannot express something exactly."""


class SubjectError(EquivalenceError):
    """A subject cannot be built or started, or does not speak the protocol."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message: `" Did you mean 'cl100k_base'?"`, or nothing."""
    close = get_close_matches(word.lower(), list(choices), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def refuse_unknown_keys(table: Iterable[str], keys: Sequence[str]) -> None:
    for key in table:
        if key not in keys:
            advice = suggestion(key, keys) or f" The keys here are: {', '.join(keys)}."
            raise EquivalenceError(f"Unknown key {key!r}.{advice}")
