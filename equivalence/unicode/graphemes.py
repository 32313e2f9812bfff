"""Extended grapheme clusters, at Unicode 16 or later."""

from collections.abc import Iterator
from functools import cache

import regex

from equivalence.unicode import tables

# The version that every supported release of the `regex` package knows.
_KNOWN_VERSION = 16
_CLUSTER = regex.compile(r"\X")


def grapheme_spans(text: str, version: int) -> Iterator[tuple[int, int]]:
    """The start and end of each cluster."""
    return (match.span() for match in _CLUSTER.finditer(text.translate(_stand_ins(version))))


@cache
def _stand_ins(version: int) -> dict[int, str]:
    """For each newer character, an old one that clusters as it does at `version`.

    With these, the result does not depend on which release of `regex` is installed.
    """
    newer = tables.category("Cn", _KNOWN_VERSION) - tables.category("Cn", tables.VERSIONS[-1])
    stand_ins = dict.fromkeys(map(ord, newer), "a")
    for members, stand_in in (
        (tables.binary_property("Extended_Pictographic", version), "\u00a9"),
        (tables.category("Mc", version), "\u0903"),
        (tables.binary_property("Grapheme_Extend", version), "\u0300"),
    ):
        stand_ins |= dict.fromkeys(map(ord, newer & members), stand_in)
    return stand_ins
