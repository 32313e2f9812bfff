"""The steps that rewrite text before it is split."""

from dataclasses import dataclass
from enum import StrEnum

from equivalence.model.pattern import Pattern


class NormalForm(StrEnum):
    NFC = "NFC"
    NFD = "NFD"
    NFKC = "NFKC"
    NFKD = "NFKD"


@dataclass(frozen=True)
class Normalize:
    form: NormalForm


@dataclass(frozen=True)
class Lowercase:
    pass


@dataclass(frozen=True)
class Strip:
    left: bool = True
    right: bool = True


@dataclass(frozen=True)
class StripAccents:
    pass


@dataclass(frozen=True)
class Prepend:
    text: str


@dataclass(frozen=True)
class Replace:
    pattern: Pattern
    content: str


@dataclass(frozen=True)
class ByteAlphabet:
    """tokenizers' `ByteLevel` normalizer: each byte becomes its stand-in character."""


@dataclass(frozen=True)
class Nmt:
    pass


@dataclass(frozen=True)
class Bert:
    clean_text: bool = True
    pad_chinese: bool = True
    strip_accents: bool = True
    lowercase: bool = True


Normalizer = Normalize | Lowercase | Strip | StripAccents | Prepend | Replace | ByteAlphabet | Nmt | Bert
