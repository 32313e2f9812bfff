"""NFC, NFD, NFKC and NFKD at any version of Unicode (Unicode Standard Annex 15).

Decompose every character, sort each run of marks by combining class, and for the C forms compose again.
An assigned character's decomposition and class never change, so an older version is the newest data less
the characters that it had not yet assigned.

Text is normalized a cluster at a time: one character, and those after it that could reorder or compose
with it. Most clusters cannot change, and a search skips them.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby

from equivalence.model.normalizers import NormalForm
from equivalence.unicode import tables
from equivalence.unicode.charset import CharSet
from equivalence.unicode.edits import Edit, with_edits
from equivalence.unicode.search import bracketed, member_source

# A Hangul syllable is a leading consonant, a vowel and perhaps a trailing consonant, numbered in that order.
SYLLABLES = range(0xAC00, 0xD7A4)
LEADS = range(0x1100, 0x1113)
VOWELS = range(0x1161, 0x1176)
TRAILS = range(0x11A8, 0x11C3)
ENDINGS = len(TRAILS) + 1


def normalize(form: NormalForm, text: str, version: int) -> str:
    """The text in a normal form: NFC of `"e\\u0301"` is `"é"`."""
    return with_edits(text, changes(form, text, version))


def changes(form: NormalForm, text: str, version: int) -> Iterator[Edit]:
    """The start, end and normal form of each cluster that is not normal, in order."""
    if text.isascii():
        return
    rules = rules_of(NormalForm(form), version)
    for match in rules.may_change.finditer(text):
        start, end = match.span()
        if start and text[start] in rules.attaching:
            start -= 1
        cluster = text[start:end]
        normal = rules.normalize(cluster)
        if normal != cluster:
            yield start, end, normal


class Rules:
    """The tables of one normal form at one Unicode version."""

    def __init__(self, form: NormalForm, version: int) -> None:
        unassigned = tables.category("Cn", version)
        data = {
            name: {character: value for character, value in table.items() if character not in unassigned}
            for name, table in tables.stored("normalization").items()
        }
        self.composes = form in (NormalForm.NFC, NormalForm.NFKC)
        self.classes = {character: int(value) for character, value in data["classes"].items()}
        compatible = form in (NormalForm.NFKC, NormalForm.NFKD)
        self.parts = data["canonical"] | (data["compatibility"] if compatible else {})
        excluded = tables.binary_property("Full_Composition_Exclusion", version)
        self.pairs = {pair: whole for whole, pair in data["canonical"].items() if whole not in excluded}
        self.normalize = lru_cache(maxsize=1 << 15)(self._normalize)

        self.attaching = set(self.classes)
        if self.composes:
            self.attaching |= {pair[1] for pair in self.pairs} | set(map(chr, (*VOWELS, *TRAILS)))
        self.attaching |= {whole for whole in self.parts if self.decompose(whole)[0] in self.attaching}
        self.changing = CharSet.of(whole for whole in self.parts if self._normalize(whole) != whole)
        if not self.composes:
            self.changing |= CharSet((SYLLABLES.start, SYLLABLES.stop))
        attaching = CharSet.of(self.attaching)
        self.may_change = re.compile(f"{member_source(self.changing | attaching)}{bracketed(attaching)}*+")

    def _normalize(self, cluster: str) -> str:
        ordered = self._reorder("".join(map(self.decompose, cluster)))
        return self._compose(ordered) if self.composes else "".join(ordered)

    def decompose(self, character: str) -> str:
        """The character's full decomposition, before any reordering."""
        if ord(character) in SYLLABLES:
            opening, ending = divmod(ord(character) - SYLLABLES.start, ENDINGS)
            lead, vowel = divmod(opening, len(VOWELS))
            return chr(LEADS[lead]) + chr(VOWELS[vowel]) + (chr(TRAILS[ending - 1]) if ending else "")
        if character in self.parts:
            return "".join(map(self.decompose, self.parts[character]))
        return character

    def composite(self, first: str, second: str) -> str | None:
        """The character that these two compose into, if there is one."""
        return self.pairs.get(first + second) or _syllable(first, second)

    def _reorder(self, text: str) -> list[str]:
        ordered: list[str] = []
        for _, run in groupby(text, self.classes.__contains__):
            ordered += sorted(run, key=lambda character: self.classes.get(character, 0))
        return ordered

    def _compose(self, characters: list[str]) -> str:
        """Composes each character with the last one of class 0, unless a mark of its class or higher lies between."""
        result: list[str] = []
        starter, between = None, -1
        for character in characters:
            own_class = self.classes.get(character, 0)
            if starter is not None and between < own_class:
                whole = self.composite(result[starter], character)
                if whole:
                    result[starter] = whole
                    continue
            if own_class:
                between = own_class
            else:
                starter, between = len(result), -1
            result.append(character)
        return "".join(result)


def _syllable(first: str, second: str) -> str | None:
    left, right = ord(first), ord(second)
    if left in LEADS and right in VOWELS:
        return chr(SYLLABLES[(LEADS.index(left) * len(VOWELS) + VOWELS.index(right)) * ENDINGS])
    if left in SYLLABLES[::ENDINGS] and right in TRAILS:
        return chr(left + TRAILS.index(right) + 1)
    return None


rules_of = cache(Rules)
