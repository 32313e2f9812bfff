"""The units in which offsets can be counted."""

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
