"""The groups of characters that a model tells apart, and the characters that represent them in tests."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from equivalence.patterns import partition
from equivalence.unicode import tables
from equivalence.unicode.charset import CODE_POINTS, CharSet

# Characters that an implementation may mistake for a space, an apostrophe, a digit or a letter of a contraction.
LOOK_ALIKES = (
    "".join(tables.WHITE_SPACE)
    + "\x00\x1c\x1f\x7f\xad\u180e\u200b\u200c\u200d\u2060\ufeff\ufffd\u2581"
    + "`\xb4\u2019\u2018\u02bc\uff07\uff0f"
    + "\xb2\xbd\u0663\u2167\uff11\U0001d7d9"
    + "\u017f\u212a\u0130\u0131\xdf\u01c5\u02b0\xaa\u0301\u093e\u24b6\ufe0f"
)

# What `isalpha`, `islower` and `isupper` test in many languages. Each is wider than the category of that name.
_PROPERTIES = ("Alphabetic", "Lowercase", "Uppercase")

_UTF8_LENGTHS = [
    CharSet(edges) for edges in ((0, 0x80), (0x80, 0x800), (0x800, 0x10000), (0x10000, CODE_POINTS))
]


def code_points(text: str) -> NDArray[np.uint32]:
    """The text's code points as an array. Surrogates are kept."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<u4")


def members(characters: CharSet) -> str:
    """Every member of the set, in order, as one string."""
    ranges = [np.arange(first, last + 1, dtype="<u4") for first, last in characters.ranges()]
    return b"".join(part.tobytes() for part in ranges).decode("utf-32-le", "surrogatepass")


@cache
def common_classes(version: int) -> tuple[CharSet, ...]:
    """Classes that common tokenizers tell apart. A faulty one may do so too, even if its model does not."""
    categories = (tables.category(name, version) for name in ("L", "Lu", "Ll", "M", "N"))
    return (*categories, tables.WHITE_SPACE, *map(CharSet.of, (" ", "\n", "\r", "'")))


@cache
def newly_assigned() -> str:
    """A few characters that each Unicode version added. They reveal the version of an implementation's tables."""
    found = []
    for version in tables.VERSIONS[1:]:
        unassigned = tables.category("Cn", version - 1)
        for name in ("Lu", "Ll", "Lm", "Lo", "M", "N", "P", "S"):
            added = (tables.category(name, version) & unassigned).ranges()
            found += [chr(first) for first, _ in added[:1] + added[-1:]]
    return "".join(dict.fromkeys(found))


class Alphabet:
    """A partition of all characters into groups, each represented by the member that the vocabulary uses most."""

    def __init__(self, classes: Iterable[CharSet], entries: Sequence[str], version: int) -> None:
        self.groups = partition([*classes, *common_classes(version)])
        self._version = version
        self._uses = np.bincount(code_points("".join(entries)), minlength=CODE_POINTS)
        self.group_of_code_point = np.zeros(CODE_POINTS, dtype=np.int32)
        for index, group in enumerate(self.groups):
            for first, last in group.ranges():
                self.group_of_code_point[first : last + 1] = index
        self.representatives = [self.commonest(group) for group in self.groups]

    def group_of(self, character: str) -> int:
        """The index of the character's group."""
        return int(self.group_of_code_point[ord(character)])

    def commonest(self, characters: CharSet) -> str:
        """The member that occurs most often in the vocabulary, or the first member if none occurs."""
        ranges = characters.ranges()
        best = (first + int(self._uses[first : last + 1].argmax()) for first, last in ranges)
        return chr(max(best, key=self._uses.__getitem__))

    @cached_property
    def rarest(self) -> list[str]:
        """For each group, a member that the vocabulary uses least. It lengthens a piece, and is unlikely to merge."""
        rarest = []
        for group in self.groups:
            sample = code_points(members(CharSet(group.edges[:40]))[:2000])
            rarest.append(chr(sample[self._uses[sample].argmin()]))
        return rarest

    @cached_property
    def main(self) -> list[str]:
        """Up to 20 representatives, leaving out those of single letters that a pattern spells out, as in `'ll`."""
        pairs = zip(self.groups, self.representatives, strict=True)
        letters = tables.category("L", self._version)
        return self._most_important(
            [member for group, member in pairs if len(group) > 3 or member not in letters], 20
        )

    @cached_property
    def distinct(self) -> list[str]:
        """The main representatives, then up to 40 of all of them: few enough to compare each with every other."""
        return list(dict.fromkeys([*self.main, *self._most_important(self.representatives, 40)]))

    def _most_important(self, representatives: list[str], most: int) -> list[str]:
        """Keeps `most` representatives: first those of everyday characters, then those of the largest groups.

        A model that splits by script has hundreds of groups.
        """
        everyday = set(map(self.group_of, "aA1 \n\r\t.'"))
        by_weight = sorted(
            representatives,
            key=lambda member: (
                self.group_of(member) not in everyday,
                -len(self.groups[self.group_of(member)]),
            ),
        )
        return [member for member in representatives if member in by_weight[:most]]

    @cached_property
    def kind_of_code_point(self) -> NDArray[np.int64]:
        """A number for each code point, equal where the group, the category and the commonly tested properties are."""
        kinds = self.group_of_code_point.astype(np.int64) << 8
        sets = [
            *((tables.category(name, self._version), n << 3) for n, name in enumerate(tables.CATEGORIES)),
            *((tables.binary_property(name, self._version), 1 << n) for n, name in enumerate(_PROPERTIES)),
        ]
        for characters, bits in sets:
            for first, last in characters.ranges():
                kinds[first : last + 1] |= bits
        return kinds

    @cached_property
    def refined(self) -> list[str]:
        """The look-alikes, and a character for each general category and UTF-8 length in each group."""
        cells = partition(
            [*self.groups, *(tables.category(name, self._version) for name in tables.CATEGORIES)]
        )
        parts = (cell & length for cell in cells for length in _UTF8_LENGTHS)
        return list(dict.fromkeys([*LOOK_ALIKES, *(self.commonest(part) for part in parts if part.edges)]))
