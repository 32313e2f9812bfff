"""Joins short texts into long ones, for a subject that declares `costly_texts`.

llama.cpp compiles its regexes again for every text, so it encodes 48 short texts joined about as quickly as one of
them. Each is joined at safe cuts, where it has the same pieces and ids as alone. What the joined texts cannot show
is a fault at the very start or end of a text, so a share of the texts is still sent alone.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from more_itertools import chunked

from equivalence.core.answer import Failure
from equivalence.core.case import Encode, has_surrogates
from equivalence.inputs.derived.cuts import Cuts
from equivalence.model import Model
from equivalence.run.tally import Tally

# Fewer texts than this are all sent alone.
_FEWEST_TEXTS = 1000
_LONGEST_TEXT = 100
_TEXTS_JOINED = 48
# One text in this many is sent alone.
_ALONE_EVERY = 16
# In one phase, the texts of this many differing joined texts are asked again one by one.
_TAKEN_APART = 100
# What is put beside a text: the first of these that makes a safe cut with its character on that side.
_NEIGHBOURS = "7x\n "


class Joined(NamedTuple):
    """A long text, and the short ones in it."""

    text: str
    members: Sequence[str]


class Joiner:
    """Joins the short texts of one phase, and compares them."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._left_to_take_apart = _TAKEN_APART
        self._neighbour = lru_cache(maxsize=None)(self._safe_neighbour)

    def compare_joined(self, tally: Tally, op: Encode, texts: Sequence[str]) -> Sequence[str]:
        """Compares the texts that are worth joining. Returns those that must still be compared alone."""
        sides = filter(None, (tally.subject, tally.oracle.subject))
        if (
            len(texts) < _FEWEST_TEXTS
            or op.wrap
            or not any("costly_texts" in side.features for side in sides)
        ):
            return texts
        joined, alone = self.join(texts)
        comparison = tally.compare(op, [each.text for each in joined])
        # A joined text that differs stays a difference too: it may be more wrong than its members are alone.
        answers = {place: actual for place, _, actual in comparison.mismatches}
        for place in comparison.compared:
            members = joined[place].members
            if place in answers and self._left_to_take_apart:
                self._left_to_take_apart -= 1
                alone += members
            else:
                count = 1 if isinstance(answers.get(place), Failure) else len(members)
                tally.cases += count
                tally.coverage["texts sent joined"] += count
        return alone

    def join(self, texts: Sequence[str]) -> tuple[list[Joined], list[str]]:
        """The joined texts, and the texts that are in none of them."""
        padded, alone = [], []
        for number, text in enumerate(texts):
            if number % _ALONE_EVERY and 0 < len(text) <= _LONGEST_TEXT and not has_surrogates(text):
                before, after = self._neighbour(text[0], False), self._neighbour(text[-1], True)
                if before and after:
                    padded.append((before + text + after, text))
                    continue
            alone.append(text)
        groups = (zip(*group, strict=True) for group in chunked(padded, _TEXTS_JOINED))
        return [Joined("".join(parts), members) for parts, members in groups], alone

    def _safe_neighbour(self, character: str, after: bool) -> str:
        """A character that can stand after or before this one with a safe cut between them. Empty if none can."""
        pairs = ((other, character + other if after else other + character) for other in _NEIGHBOURS)
        return next((other for other, pair in pairs if self._cuts.first(pair, 1)), "")

    @cached_property
    def _cuts(self) -> Cuts:
        return Cuts(self._model)
