"""The steps that turn tokens back into text. Each maps a list of strings to a list of strings."""

from dataclasses import dataclass

from equivalence.model import normalizers
from equivalence.model.alphabet import MARKER
from equivalence.model.pattern import Pattern
from equivalence.model.pre_tokenizers import PrependScheme


@dataclass(frozen=True)
class ByteLevel:
    """Reads the stand-ins of all tokens as bytes, and those as UTF-8."""


@dataclass(frozen=True)
class ByteFallback:
    """Reads each run of `<0xHH>` tokens as UTF-8."""


@dataclass(frozen=True)
class Metaspace:
    """Turns the marker back into a space. Unless `prepend` is never, the first token's markers are deleted."""

    marker: str = MARKER
    prepend: PrependScheme = PrependScheme.ALWAYS


@dataclass(frozen=True)
class Suffix:
    """Turns the end-of-word suffix into a space. tokenizers calls it `BPEDecoder`."""

    suffix: str = "</w>"


@dataclass(frozen=True)
class WordPiece:
    """Joins a token that starts with `prefix` to the one before, and puts a space before any other."""

    prefix: str = "##"
    cleanup: bool = True


@dataclass(frozen=True)
class Replace:
    """Replaces each match within each token."""

    pattern: Pattern
    content: str


@dataclass(frozen=True)
class Fuse:
    """Joins all tokens into one."""


@dataclass(frozen=True)
class Strip:
    """Removes up to `start` copies of a character from the start of each token, and `stop` from its end."""

    content: str
    start: int
    stop: int


@dataclass(frozen=True)
class Ctc:
    """Drops repeated tokens and padding. With `cleanup`, the word delimiter becomes a space."""

    pad_token: str = "<pad>"
    word_delimiter: str = "|"
    cleanup: bool = True


@dataclass(frozen=True)
class SentencePiece:
    """SentencePiece's decoding. It goes by the types of the entries, so it is always the first step."""

    # The text of the unknown token.
    unknown_surface: str = " \u2047 "
    # With either of these two, the first token loses one leading marker. With `remove_extra_whitespaces`, so does
    # each later token, until one of them gives some text.
    add_dummy_prefix: bool = True
    remove_extra_whitespaces: bool = True
    # Rewrites the whole decoded text.
    denormalizer: normalizers.SentencePiece | None = None


Decoder = (
    ByteLevel | ByteFallback | Metaspace | Suffix | WordPiece | Replace | Fuse | Strip | Ctc | SentencePiece
)
