"""Character properties at each major version of Unicode, from the files that tools/unicode_tables.py writes.

>>> "\\u088f" in category("L", 16), "\\u088f" in category("L", 17)
(False, True)
"""

import gzip
import json
from collections.abc import Mapping
from functools import cache
from itertools import accumulate
from pathlib import Path

from equivalence.unicode.charset import CharSet

DATA = Path(__file__).parent / "data"
VERSIONS = tuple(range(8, 19))

_KINDS = {"L": "ultmo", "M": "nce", "N": "dlo", "P": "cdseifo", "S": "mcko", "Z": "slp", "C": "cfson"}
CATEGORIES = tuple(major + minor for major, minors in _KINDS.items() for minor in minors)
_MEMBERS = {
    **{name: (name,) for name in CATEGORIES},
    **{major: tuple(major + minor for minor in minors) for major, minors in _KINDS.items()},
    "LC": ("Lu", "Ll", "Lt"),
}

# The same 25 characters in every version. `str.isspace` has four more: U+001C to U+001F.
WHITE_SPACE = CharSet.of("\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000") | CharSet(
    (0x2000, 0x200B)
)


@cache
def stored(name: int | str) -> Mapping[str, Mapping[str, str]]:
    """The tables of one data file: a version, `aliases` or `normalization`."""
    tables: dict[str, dict[str, str]] = json.loads(gzip.decompress((DATA / f"{name}.json.gz").read_bytes()))
    return tables


@cache
def _charset(table: str, name: str, version: int) -> CharSet:
    return CharSet(tuple(accumulate(map(int, stored(version)[table][name].split()))))


@cache
def category(name: str, version: int) -> CharSet:
    """A general category by its short name: `Lu`, `L`, `LC`. KeyError if there is none."""
    members = (_charset("categories", member, version) for member in _MEMBERS[name])
    return CharSet.of_ranges(span for member in members for span in member.ranges())


def script(name: str, version: int) -> CharSet:
    """A script by its long name: `Han`, `Old_Italic`. KeyError if that version has none."""
    return _charset("scripts", name, version)


def script_extensions(name: str, version: int) -> CharSet:
    """The characters used with a script, such as U+3002 with `Han`."""
    return _charset("script_extensions", name, version)


def scripts(version: int) -> Mapping[str, CharSet]:
    """Every script but `Unknown`."""
    return {name: script(name, version) for name in stored(version)["scripts"] if name != "Unknown"}


def binary_property(name: str, version: int) -> CharSet:
    """A property by its long name: `Alphabetic`, `Emoji`. KeyError if that version has none."""
    return _charset("properties", name, version)


def binary_properties(version: int) -> tuple[str, ...]:
    """The long names of the binary properties at that version."""
    return tuple(stored(version)["properties"])


def aliases(table: str) -> Mapping[str, str]:
    """Maps short names to long ones. `table` is `categories` (`Lu`), `scripts` (`Hani`) or `properties`."""
    return stored("aliases")[table]


@cache
def word(version: int, letters_version: int | None = None) -> CharSet:
    """`\\w` as Unicode Technical Standard 18 and tiktoken define it. Its letters may be of another version."""
    letters = binary_property("Alphabetic", letters_version or version) | binary_property(
        "Join_Control", version
    )
    return letters | category("M", version) | category("Nd", version) | category("Pc", version)


@cache
def simple_folds(version: int) -> Mapping[str, str]:
    """Case folding of one character to one. A character that is absent folds to itself."""
    return {**stored(version)["common_folds"], **stored(version)["simple_folds"]}


@cache
def full_folds(version: int) -> Mapping[str, str]:
    """Case folding of one character to one or more, as of U+00DF to `ss`."""
    return {**stored(version)["common_folds"], **stored(version)["full_folds"]}


def lowercase(version: int) -> Mapping[str, str]:
    """The full lowercase mapping, without the rules that depend on context or language."""
    return stored(version)["lowercase"]
