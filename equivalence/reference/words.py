"""WordPiece and WordLevel: how one piece becomes tokens.

WordLevel gives the entry that is the whole piece, or else the unknown token. WordPiece:

1. A piece of more than `max_characters` characters is the unknown token.
2. Take the longest entry that the piece starts with. Then, again and again, take the longest entry that is the
   continuing prefix followed by the text at that position.
3. If there is none at some position, the whole piece is the unknown token. No shorter entry is tried.

    entries `a`, `ab`, `##c`       "abc"  ->  ab ##c
    entries `a`, `ab`, `##bc`      "abc"  ->  [UNK]      although `a ##bc` would spell it
"""

from functools import cached_property

from equivalence.model import WordLevel, WordPiece
from equivalence.reference.prefixes import Prefixes


class WordLevelEncoder:
    """Encodes a piece as one token."""

    def __init__(self, algorithm: WordLevel) -> None:
        self._algorithm = algorithm

    def merge(self, piece: bytes) -> list[int]:
        """The ids of a piece."""
        token_id = self._algorithm.vocabulary.get(piece, self._algorithm.unknown_id)
        return [] if token_id is None else [token_id]


class WordPieceEncoder:
    """Encodes a piece by the rules above."""

    def __init__(self, algorithm: WordPiece) -> None:
        self._algorithm = algorithm

    def merge(self, piece: bytes) -> list[int]:
        """The ids of a piece."""
        text = piece.decode(errors="surrogateescape")
        limit, unknown_id = self._algorithm.max_characters, self._algorithm.unknown_id
        if limit is None or len(text) <= limit:
            ids, end = self.longest_entries(text)
            if end == len(text):
                return ids
        return [] if unknown_id is None else [unknown_id]

    def longest_entries(self, text: str) -> tuple[list[int], int]:
        """Rule 2: the entries taken, and the position where they end. That is the text's end unless none fits."""
        ids: list[int] = []
        position = 0
        while position < len(text):
            found = (self._continuing if position else self._starting).longest(text, position)
            if found is None:
                break
            position, token_id = found
            ids.append(token_id)
        return ids, position

    @cached_property
    def _starting(self) -> Prefixes:
        return self._entries_after(b"")

    @cached_property
    def _continuing(self) -> Prefixes:
        return self._entries_after(self._algorithm.continuing_prefix)

    def _entries_after(self, prefix: bytes) -> Prefixes:
        entries = self._algorithm.vocabulary.items()
        return Prefixes(
            {entry[len(prefix) :].decode(): i for entry, i in entries if entry.startswith(prefix)}
        )
