"""Chooses characters that can stand inside a word: rare ones that the vocabulary has, and ones that it lacks."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from equivalence.inputs.derived.entries import space_marker
from equivalence.model import WordPiece
from equivalence.reference import Reference

# Characters of each length in UTF-8, from which the unknown ones are taken. All but the first are letters.
_CANDIDATES = (range(0x21, 0x7F), range(0x250, 0x800), range(0x1401, 0x1670), range(0x10450, 0x10480))


class WordParts:
    """Such characters for one model, and a way to write a run of entries as a text that has just those entries."""

    def __init__(self, reference: Reference, entries: Iterable[str]) -> None:
        self._reference = reference
        self._marker = space_marker(reference.model)
        uses = Counter("".join(entries))
        letters = sorted(filter(str.isalpha, uses), key=uses.__getitem__)
        # For each length in UTF-8, the rarest letter that can start and continue a word, if there is one.
        self.known = [
            letter
            for length in (1, 2, 3, 4)
            for letter in self._first(c for c in letters if len(c.encode()) == length and self._is_entry(c))
        ]
        # For each length in UTF-8, a character that no entry holds, if there is one.
        self.unknown = [
            letter
            for points in _CANDIDATES
            for letter in self._first(c for c in map(chr, points) if c not in uses)
        ]
        # A letter that few entries hold. What follows it continues a word, and seldom joins it.
        self.barrier = min(self.known or self.unknown or ["q"], key=uses.__getitem__)
        alone, marker = self._piece_of(self.barrier), self._marker or " "
        self._gets_prefix, self._gets_suffix = alone.startswith(marker), alone.endswith(marker)

    def isolated(self, joined: str) -> str:
        """A text in which the entries that spell `joined` are apart from any marker that the model adds."""
        text = joined.replace(self._marker, " ") if self._marker else joined
        after = self.barrier if self._gets_suffix or text.endswith(" ") else ""
        if not self._gets_prefix:
            return text + after
        starts_a_word = text.startswith(" ") and not text.startswith("  ")
        return (text[1:] if starts_a_word else self.barrier + text) + after

    def _first(self, letters: Iterable[str]) -> Iterator[str]:
        """The first letter that the normalizers and the split leave inside a word, if any."""
        return islice((c for c in islice(letters, 2000) if f"a{c}a" in self._piece_of(f"a{c}a")), 1)

    def _piece_of(self, text: str) -> str:
        return max(self._reference.split(text), key=len, default="")

    def _is_entry(self, letter: str) -> bool:
        model = self._reference.model
        prefixes = (b"", model.continuing_prefix) if isinstance(model.algorithm, WordPiece) else (b"",)
        return all(prefix + letter.encode() in model.vocabulary for prefix in prefixes)


def with_unknowns(words: Iterable[str], parts: WordParts) -> Iterator[str]:
    """Each word with unknown characters at each place: one, a run, and two with something between them."""
    runs = [*parts.unknown, "".join(parts.unknown), *(c * 2 for c in parts.unknown[:1])]
    # The last two are removed by some normalizers, which makes a run of their neighbours.
    runs += (c + between + c for c in parts.unknown[-1:] for between in (" ", "a", ".", "\x01", "\u0301"))
    for word in words:
        yield from (word[:at] + run + word[at:] for at in range(len(word) + 1) for run in runs)
