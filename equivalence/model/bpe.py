"""Byte pair encoding: a vocabulary, and the order in which neighbouring tokens are merged."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

TokenPair = tuple[bytes, bytes]


@dataclass(frozen=True)
class ByRank:
    """tiktoken's order: any two neighbours may merge if together they are an entry, the lowest id first."""


@dataclass(frozen=True)
class ByList:
    """tokenizers' order: only the listed pairs may merge, the earliest first."""

    merges: tuple[TokenPair, ...] = field(repr=False)


MergeOrder = ByRank | ByList


@dataclass(frozen=True, eq=False)
class Bpe:
    """A BPE vocabulary with its settings. `reference/merge.py` gives the rules that use them.

    Tokens are bytes. In a byte-level model they are the raw bytes (`b" a"`, never `"Ġa"`) and a piece starts
    as single bytes; otherwise they are UTF-8 and a piece starts as single characters.

    Records are compared and hashed by identity, so that tables built from one can be cached cheaply.
    """

    vocabulary: Mapping[bytes, int] = field(repr=False)
    order: MergeOrder = ByRank()
    byte_level: bool = True
    # A piece that is an entry is one token, however it would merge (`ignore_merges`; always in tiktoken).
    whole_piece_lookup: bool = False
    unknown_token: bytes | None = None
    fuse_unknown: bool = False
    byte_fallback: bool = False
    continuing_prefix: bytes = b""
    end_of_word_suffix: bytes = b""
    # Entries of a byte-level tokenizer.json that are spelled outside the byte alphabet, such as `" a"`.
    # Only whole-piece lookup can find them.
    foreign_entries: Mapping[str, int] = field(default_factory=dict, repr=False)
    # True for tokenizers 0.23, which merges the stand-ins of the bytes: no piece then matches a foreign entry,
    # and `byte_fallback` spells out a stand-in. 1.0 merges the bytes themselves, and has no fallback for them.
    merges_stand_ins: bool = False

    @cached_property
    def tokens(self) -> Mapping[int, bytes]:
        """The token of each id."""
        return {token_id: token for token, token_id in self.vocabulary.items()}

    @property
    def has_affixes(self) -> bool:
        """Whether there is a continuing prefix or an end-of-word suffix."""
        return bool(self.continuing_prefix or self.end_of_word_suffix)

    @property
    def listed_merges(self) -> tuple[TokenPair, ...]:
        """The merge list. Empty if the order is not given by a list."""
        return self.order.merges if isinstance(self.order, ByList) else ()
