"""The steps that turn tokens back into text. Each maps a list of strings to a list of strings."""

from dataclasses import dataclass

from equivalence.model.pattern import Pattern
from equivalence.model.pre_tokenizers import PrependScheme


@dataclass(frozen=True)
class ByteLevel:
    pass


@dataclass(frozen=True)
class ByteFallback:
    pass


@dataclass(frozen=True)
class Metaspace:
    marker: str = "\u2581"
    prepend: PrependScheme = PrependScheme.ALWAYS


@dataclass(frozen=True)
class Suffix:
    """tokenizers' `BPEDecoder`."""

    suffix: str = "</w>"


@dataclass(frozen=True)
class WordPiece:
    prefix: str = "##"
    cleanup: bool = True


@dataclass(frozen=True)
class Replace:
    pattern: Pattern
    content: str


@dataclass(frozen=True)
class Fuse:
    pass


@dataclass(frozen=True)
class Strip:
    content: str
    start: int
    stop: int


@dataclass(frozen=True)
class Ctc:
    pad_token: str = "<pad>"
    word_delimiter: str = "|"
    cleanup: bool = True


Decoder = ByteLevel | ByteFallback | Metaspace | Suffix | WordPiece | Replace | Fuse | Strip | Ctc
