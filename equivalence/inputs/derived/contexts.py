"""Contexts in which a character's class shows in the ids, whatever the character's own bytes merge into.

In `"X's"` the apostrophe joins an X that is punctuation and stays with the `s` otherwise, and `'s` is a token.
So the ids around X give X's class away, even if the vocabulary knows nothing of X.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, chain, islice, pairwise, permutations

from equivalence.model import Model
from equivalence.reference import Reference

_PLACES = 4


class Contexts:
    """Chooses separator: text that stands between each two characters of a sweep."""

    def __init__(self, model: Model, representatives: Sequence[str], candidates: Iterable[str]) -> None:
        self._reference = Reference(replace(model, normalizers=(), added_tokens=()))
        self._outcomes: dict[str, dict[str, Hashable]] = {}
        for separator in sorted(dict.fromkeys(candidates), key=lambda separator: len(separator.encode())):
            outcomes = {member: self._ids_around(member, separator) for member in representatives}
            if len(set(outcomes.values())) > 1:
                self._outcomes[separator] = outcomes

    def _spans(self, text: str) -> Iterable[tuple[int, int]]:
        """Following each character through the steps is slow, and needless where the pieces tile the text."""
        pieces = self._reference.split(text)
        if "".join(pieces) == text:
            return pairwise(accumulate(map(len, pieces), initial=0))
        return [(span.char_start, span.char_end) for span in self._reference.spans(text)]

    def _ids_around(self, row: str, separator: str) -> Hashable:
        """The ids of the separator in a row's text, with None for each of the row's characters that is kept."""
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
        """Whether a row shows a run of misread characters, and one alone at any place: digits go in threes."""
        expected = self._ids_around(right * _PLACES, separator)
        rows = [wrong * _PLACES, *(right * at + wrong + right * (_PLACES - 1 - at) for at in range(_PLACES))]
        return all(self._ids_around(row, separator) != expected for row in rows)

    def cover(
        self, right: str, wrongs: Iterable[str], given: Sequence[str] = ()
    ) -> tuple[list[str], set[str]]:
        """Little separator, beyond that given, to tell `right`'s class from the others; and those that none can."""
        hidden = {
            wrong for wrong in wrongs if not any(self._shows(separator, right, wrong) for separator in given)
        }
        hidden.discard(right)
        wanted = set(hidden)
        hopes = {
            separator: {wrong for wrong in hidden if outcomes[wrong] != outcomes[right]}
            for separator, outcomes in self._outcomes.items()
        }
        chosen = []
        while hopes := {separator: shown & hidden for separator, shown in hopes.items() if shown & hidden}:
            separator = max(
                hopes, key=lambda separator: len(hopes[separator]) / (len(separator.encode()) + 4)
            )
            confirmed = {wrong for wrong in hopes[separator] if self._shows(separator, right, wrong)}
            if confirmed == hopes[separator]:
                chosen.append(separator)
                hidden -= confirmed
            hopes[separator] = confirmed
        return self._joined(chosen, right, wanted - hidden), hidden

    def for_one_alone(self, right: str, wrongs: Iterable[str]) -> list[str]:
        """Glue that tells `right`'s class from these in a row of one character, where it can."""
        chosen: list[str] = []
        for wrong in sorted(wrongs):
            rows = ((separator, self._outcomes[separator]) for separator in (*chosen, *self._outcomes))
            chosen += islice((separator for separator, ids in rows if ids[wrong] != ids[right]), 1)
        return list(dict.fromkeys(chosen))

    def _joined(self, separators: list[str], right: str, wrongs: set[str]) -> list[str]:
        """A character has two sides, so two contexts can often be had in one pass."""
        for first, second in permutations(separators, 2):
            fewer = [
                first + second,
                *(separator for separator in separators if separator not in (first, second)),
            ]
            if all(any(self._shows(separator, right, wrong) for separator in fewer) for wrong in wrongs):
                return self._joined(fewer, right, wrongs)
        return separators
