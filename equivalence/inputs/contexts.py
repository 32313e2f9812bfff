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
    """Chooses glue: text that stands between each two characters of a sweep."""

    def __init__(self, model: Model, representatives: Sequence[str], candidates: Iterable[str]) -> None:
        self._reference = Reference(replace(model, normalizers=(), added_tokens=()))
        self._outcomes: dict[str, dict[str, Hashable]] = {}
        for glue in sorted(dict.fromkeys(candidates), key=lambda glue: len(glue.encode())):
            outcomes = {member: self._ids_around(member, glue) for member in representatives}
            if len(set(outcomes.values())) > 1:
                self._outcomes[glue] = outcomes

    def _spans(self, text: str) -> Iterable[tuple[int, int]]:
        """Following each character through the steps is slow, and needless where the pieces tile the text."""
        pieces = self._reference.split(text)
        if "".join(pieces) == text:
            return pairwise(accumulate(map(len, pieces), initial=0))
        return [(span.char_start, span.char_end) for span in self._reference.spans(text)]

    def _ids_around(self, row: str, glue: str) -> Hashable:
        """The ids of the glue in a row's text, with None for each of the row's characters that is kept."""
        text = glue + glue.join(row) + glue
        period = len(glue) + 1
        ids: list[Sequence[int | None]] = []
        for start, end in self._spans(text):
            for position in range(start + (len(glue) - start) % period, end, period):
                ids += [self._reference.stages.merge(text[start:position].encode()), [None]]
                start = position + 1
            ids.append(self._reference.stages.merge(text[start:end].encode()))
        return tuple(chain.from_iterable(ids))

    def _shows(self, glue: str, right: str, wrong: str) -> bool:
        """Whether a row shows a run of misread characters, and one alone at any place: digits go in threes."""
        expected = self._ids_around(right * _PLACES, glue)
        rows = [wrong * _PLACES, *(right * at + wrong + right * (_PLACES - 1 - at) for at in range(_PLACES))]
        return all(self._ids_around(row, glue) != expected for row in rows)

    def cover(
        self, right: str, wrongs: Iterable[str], given: Sequence[str] = ()
    ) -> tuple[list[str], set[str]]:
        """Little glue, beyond that given, to tell `right`'s class from the others; and those that none can."""
        hidden = {wrong for wrong in wrongs if not any(self._shows(glue, right, wrong) for glue in given)}
        hidden.discard(right)
        wanted = set(hidden)
        hopes = {
            glue: {wrong for wrong in hidden if outcomes[wrong] != outcomes[right]}
            for glue, outcomes in self._outcomes.items()
        }
        chosen = []
        while hopes := {glue: shown & hidden for glue, shown in hopes.items() if shown & hidden}:
            glue = max(hopes, key=lambda glue: len(hopes[glue]) / (len(glue.encode()) + 4))
            confirmed = {wrong for wrong in hopes[glue] if self._shows(glue, right, wrong)}
            if confirmed == hopes[glue]:
                chosen.append(glue)
                hidden -= confirmed
            hopes[glue] = confirmed
        return self._joined(chosen, right, wanted - hidden), hidden

    def for_one_alone(self, right: str, wrongs: Iterable[str]) -> list[str]:
        """Glue that tells `right`'s class from these in a row of one character, where it can."""
        chosen: list[str] = []
        for wrong in sorted(wrongs):
            rows = ((glue, self._outcomes[glue]) for glue in (*chosen, *self._outcomes))
            chosen += islice((glue for glue, ids in rows if ids[wrong] != ids[right]), 1)
        return list(dict.fromkeys(chosen))

    def _joined(self, glues: list[str], right: str, wrongs: set[str]) -> list[str]:
        """A character has two sides, so two contexts can often be had in one pass."""
        for first, second in permutations(glues, 2):
            fewer = [first + second, *(glue for glue in glues if glue not in (first, second))]
            if all(any(self._shows(glue, right, wrong) for glue in fewer) for wrong in wrongs):
                return self._joined(fewer, right, wrongs)
        return glues
