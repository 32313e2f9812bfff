"""The steps that rewrite text before it is split."""

from dataclasses import dataclass, field
from enum import StrEnum

from equivalence.model.alphabet import MARKER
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


@dataclass(frozen=True)
class SentencePiece:
    """SentencePiece's normalizer: a character map, then its rules for spaces."""

    # The rules, as a file stores them. Empty if there are none. `reference/character_map.py` reads them.
    character_map: bytes = field(default=b"", repr=False)
    add_dummy_prefix: bool = True
    remove_extra_whitespaces: bool = True
    # Whether spaces are written as U+2581.
    escape_whitespaces: bool = True
    # Whether the dummy space goes after the text.
    whitespace_as_suffix: bool = False
    # The user-defined entries, which the character map leaves alone.
    user_defined: tuple[str, ...] = field(default=(), repr=False)

    @property
    def marker(self) -> str:
        """What a space is written as."""
        return MARKER if self.escape_whitespaces else " "


@dataclass(frozen=True)
class Precompiled:
    """tokenizers' use of a SentencePiece character map, which goes by grapheme cluster."""

    character_map: bytes = field(repr=False)


Normalizer = (
    Normalize
    | Lowercase
    | Strip
    | StripAccents
    | Prepend
    | Replace
    | ByteAlphabet
    | Nmt
    | Bert
    | SentencePiece
    | Precompiled
)
