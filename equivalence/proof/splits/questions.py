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
from equivalence.proof.splits.placing import MarkCondition, Placer
from equivalence.proof.splits.steps import language_of, plan_of


class Containment(Enum):
    """How a piece holds some bytes."""

    ANYWHERE = auto()
    WHOLE = auto()  # they are the piece
    PROPER = auto()  # the piece is longer


_KEPT = START + JOIN + FIRST_ONLY + SECOND_ONLY
_HOLDING = {
    Containment.ANYWHERE: MarkCondition({0: {START: 1, JOIN: 1}, 1: {JOIN: 1}}, {1: _KEPT + DROP}),
    Containment.WHOLE: MarkCondition({0: {START: 1}, 1: {JOIN: 1}}, {1: START + DROP}),
    Containment.PROPER: MarkCondition(
        {0: {START: 1, JOIN: 2}, 1: {JOIN: 1}, 2: {JOIN: 2}}, {1: JOIN, 2: _KEPT + DROP}
    ),
}
# Stage 2 has crossed boundaries of the first split alone, and stage 3 of the second.
_SPANNING = MarkCondition(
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
        self._placers = {
            containment: Placer(language, condition) for containment, condition in _HOLDING.items()
        }

    def holding(self, content: bytes, containment: Containment = Containment.ANYWHERE) -> Iterator[str]:
        """Texts with a piece that holds `content`, the shortest first. If there are none, no piece can hold it."""
        return self._placers[containment].texts(content)

    def can_hold(self, content: bytes, containment: Containment = Containment.ANYWHERE) -> bool:
        """Whether `holding` gives any text. This does not build one."""
        return self._placers[containment].slots(content) is not None


class Disputes:
    """The boundaries that one of two splits has and the other has not."""

    def __init__(self, language: Marked) -> None:
        self._placer = Placer(language, _SPANNING)

    def spanned_by(self, tokens: Iterable[bytes]) -> Iterator[str]:
        """For each token that can lie across such a boundary, a shortest text that puts it there.

        The token then lies within one piece of the other split. It may start or end inside a character.
        """
        for token in tokens:
            yield from islice(self._placer.texts(token), 1)


def _language(model: Model) -> Marked:
    return language_of(plan_of(model), model.unicode.regex)


def piece_language(model: Model) -> PieceLanguage:
    """The pieces that the model's split can give."""
    return PieceLanguage(_language(model))


def dropped_text(model: Model) -> str | None:
    """A shortest text of which the split drops something, or None if it keeps all of every text."""
    return next(_language(model).texts_with(DROP), None)


def disputed(a: Model, b: Model) -> Disputes:
    """The boundaries that only one of the two splits has. Raises InexpressibleError if they keep different text."""
    both = overlay(_language(a), _language(b))
    if (text := next(both.texts_with(ONE_DROPS), None)) is not None:
        raise InexpressibleError(f"the two splits keep different parts of {text!a}")
    return Disputes(both)
