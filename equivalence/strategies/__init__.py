"""Hypothesis strategies for texts that exercise a tokenizer.

    outlines    the strategies themselves: a text as a list of parts, such as "token 17, three times"
    filling     turns an outline into a text, with one model's tokens, character classes and added tokens
    drawing     draws outlines from a seed, repeatably, for the `properties` phase

Hypothesis is imported only when a strategy is built, so a check whose draws are cached never loads it.
"""

from os import PathLike
from typing import TYPE_CHECKING

from equivalence.formats import load
from equivalence.model import Model
from equivalence.strategies.filling import Filler

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

__all__ = ["texts"]


def texts(model: Model | str | PathLike[str]) -> "SearchStrategy[str]":
    """A strategy for texts made of the model's own tokens, character classes and added tokens.

    `model` is a `Model`, or anything that `equivalence.load` takes. The texts hold no surrogates, and shrink
    towards fewer parts, fewer repeats and earlier tokens.
    """
    from equivalence.strategies.outlines import outlines

    filler = Filler(load(model))
    return outlines(filler.sizes).map(filler.text)
