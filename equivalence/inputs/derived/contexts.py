"""Finds text to put around a character so that its class shows in the ids, whatever its own bytes merge into.

In `"X's"` the apostrophe joins an X that is punctuation, and otherwise stays with the `s` to make the token `'s`.
So the ids around X reveal X's class, even if the vocabulary has no token for X.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, chain, islice, pairwise, permutations

from equivalence.model import Model
from equivalence.reference import Reference

# The length of a trial row. Digits are split in threes, so a wrong one must be tried at four places.
_PLACES = 4


class Contexts:
    """Chooses separators for sweeps. A separator is the text that stands before and after each character of a row."""

    def __init__(self, model: Model, representatives: Sequence[str], candidates: Iterable[str]) -> None:
        self._reference = Reference(replace(model, normalizers=(), added_tokens=()))
        self._outcomes: dict[str, dict[str, Hashable]] = {}
        for separator in sorted(dict.fromkeys(candidates), key=lambda separator: len(separator.encode())):
            outcomes = {member: self._ids_around(member, separator) for member in representatives}
            if len(set(outcomes.values())) > 1:
                self._outcomes[separator] = outcomes

    def _spans(self, text: str) -> Iterable[tuple[int, int]]:
        """The start and end of each piece. Tracing offsets is slow, so it is skipped if the pieces tile the text."""
        pieces = self._reference.split(text)
        if "".join(pieces) == text:
            return pairwise(accumulate(map(len, pieces), initial=0))
        return [(span.char_start, span.char_end) for span in self._reference.spans(text)]

    def _ids_around(self, row: str, separator: str) -> Hashable:
        """The ids of the separators in a row's text, with None for each of the row's characters that the split
        keeps.
        """
        text = separator + separator.join(row) + separator
        period = len(separator) + 1
        ids: list[Sequence[int | None]] = []
        for start, end in self._spans(text):
            for position in range(start + (len(separator) - start) % period, end, period):
                ids += [self._reference.stages.merge(text[start:position].encode()), [None]]
                start = position + 1
            ids.append(self._reference.stages.merge(text[start:end].encode()))
        return tuple(chain.from_iterable(ids))

    def _shows(self, separator: str, right: str, wrong: str) -> bool:
        """Whether the ids change when a row's characters are taken for `wrong`: all of them, or one at any place."""
        expected = self._ids_around(right * _PLACES, separator)
        rows = [wrong * _PLACES, *(right * at + wrong + right * (_PLACES - 1 - at) for at in range(_PLACES))]
        return all(self._ids_around(row, separator) != expected for row in rows)

    def cover(
        self, right: str, wrongs: Iterable[str], given: Sequence[str] = ()
    ) -> tuple[list[str], set[str]]:
        """Chooses few separators, so that mistaking `right` for any of `wrongs` changes the ids.

        Returns the separators that are needed besides those `given`, and the members of `wrongs` that none exposes.
        """
        hidden = {
            wrong for wrong in wrongs if not any(self._shows(separator, right, wrong) for separator in given)
        }
        hidden.discard(right)
        wanted = set(hidden)
        candidates = {
            separator: {wrong for wrong in hidden if outcomes[wrong] != outcomes[right]}
            for separator, outcomes in self._outcomes.items()
        }
        chosen = []
        while candidates := {
            separator: shown & hidden for separator, shown in candidates.items() if shown & hidden
        }:
            separator = max(
                candidates, key=lambda separator: len(candidates[separator]) / (len(separator.encode()) + 4)
            )
            confirmed = {wrong for wrong in candidates[separator] if self._shows(separator, right, wrong)}
            if confirmed == candidates[separator]:
                chosen.append(separator)
                hidden -= confirmed
            candidates[separator] = confirmed
        return self._joined(chosen, right, wanted - hidden), hidden

    def for_single_characters(self, right: str, wrongs: Iterable[str]) -> list[str]:
        """Separators that tell `right`'s class from each of `wrongs` in a row of one character, where any does."""
        chosen: list[str] = []
        for wrong in sorted(wrongs):
            rows = ((separator, self._outcomes[separator]) for separator in (*chosen, *self._outcomes))
            chosen += islice((separator for separator, ids in rows if ids[wrong] != ids[right]), 1)
        return list(dict.fromkeys(chosen))

    def _joined(self, separators: list[str], right: str, wrongs: set[str]) -> list[str]:
        """Shortens the list by concatenating separators, as long as all of `wrongs` stay exposed.

        This often works, because one separator may act on a character's left side and another on its right.
        """
        for first, second in permutations(separators, 2):
            fewer = [
                first + second,
                *(separator for separator in separators if separator not in (first, second)),
            ]
            if all(any(self._shows(separator, right, wrong) for separator in fewer) for wrong in wrongs):
                return self._joined(fewer, right, wrongs)
        return separators
