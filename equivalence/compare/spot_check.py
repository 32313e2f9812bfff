"""Puts a sample of the texts that the fast path answers to the plain reference, so that no pass rests on it alone."""

from collections.abc import Sequence
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING

from equivalence.core.case import Encode
from equivalence.errors import EquivalenceError
from equivalence.model import Model
from equivalence.reference import Reference, plain_stages

if TYPE_CHECKING:
    from equivalence.fast import FastEncoder

_TEXTS_OF_A_REQUEST = 4
# The plain merge rule takes quadratic time, so a longer text is represented by an excerpt of this many characters.
_LONGEST = 100


def fast_path_error(text: str) -> EquivalenceError:
    """The error for a text on which our own two implementations differ."""
    return EquivalenceError(
        f"The fast path and the reference disagree on {text[:200]!a}. That is a bug in equivalence: please report it."
    )


class SpotCheck:
    """Holds the fast path of one model to the plain reference."""

    def __init__(self, model: Model) -> None:
        self._model = model

    @cached_property
    def _plain(self) -> Reference:
        return Reference(self._model, plain_stages(self._model))

    def run(self, encoder: "FastEncoder", op: Encode, texts: Sequence[str]) -> None:
        """Raises an error if the two differ on a few of these texts. The same texts give the same sample."""
        random, sample = Random(len(texts) + sum(map(len, texts[:10]))), []
        for text in random.sample(texts, min(len(texts), _TEXTS_OF_A_REQUEST)):
            start = random.randint(0, max(len(text) - _LONGEST, 0))
            sample.append(text[start : start + _LONGEST])
        for text, ids in zip(sample, encoder.encode_batch(sample, op.special, op.wrap), strict=True):
            if ids.tolist() != self._plain.encode(text, op.special, op.wrap):
                raise fast_path_error(text)
