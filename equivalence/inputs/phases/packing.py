"""Joins short texts into long lines. A lexer that works in blocks would give each short text to its slow path."""

from collections.abc import Iterable, Iterator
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
