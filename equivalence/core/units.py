"""The units in which offsets can be counted, and converting them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

_WIDTHS = {
    "code_points": lambda _: 1,
    "utf8": lambda character: len(character.encode(errors="surrogatepass")),
    "utf16": lambda character: 1 + (character > "\uffff"),
}
UNITS = tuple(_WIDTHS)


def character_edges(text: str, unit: str) -> list[int]:
    """Where each character starts, and then where the text ends, counted in one of `UNITS`."""
    return list(accumulate(map(_WIDTHS[unit], text), initial=0))


def in_code_points(spans: Iterable[Sequence[int]], text: str, unit: str) -> list[tuple[int, int]]:
    """Each span as the characters that it touches. In UTF-8, bytes 1 to 2 of "\\u00e9" are code points 0 to 1.

    An offset outside the text stays as far outside it, so that it is still wrong.
    """
    if unit == "code_points":
        return [(start, end) for start, end in spans]
    edges = character_edges(text, unit)

    def converted(offset: int, *, round_up: bool) -> int:
        inside = min(max(offset, 0), edges[-1])
        return offset - inside + (bisect_left(edges, inside) if round_up else bisect_right(edges, inside) - 1)

    return [(converted(start, round_up=False), converted(end, round_up=start < end)) for start, end in spans]
