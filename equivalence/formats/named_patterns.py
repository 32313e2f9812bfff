"""Reads the value of `--pattern` or `regex:`, which is a pattern's name or a regex."""

import re
from difflib import get_close_matches

from equivalence.errors import ModelError, PatternError, suggestion
from equivalence.formats.encodings import ENCODINGS
from equivalence.model import Dialect, Pattern
from equivalence.model.pattern import NAMED_PATTERNS
from equivalence.patterns import parse

_NAMES = {name: encoding.pattern for name, encoding in ENCODINGS.items()} | NAMED_PATTERNS


def resolve_pattern(text: str, dialect: str = Dialect.TIKTOKEN, *, plain_words: bool = False) -> Pattern:
    """The pattern with this name, in its own dialect; or else `text` as a regex in `dialect`.

    A plain word is refused as a misspelt name. With `plain_words`, it is refused only if it resembles a name.
    """
    if dialect not in set(Dialect):
        raise ModelError(f"No dialect is named {dialect!r}.{suggestion(dialect, Dialect)}")
    if text.lower() in _NAMES:
        return _NAMES[text.lower()]
    if not text:
        raise PatternError("The pattern is empty. If it came from a shell variable, see that it is set.")
    is_word = dialect != Dialect.LITERAL and re.fullmatch(r"\s*\w[\w.\s-]*", text)
    if is_word and (not plain_words or get_close_matches(text.lower(), _NAMES, cutoff=0.8)):
        raise ModelError(
            f"No pattern is named {text!r}.{suggestion(text, _NAMES)} The names are "
            f"{', '.join(NAMED_PATTERNS)}. If it is a regex, write it as '(?:{text})'."
        )
    pattern = Pattern(text, Dialect(dialect))
    parse(pattern)
    return pattern


def name_of(pattern: Pattern) -> str | None:
    """The pattern's name, if it is a well-known one."""
    return next((name for name, known in NAMED_PATTERNS.items() if known == pattern), None)
