"""The steps that rewrite text before it is split."""

from dataclasses import dataclass
from enum import StrEnum

from equivalence.model.pattern import Pattern


class NormalForm(StrEnum):
    """One of Unicode's four normal forms."""

    NFC = "NFC"
    NFD = "NFD"
    NFKC = "NFKC"
    NFKD = "NFKD"


@dataclass(frozen=True)
class Normalize:
    """Puts the text in a Unicode normal form."""

    form: NormalForm


@dataclass(frozen=True)
class Lowercase:
    """Lowercases each character on its own."""


@dataclass(frozen=True)
class Strip:
    """Removes whitespace from the ends."""

    left: bool = True
    right: bool = True


@dataclass(frozen=True)
class StripAccents:
    """Removes combining marks, without decomposing anything first."""


@dataclass(frozen=True)
class Prepend:
    """Puts `text` before any text that is not empty."""

    text: str


@dataclass(frozen=True)
class Replace:
    """Replaces each match with `content`, taken literally."""

    pattern: Pattern
    content: str


@dataclass(frozen=True)
class ByteAlphabet:
    """tokenizers' `ByteLevel` normalizer: each byte becomes its stand-in character."""


@dataclass(frozen=True)
class Nmt:
    """Removes control characters, and turns some separators and invisible characters into spaces."""


@dataclass(frozen=True)
class Bert:
    """BERT's normalizer: removes controls, puts spaces around Chinese characters, strips accents, lowercases."""

    clean_text: bool = True
    pad_chinese: bool = True
    strip_accents: bool = True
    lowercase: bool = True


Normalizer = Normalize | Lowercase | Strip | StripAccents | Prepend | Replace | ByteAlphabet | Nmt | Bert
