"""Puts a sample of the texts that the fast path answers to the plain reference, so that no pass rests on it alone."""

from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import TYPE_CHECKING

from equivalence.core.case import Encode
from equivalence.errors import EquivalenceError
from equivalence.model import Model
from equivalence.reference import Reference, plain_stages

if TYPE_CHECKING:
    from equivalence.fast import FastEncoder

_TEXTS_OF_A_REQUEST = 3
# The plain merge rule takes quadratic time, so a longer text is represented by an excerpt of about this many bytes.
_EXCERPT_BYTES = 48


def fast_path_error(text: str) -> EquivalenceError:
    """The error for a text on which our own two implementations differ."""
    return EquivalenceError(
        f"The fast path and the reference disagree on {text[:200]!a}. That is a bug in equivalence: please report it."
    )


def spot_check(encoder: "FastEncoder", model: Model, op: Encode, texts: Sequence[str]) -> None:
    """Raises an error if the fast path and the plain reference differ on a few of these texts.

    The same texts give the same sample.
    """
    random, sample = Random(len(texts) + sum(map(len, texts[:10]))), []
    for text in random.sample(texts, min(len(texts), _TEXTS_OF_A_REQUEST)):
        start = random.randint(0, max(len(text) - _EXCERPT_BYTES, 0))
        excerpt = text[start : start + _EXCERPT_BYTES]
        width = len(excerpt.encode(errors="replace")) / max(len(excerpt), 1)
        sample.append(excerpt[: int(_EXCERPT_BYTES / max(width, 1))])
    for text, ids in zip(sample, encoder.encode_batch(sample, op.special, op.wrap), strict=True):
        if ids.tolist() != _plain_ids(model, op, text):
            raise fast_path_error(text)


@lru_cache(maxsize=256)
def _plain_ids(model: Model, op: Encode, text: str) -> list[int]:
    """Remembered, since every long run of one character has the same excerpt."""
    return _plain_reference(model).encode(text, op.special, op.wrap)


@lru_cache(maxsize=8)
def _plain_reference(model: Model) -> Reference:
    return Reference(model, plain_stages(model))
