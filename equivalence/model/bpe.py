"""The vocabulary and the rule by which a piece is merged."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True, eq=False)
class Bpe:
    """Compared and hashed by identity, so that tables built from a vocabulary can be cached cheaply.

    Tokens are bytes. In a byte-level model they are the raw bytes (`b" a"`, never `"Ġa"`) and a piece starts
    as single bytes; otherwise they are UTF-8 and a piece starts as single characters.
    """

    vocabulary: Mapping[bytes, int] = field(repr=False)
    # The pairs that may join, earliest first. None means rank merging: any neighbours may join whose
    # concatenation is an entry, lowest id first.
    merges: tuple[tuple[bytes, bytes], ...] | None = field(default=None, repr=False)
    byte_level: bool = True
    # A piece that is an entry is one token, however it would merge (`ignore_merges`; always in tiktoken).
    whole_piece_lookup: bool = False
    unknown_token: bytes | None = None
    fuse_unknown: bool = False
    byte_fallback: bool = False
    continuing_prefix: bytes = b""
    end_of_word_suffix: bytes = b""
    # Entries of a byte-level tokenizer.json that are spelled outside the byte alphabet, such as `" a"`.
    # Only whole-piece lookup reaches them.
    foreign_entries: Mapping[str, int] = field(default_factory=dict, repr=False)
    # tokenizers 0.23 merges the stand-ins of the bytes: no piece reaches a foreign entry, and `byte_fallback`
    # spells out a stand-in. 1.0 merges the bytes themselves, and has no byte fallback for them.
    merges_stand_ins: bool = False

    @cached_property
    def tokens(self) -> Mapping[int, bytes]:
        """The token of each id."""
        return {token_id: token for token, token_id in self.vocabulary.items()}
