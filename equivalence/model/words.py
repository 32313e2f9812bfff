"""The algorithms that look text up in a vocabulary: WordPiece and WordLevel. `reference/words.py` gives the rules."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True, eq=False)
class _Words:
    # Entries are UTF-8.
    vocabulary: Mapping[bytes, int] = field(repr=False)
    # If this is no entry, a piece that cannot be encoded is dropped.
    unknown_token: bytes = b"[UNK]"

    @cached_property
    def tokens(self) -> Mapping[int, bytes]:
        """The token of each id."""
        return {token_id: token for token, token_id in self.vocabulary.items()}

    @property
    def unknown_id(self) -> int | None:
        """The id of the unknown token, if it is an entry."""
        return self.vocabulary.get(self.unknown_token)


@dataclass(frozen=True, eq=False)
class WordLevel(_Words):
    """Each piece is one token."""


@dataclass(frozen=True, eq=False)
class WordPiece(_Words):
    """Takes the longest entry at each position of a piece."""

    # What the entries start with that continue a piece.
    continuing_prefix: bytes = b"##"
    # A piece of more characters is unknown. None means no limit.
    max_characters: int | None = 100
