"""The steps that cut text into pieces. Each step cuts every piece of the step before it again."""

from dataclasses import dataclass
from enum import StrEnum

from equivalence.model.pattern import Pattern


class Behavior(StrEnum):
    """What becomes of a delimiter."""

    REMOVED = "Removed"
    ISOLATED = "Isolated"
    MERGED_WITH_PREVIOUS = "MergedWithPrevious"
    MERGED_WITH_NEXT = "MergedWithNext"
    CONTIGUOUS = "Contiguous"


class PrependScheme(StrEnum):
    ALWAYS = "always"
    FIRST = "first"
    NEVER = "never"


@dataclass(frozen=True)
class Split:
    """Matches are the delimiters; with `invert`, the gaps between them are."""

    pattern: Pattern
    behavior: Behavior = Behavior.ISOLATED
    invert: bool = False


@dataclass(frozen=True)
class ByteLevel:
    """An optional space, optionally GPT-2's pattern, and from here on the pieces are bytes."""

    add_prefix_space: bool = False
    use_regex: bool = False


@dataclass(frozen=True)
class Metaspace:
    marker: str = "\u2581"
    prepend: PrependScheme = PrependScheme.ALWAYS
    split: bool = True


@dataclass(frozen=True)
class Digits:
    individual: bool = False


@dataclass(frozen=True)
class Punctuation:
    behavior: Behavior = Behavior.ISOLATED


@dataclass(frozen=True)
class Whitespace:
    pass


@dataclass(frozen=True)
class WhitespaceSplit:
    pass


@dataclass(frozen=True)
class Bert:
    pass


@dataclass(frozen=True)
class CharDelimiter:
    delimiter: str


@dataclass(frozen=True)
class FixedLength:
    length: int


@dataclass(frozen=True)
class UnicodeScripts:
    pass


@dataclass(frozen=True)
class SplitBytes:
    """bpe.cpp's rule: a piece starts before each of these bytes."""

    split_bytes: bytes


PreTokenizer = (
    Split
    | ByteLevel
    | Metaspace
    | Digits
    | Punctuation
    | Whitespace
    | WhitespaceSplit
    | Bert
    | CharDelimiter
    | FixedLength
    | UnicodeScripts
    | SplitBytes
)


def matches_of(pattern: Pattern) -> tuple[PreTokenizer, ...]:
    """tiktoken's split: each match is a piece of bytes, and text that nothing matches is dropped."""
    return (Split(pattern, Behavior.REMOVED, invert=True), ByteLevel())
