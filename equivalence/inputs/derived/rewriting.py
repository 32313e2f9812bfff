"""Texts at the boundaries of the normalizers that map, remove, strip or replace characters."""

from collections.abc import Iterable, Iterator
from itertools import islice, product

from equivalence import patterns
from equivalence.inputs.derived.classes import LOOK_ALIKES, members
from equivalence.inputs.derived.normal_forms import neighbours
from equivalence.model import Dialect, normalizers
from equivalence.reference.normalize import CHINESE
from equivalence.unicode import tables
from equivalence.unicode.charset import SCALARS, CharSet

# What may stand beside a character whose lower case some libraries decide by its context: letters of each case,
# characters that such rules skip, and marks that Turkish and Lithuanian rules look for.
_CASE_CONTEXTS = ("", "A", "a", "\u0391", " ", "1", "A.", "'A", "\u0301", "\xad", "\u0307", "\u0323\u0307")
_CASED_BY_CONTEXT = "\u03a3\u03c3\u03c2I\u0130\u0131iJ\u012e\xcc\xcd\u0128\u1e9e\xdf"
_MOST_SEQUENCES = 4000
_SMALL_SET = 200


def edges_of(sets: Iterable[CharSet]) -> list[str]:
    """The characters on either side of each end of each range of these sets."""
    return neighbours(chr(point) for characters in sets for span in characters.ranges() for point in span)


def in_each_place(characters: Iterable[str], letter: str) -> Iterator[str]:
    """Each character alone, doubled, inside and at each end of a word, and between spaces."""
    for c in characters:
        yield from (c, c + c, letter + c + letter, c + letter, letter + c, f"{letter} {c} {letter}")


def cased_characters() -> Iterator[str]:
    """Each character that lowercasing or case folding changes, and its neighbours."""
    newest = tables.VERSIONS[-1]
    for character in neighbours([*tables.lowercase(newest), *tables.full_folds(newest)]):
        yield from (character, f"A{character}", f"{character}a")


def cased_by_context() -> Iterator[str]:
    """The sigmas, the dotted and dotless i and their like, between any two of the contexts that may matter."""
    return map("".join, product(_CASE_CONTEXTS, _CASED_BY_CONTEXT, _CASE_CONTEXTS))


def stripped_ends(letter: str) -> Iterator[str]:
    """Each space, and each character that is mistaken for one, at the ends of a text and among plain spaces."""
    for c in neighbours(LOOK_ALIKES):
        yield from in_each_place(c, letter)
        yield from (
            f"{c} {letter} {c}",
            f" {c}{letter}{c} ",
            f" {c} ",
            f"{letter}{c}{c}{letter}",
            c * 2 + letter,
        )
    for sides in product(("", " ", "  ", "   ", "\n", " \t "), repeat=3):
        yield letter.join(sides)


def table_edges(step: normalizers.Normalizer) -> list[str]:
    """The characters at the edges of the ranges that a step removes, pads or turns into spaces."""
    names = ["Cc", "Cf", "Co", "Cs", "Z"] if isinstance(step, normalizers.Bert | normalizers.Nmt) else []
    names += ("Mn", "Mc", "Me") if isinstance(step, normalizers.Bert | normalizers.StripAccents) else ()
    versions = (tables.VERSIONS[0], tables.VERSIONS[-1])
    sets = [tables.category(name, version) for name in names for version in versions]
    if isinstance(step, normalizers.Bert):
        chinese = CharSet.of(CHINESE.findall(members(CharSet((0x3000, 0x34000)) & SCALARS)))
        sets += (chinese, *(tables.script("Han", version) for version in tables.VERSIONS))
    return list(dict.fromkeys([*neighbours([*map(chr, range(0xA1)), *LOOK_ALIKES]), *edges_of(sets)]))


def replaced_text(step: normalizers.Replace, version: int, letter: str) -> Iterator[str]:
    """Short sequences of what the pattern tests for and of its replacement, so that matches touch and overlap."""
    source = step.pattern.source
    sets = patterns.charsets(patterns.parse(step.pattern, version))
    units = [members(group)[:1] for group in patterns.partition(sets)]
    if step.pattern.dialect is Dialect.LITERAL:
        units = [source, source[:-1], source[1:], source[:1], source[-1:], source.swapcase()]
    units = [unit for unit in dict.fromkeys([letter, *units, step.content, "\n"]) if unit]
    sequences = (sequence for size in range(1, 7) for sequence in product(units, repeat=size))
    yield from map("".join, islice(sequences, _MOST_SEQUENCES))
    small = (character for characters in sets if len(characters) <= _SMALL_SET for character in characters)
    yield from in_each_place(dict.fromkeys([*neighbours(small), *edges_of(sets), *LOOK_ALIKES]), letter)
    yield from (letter + unit * size + letter for unit in units for size in (7, 8, 9, 16, 17, 33, 65, 257))
