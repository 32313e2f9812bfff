"""The steps that cut text into pieces. Each step cuts every piece of the step before it again."""

from dataclasses import dataclass
from enum import StrEnum

from equivalence.model.alphabet import MARKER
from equivalence.model.pattern import Dialect, Pattern


class Behavior(StrEnum):
    """What becomes of a delimiter."""

    REMOVED = "Removed"
    ISOLATED = "Isolated"
    MERGED_WITH_PREVIOUS = "MergedWithPrevious"
    MERGED_WITH_NEXT = "MergedWithNext"
    CONTIGUOUS = "Contiguous"


class PrependScheme(StrEnum):
    """Which segments Metaspace puts a marker before: all, only the one that starts the text, or none."""

    ALWAYS = "always"
    FIRST = "first"
    NEVER = "never"


@dataclass(frozen=True)
class Split:
    """Cuts at a pattern. Its matches are the delimiters; with `invert`, the gaps between them are."""

    pattern: Pattern
    behavior: Behavior = Behavior.ISOLATED
    invert: bool = False


@dataclass(frozen=True)
class ByteLevel:
    """Optionally adds a leading space, optionally cuts by GPT-2's pattern, and turns the pieces into bytes."""

    add_prefix_space: bool = False
    use_regex: bool = False


@dataclass(frozen=True)
class Metaspace:
    """Replaces spaces with `marker`. With `split`, a piece starts at each marker."""

    marker: str = MARKER
    prepend: PrependScheme = PrependScheme.ALWAYS
    split: bool = True

    @property
    def cuts(self) -> tuple[Split, ...]:
        """The Split that cuts as this step does once the markers are in place. Empty without `split`."""
        return (Split(Pattern(self.marker, Dialect.LITERAL), Behavior.MERGED_WITH_NEXT),) * self.split


@dataclass(frozen=True)
class Digits:
    """Makes a piece of each run of digits, or with `individual` of each digit."""

    individual: bool = False


@dataclass(frozen=True)
class Punctuation:
    """Cuts at each punctuation character."""

    behavior: Behavior = Behavior.ISOLATED


@dataclass(frozen=True)
class Whitespace:
    """Keeps runs of word characters and runs of other characters, and drops whitespace."""


@dataclass(frozen=True)
class WhitespaceSplit:
    """Cuts at whitespace, and drops it."""


@dataclass(frozen=True)
class Bert:
    """Cuts at whitespace and drops it, then makes a piece of each punctuation character."""


@dataclass(frozen=True)
class CharDelimiter:
    """Cuts at one character, and drops it."""

    delimiter: str


@dataclass(frozen=True)
class FixedLength:
    """Cuts after every `length` characters."""

    length: int


@dataclass(frozen=True)
class UnicodeScripts:
    """Cuts where the script changes."""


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
