"""Finds the entries of a vocabulary that a text has at some position."""

from collections import defaultdict
from collections.abc import Iterator, Mapping


class Prefixes:
    """Looks up a text's substrings in `ids`. It tries only the lengths of the entries with the same first character."""

    def __init__(self, ids: Mapping[str, int]) -> None:
        self._ids = ids
        lengths = defaultdict(set)
        for text in filter(None, ids):
            lengths[text[0]].add(len(text))
        self._lengths = {first: sorted(found, reverse=True) for first, found in lengths.items()}

    def at(self, text: str, start: int) -> Iterator[tuple[int, int]]:
        """The end and the id of each entry that starts at `start`, the longest first."""
        for length in self._lengths.get(text[start], ()):
            end = start + length
            if end <= len(text) and (token_id := self._ids.get(text[start:end])) is not None:
                yield end, token_id

    def longest(self, text: str, start: int) -> tuple[int, int] | None:
        """The end and the id of the longest entry that starts at `start`, if any does."""
        return next(self.at(text, start), None) if text[start] in self._lengths else None
