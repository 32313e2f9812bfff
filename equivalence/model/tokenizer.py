"""A whole tokenizer: its algorithm, and the stages around it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from equivalence.errors import InexpressibleError
from equivalence.model.algorithm import Algorithm, algorithm_name
from equivalence.model.alphabet import to_stand_ins
from equivalence.model.bpe import Bpe
from equivalence.model.decoders import Decoder
from equivalence.model.normalizers import Normalizer
from equivalence.model.pre_tokenizers import PreTokenizer
from equivalence.model.words import WordPiece


@dataclass(frozen=True)
class AddedToken:
    """A text with an id of its own, cut out before splitting. A special one is recognised only on request."""

    content: str
    id: int
    special: bool = True
    normalized: bool = False
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False


@dataclass(frozen=True)
class UnicodeVersions:
    """The major Unicode version of each character table. The defaults are tiktoken 0.14's and tokenizers 1.0's."""

    regex: int = 16
    words: int = 16
    digits: int = 18
    punctuation: int = 16
    scripts: int = 9
    normal_forms: int = 17
    lowercase: int = 18
    accents: int = 9
    # For `Punctuation` with a behaviour that joins pieces, which uses another table.
    joining_punctuation: int = 8
    # The word characters, beside which a `single_word` token does not match: letters, and then marks, digits and
    # connectors.
    single_word_letters: int = 18
    single_word_marks: int = 8
    # The grapheme clusters of `Precompiled`.
    graphemes: int = 17


class Quirk(StrEnum):
    """A rule that tokenizers 0.23 has and 1.0 has not. A file that only 0.23 loads gets all of them."""

    # The search for added tokens resumes where the last match ended: after a rejected `single_word` match
    # rather than inside it, and inside the whitespace that `rstrip` took rather than after it.
    RESUME_AT_MATCH_END = "resume-at-match-end"
    # An added token that normalizes to nothing cuts the text at every position.
    EMPTY_ADDED_TOKEN_CUTS = "empty-added-token-cuts"
    # `Replace` of the empty string matches at every position.
    EMPTY_STRING_MATCHES = "empty-string-matches"
    # `Replace` passes over text that an earlier step has emptied, even if its pattern matches there.
    EMPTIED_TEXT_IS_SKIPPED = "emptied-text-is-skipped"
    # Metaspace's `first` means offset 0 of the original text, which a normalizer may have removed.
    FIRST_MEANS_OFFSET_ZERO = "first-means-offset-zero"
    # `Digits` after ByteLevel takes the stand-ins of the bytes B2, B3, B9, BC, BD and BE for digits.
    STAND_INS_ARE_DIGITS = "stand-ins-are-digits"
    # A byte-level model is decoded by its declared decoders, from stand-ins, added tokens included.
    DECLARED_DECODERS = "declared-decoders"


@dataclass(frozen=True)
class TrimOffsets:
    """A post-processor that leaves spaces out of the tokens' offsets. `reference/offsets.py` gives the rule."""

    add_prefix_space: bool = True


@dataclass(frozen=True)
class Origin:
    """Where a model came from. A subject is given the user's own file whenever there is one."""

    path: Path | None = None
    format: str | None = None
    sha256: str | None = None
    # The name of a tiktoken encoding, if the model is exactly that encoding.
    encoding: str | None = None
    embedded: bool = False
    # What a reader of a report should know, such as truncation that was switched off.
    notes: tuple[str, ...] = ()
    # The folder or `hf:` repository, if one was named. `path` is then its main file.
    folder: str | None = None
    # The main file with the side files' changes, as a tokenizer.json; `sha256` is then the hash of this.
    # None if they change nothing.
    combined: bytes | None = field(default=None, repr=False)
    # The name and value of each setting of that folder that a loader reads and the model does not hold.
    loader_settings: tuple[tuple[str, str], ...] = ()
    # For a tokenizer.json: each release of tokenizers that does not load it, with a reason.
    refusals: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Model:
    """A tokenizer's definition.

    Code that makes a changed copy must reset `origin`, or subjects would be given the unchanged file.
    """

    name: str
    algorithm: Algorithm
    pre_tokenizers: tuple[PreTokenizer, ...] = ()
    normalizers: tuple[Normalizer, ...] = ()
    added_tokens: tuple[AddedToken, ...] = ()
    prefix_ids: tuple[int, ...] = ()
    suffix_ids: tuple[int, ...] = ()
    # None means that there is no decoder. Tokens are then joined with spaces.
    decoders: tuple[Decoder, ...] | None = None
    unicode: UnicodeVersions = field(default_factory=UnicodeVersions)
    quirks: frozenset[Quirk] = frozenset()
    origin: Origin = field(default_factory=Origin)
    # The id and name of each token that can be decoded, but that no text encodes to, such as Tekken's `[INST]`.
    control_tokens: tuple[tuple[int, str], ...] = field(default=(), repr=False)
    # These change no id, so they are no part of the model's hash.
    trim_offsets: tuple[TrimOffsets, ...] = ()

    @property
    def vocabulary(self) -> Mapping[bytes, int]:
        """The id of each token, without the added tokens."""
        return self.algorithm.vocabulary

    @property
    def tokens(self) -> Mapping[int, bytes]:
        """The token of each id, without the added tokens."""
        return self.algorithm.tokens

    @property
    def split_only(self) -> bool:
        """Whether this is a `regex:` model, which cuts text into pieces and has no ids."""
        return not self.vocabulary and self.origin.format == "regex"

    @property
    def byte_level(self) -> bool:
        """Whether tokens are raw bytes. Otherwise they are UTF-8, and hold whole characters."""
        return isinstance(self.algorithm, Bpe) and self.algorithm.byte_level

    @property
    def continuing_prefix(self) -> bytes:
        """What the entries start with that continue a piece, such as `##`. Empty in most models."""
        return self.algorithm.continuing_prefix if isinstance(self.algorithm, Bpe | WordPiece) else b""

    @property
    def end_of_word_suffix(self) -> bytes:
        """What the entries end with that end a piece, such as `</w>`. Empty in most models."""
        return self.algorithm.end_of_word_suffix if isinstance(self.algorithm, Bpe) else b""

    @property
    def foreign_entries(self) -> Mapping[str, int]:
        """The id of each entry of a byte-level model that is spelled outside the byte alphabet."""
        return self.algorithm.foreign_entries if isinstance(self.algorithm, Bpe) else {}

    @property
    def decodes_bytes(self) -> bool:
        """Whether decoding joins the tokens' bytes, whatever decoders the model declares."""
        return self.byte_level and Quirk.DECLARED_DECODERS not in self.quirks

    def without_affixes(self, token: bytes) -> bytes:
        """A token's text: `##s` gives `s`. A token that is only an affix is returned as it is."""
        return token.removeprefix(self.continuing_prefix).removesuffix(self.end_of_word_suffix) or token

    def spelling(self, token: bytes) -> str:
        """A token as a tokenizer.json writes it. In a byte-level model, `b" a"` gives `"Ġa"`."""
        return to_stand_ins(token) if self.byte_level else token.decode(errors="replace")

    def as_bpe(self) -> Bpe:
        """The algorithm, for code that works only with `Bpe`. Raises InexpressibleError for any other."""
        if isinstance(self.algorithm, Bpe):
            return self.algorithm
        raise InexpressibleError(
            f"the model's algorithm is {algorithm_name(self.algorithm)}, not BPE by ranks or merges"
        )
