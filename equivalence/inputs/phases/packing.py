"""Puts short texts inside long ones. Code that works in blocks would give each short text to its slow path."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from random import Random

from more_itertools import chunked

_TEXTS_IN_A_LINE = 48


def packed(texts: Iterable[str]) -> Iterator[str]:
    """Lines that hold all the texts, shuffled so that they land at varied alignments.

    Each text follows a digit or a letter, after which most patterns cut. ASCII texts get lines of their own,
    because one other character sends a whole block to the slow path too.
    """
    ordered = [text for text in dict.fromkeys(texts) if text]
    Random(0).shuffle(ordered)
    for plain in (True, False):
        parts = [("7x" if text[0].isnumeric() else "7") + text for text in ordered if text.isascii() == plain]
        yield from map("".join, chunked(parts, _TEXTS_IN_A_LINE))


def repeated(unit: str, size: int) -> str:
    """`unit` repeated and cut to `size` characters."""
    return (unit * (size // len(unit) + 1))[:size]


def at_each_offset(texts: Sequence[str], fillers: Iterable[str], offsets: Sequence[int]) -> Iterator[str]:
    """Each text after each of these lengths of each filler, and followed by 40 characters of it."""
    for filler, offset, text in product(fillers, offsets, texts):
        yield repeated(filler, offset) + text + repeated(filler, 40)
