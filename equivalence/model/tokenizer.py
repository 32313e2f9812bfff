"""A whole tokenizer: its stages, in the order in which they run."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from equivalence.model.bpe import Bpe
from equivalence.model.decoders import Decoder
from equivalence.model.normalizers import Normalizer
from equivalence.model.pre_tokenizers import PreTokenizer


@dataclass(frozen=True)
class AddedToken:
    """Text that is cut out before splitting. A special one is recognised only on request."""

    content: str
    id: int
    special: bool = True
    normalized: bool = False
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False


@dataclass(frozen=True)
class UnicodeVersions:
    """The major version of each table. The defaults are those of tiktoken 0.14 and tokenizers 1.0."""

    regex: int = 16
    words: int = 16
    digits: int = 18
    punctuation: int = 16
    scripts: int = 9
    normal_forms: int = 17
    lowercase: int = 18
    accents: int = 9


class Quirk(StrEnum):
    """A rule that tokenizers 0.23 has and 1.0 has not. A file that only 0.23 loads means all of them."""


@dataclass(frozen=True)
class Origin:
    """Where a model came from. A subject is given the user's own file whenever there is one."""

    path: Path | None = None
    format: str | None = None
    sha256: str | None = None
    # Set only when the model is that very tiktoken encoding.
    encoding: str | None = None
    embedded: bool = False
    # What a reader of a report should know, such as truncation that was switched off.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Model:
    """A tokenizer's definition. Whoever derives a variant of one must drop its `origin`."""

    name: str
    bpe: Bpe
    pre_tokenizers: tuple[PreTokenizer, ...] = ()
    normalizers: tuple[Normalizer, ...] = ()
    added_tokens: tuple[AddedToken, ...] = ()
    prefix_ids: tuple[int, ...] = ()
    suffix_ids: tuple[int, ...] = ()
    # None is no decoder at all, which joins tokens with spaces.
    decoders: tuple[Decoder, ...] | None = None
    unicode: UnicodeVersions = field(default_factory=UnicodeVersions)
    quirks: frozenset[Quirk] = frozenset()
    origin: Origin = field(default_factory=Origin)

    @property
    def split_only(self) -> bool:
        """A `regex:` model has pieces and no ids."""
        return not self.bpe.vocabulary and self.origin.format == "regex"
