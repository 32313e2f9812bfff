r"""Extended grapheme clusters, by the rules of Unicode 16 and 17 (Unicode Standard Annex 29).

The `regex` package's own `\X` is not used, because its rules change with its release.
"""

from collections.abc import Callable, Iterator
from functools import cache

import regex

from equivalence.unicode import tables

# The version that every supported release of the `regex` package knows.
_KNOWN_VERSION = 16


def cluster_source(one_of: Callable[[str], str]) -> str:
    """The regex for one cluster. `one_of` writes a class, given its members as properties of the `regex` package."""

    def breaking(*kinds: str) -> str:
        return "".join(rf"\p{{GCB={kind}}}" for kind in kinds)

    kinds = ("L", "V", "T", "LV", "LVT", "RI", "Prepend", "Extend")
    lead, vowel, trail, open_syllable, closed_syllable, flag, prepend, extend = map(
        one_of, map(breaking, kinds)
    )
    consonant, linker, mark = (one_of(rf"\p{{InCB={kind}}}") for kind in ("Consonant", "Linker", "Extend"))
    picture, controls = one_of(r"\p{ExtPict}"), breaking("Control", "CR", "LF")
    cores = (
        f"{lead}*(?:{vowel}+|{open_syllable}{vowel}*|{closed_syllable}){trail}*|{lead}+|{trail}+",
        flag * 2,
        f"{picture}(?:{extend}*\u200d{picture})*",
        f"{consonant}(?:{mark}*{linker}(?:{mark}|{linker})*{consonant})+",
        one_of("^" + controls),
    )
    after = one_of(breaking("Extend", "ZWJ", "SpacingMark"))
    return rf"\r\n|{one_of(controls)}|{prepend}*(?:{'|'.join(cores)}){after}*"


def grapheme_spans(text: str, version: int) -> Iterator[tuple[int, int]]:
    """The start and end of each cluster. An earlier version counts as 16."""
    return (match.span() for match in _cluster().finditer(text.translate(stand_ins(version))))


@cache
def _cluster() -> regex.Pattern[str]:
    return regex.compile(cluster_source("[{}]".format))


@cache
def stand_ins(version: int) -> dict[int, str]:
    """For each newer character, an old one that clusters as it does at `version`.

    With these, the result does not depend on which release of `regex` is installed.
    """
    version = max(version, _KNOWN_VERSION)
    newer = tables.category("Cn", _KNOWN_VERSION) - tables.category("Cn", tables.VERSIONS[-1])
    # Three letters are linkers in the tables of later releases, but not in tokenizers.
    stand_ins = dict.fromkeys([*map(ord, newer), 0x1CF5, 0x1CF6, 0x11A3A], "a")
    for members, stand_in in (
        (tables.binary_property("Extended_Pictographic", version), "\u00a9"),
        (tables.category("Mc", version), "\u0903"),
        (tables.binary_property("Grapheme_Extend", version), "\u0300"),
    ):
        stand_ins |= dict.fromkeys(map(ord, newer & members), stand_in)
    return stand_ins
