"""What the proofs about ids need to know of a split: where a token can lie, and whether text is lost.

Each function raises InexpressibleError where a split has no marked language.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import islice

from equivalence.errors import InexpressibleError
from equivalence.model import Model
from equivalence.proof.splits.marked import (
    DROP,
    FIRST_ONLY,
    JOIN,
    ONE_DROPS,
    SECOND_ONLY,
    START,
    Marked,
    overlay,
)
from equivalence.proof.splits.placing import Placer, Question
from equivalence.proof.splits.steps import language_of, plan_of


class Containment(Enum):
    """How a piece holds some bytes."""

    ANYWHERE = auto()
    WHOLE = auto()  # they are the piece
    PROPER = auto()  # the piece is longer


_KEPT = START + JOIN + FIRST_ONLY + SECOND_ONLY
_HOLDING = {
    Containment.ANYWHERE: Question({0: {START: 1, JOIN: 1}, 1: {JOIN: 1}}, {1: _KEPT + DROP}),
    Containment.WHOLE: Question({0: {START: 1}, 1: {JOIN: 1}}, {1: START + DROP}),
    Containment.PROPER: Question(
        {0: {START: 1, JOIN: 2}, 1: {JOIN: 1}, 2: {JOIN: 2}}, {1: JOIN, 2: _KEPT + DROP}
    ),
}
# Stage 2 has crossed boundaries of the first split alone, and stage 3 of the second.
_SPANNING = Question(
    {
        0: dict.fromkeys(_KEPT, 1),
        1: {JOIN: 1, FIRST_ONLY: 2, SECOND_ONLY: 3},
        2: {JOIN: 2, FIRST_ONLY: 2},
        3: {JOIN: 3, SECOND_ONLY: 3},
    },
    {2: _KEPT + DROP, 3: _KEPT + DROP},
)


class PieceLanguage:
    """The pieces that a split can give."""

    def __init__(self, language: Marked) -> None:
        self._placers = {extent: Placer(language, question) for extent, question in _HOLDING.items()}

    def holding(self, content: bytes, extent: Containment = Containment.ANYWHERE) -> Iterator[str]:
        """Texts with a piece that holds `content`, the shortest first. If there is none, no piece can."""
        return self._placers[extent].texts(content)


class Disputes:
    """The boundaries that one of two splits has and the other has not."""

    def __init__(self, language: Marked) -> None:
        self._placer = Placer(language, _SPANNING)

    def spanned_by(self, tokens: Iterable[bytes]) -> Iterator[str]:
        """For each token that can lie within a piece of one split and across a boundary of the other, a
        shortest text that puts it there. A token may start or end inside a character."""
        for token in tokens:
            yield from islice(self._placer.texts(token), 1)


def _language(model: Model) -> Marked:
    return language_of(plan_of(model), model.unicode.regex)


def piece_language(model: Model) -> PieceLanguage:
    return PieceLanguage(_language(model))


def dropped_text(model: Model) -> str | None:
    """A shortest text of which the split drops something, or None if it keeps all of every text."""
    return next(_language(model).texts_with(DROP), None)


def disputed(a: Model, b: Model) -> Disputes:
    """The two splits must keep the same text."""
    both = overlay(_language(a), _language(b))
    if (text := next(both.texts_with(ONE_DROPS), None)) is not None:
        raise InexpressibleError(f"the two splits keep different parts of {text!a}")
    return Disputes(both)
