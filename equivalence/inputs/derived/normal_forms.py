"""Texts at the boundaries of the algorithm for NFC, NFD, NFKC and NFKD.

They come from the newest Unicode tables, so they also show which version an implementation has. Each text holds one
case, because a quick check may pass over a text that has nothing else to change.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product

from equivalence.model.normalizers import NormalForm
from equivalence.unicode import tables
from equivalence.unicode.charset import CODE_POINTS, SCALARS
from equivalence.unicode.normal_forms import ENDINGS, LEADS, SYLLABLES, TRAILS, VOWELS, Rules, rules_of

# A letter that composes with few marks, and marks of the lowest and the highest combining class.
_BASE, _LOWEST, _HIGHEST = "q", "\u0334", "\u0345"
# Characters of class 0 that block composition. The first is a mark, and the second is invisible.
_STARTERS = "\u034f\u200d"
# The compatibility and half-width forms of Hangul letters, which NFKC turns into letters that compose.
_OTHER_JAMO = "\u3131\u3133\u314e\u314f\u3163\u3164\uffa1\uffa3\uffc2\uffdc"


def neighbours(characters: Iterable[str]) -> list[str]:
    """The characters, and the scalar values just before and after each, without repeats."""
    points = (ord(character) + step for character in characters for step in (0, -1, 1))
    nearby = dict.fromkeys(chr(point) for point in points if 0 <= point < CODE_POINTS)
    return [character for character in nearby if character in SCALARS]


def _newest(form: NormalForm = NormalForm.NFC) -> Rules:
    return rules_of(form, tables.VERSIONS[-1])


def _pairs() -> list[tuple[str, str]]:
    return [(pair[0], pair[1]) for pair in _newest().pairs]


def _edges(points: range) -> list[str]:
    return neighbours(chr(points[at]) for at in (0, -1))


def _marks_by_class() -> dict[int, list[str]]:
    """The marks of each combining class, in the order of the classes. Marks that decompose are left out."""
    rules, marks = _newest(), defaultdict(list)
    for mark, combining_class in sorted(rules.classes.items()):
        if mark not in rules.parts:
            marks[combining_class].append(mark)
    return dict(sorted(marks.items()))


def newly_reordered() -> Iterator[str]:
    """For each version of Unicode, a mark that it added, out of order. Older tables leave the mark where it is."""
    marks = sorted(
        mark for combining_class, found in _marks_by_class().items() if combining_class > 1 for mark in found
    )
    for version in tables.VERSIONS[1:]:
        added = tables.category("Cn", version - 1) - tables.category("Cn", version)
        yield from [_BASE + mark + _LOWEST for mark in marks if mark in added][:1]


def hangul_edges() -> Iterator[str]:
    """Letters and syllables on either side of each end of each range in Hangul's arithmetic, in every order."""
    leads, vowels, trails = map(_edges, (LEADS, VOWELS, TRAILS))
    syllables = [*_edges(SYLLABLES), *_edges(SYLLABLES[::ENDINGS]), *neighbours([chr(SYLLABLES[ENDINGS])])]
    syllables += (chr(SYLLABLES.start - ENDINGS), chr(SYLLABLES.stop))
    yield from map("".join, product(leads, vowels, ["", *trails]))
    yield from map("".join, product([*syllables, *leads, *vowels, *trails], ["", *leads, *vowels, *trails]))
    yield from map(
        "".join, product([*_OTHER_JAMO, leads[0], syllables[0]], [*_OTHER_JAMO, vowels[0], trails[0]])
    )
    for between in (_LOWEST, _HIGHEST, *_STARTERS, " "):
        yield from (leads[0] + between + vowels[0], syllables[0] + between + trails[0])
        yield leads[0] + vowels[0] + between + trails[0]
    yield from (syllables[0] + trails[0] * 2, leads[0] * 2 + vowels[0] * 2 + trails[0] * 2)


def hangul_syllables() -> Iterator[str]:
    """Every syllable as its letters, and each one without an ending followed by the edges of the endings."""
    rules = _newest()
    yield from (rules.decompose(chr(point)) for point in SYLLABLES)
    yield from (chr(point) + trail for point in SYLLABLES[::ENDINGS] for trail in _edges(TRAILS))


def decompositions(form: NormalForm) -> Iterator[str]:
    """Each character that decomposes, alone and as its parts. This includes those excluded from composition."""
    rules = _newest(form)
    for whole, parts in rules.parts.items():
        yield from (whole, parts, rules.decompose(whole), whole + _LOWEST, _BASE + _HIGHEST + whole)


def composition_pairs() -> Iterator[str]:
    """Each pair that composes, and the pairs made by moving either character to the next code point or plane."""
    for first, second in _pairs():
        yield from (other + second for other in (*neighbours(first), chr(ord(first) ^ 0x10000)))
        yield from (first + other for other in (*neighbours(second), chr(ord(second) ^ 0x10000)))


def blocked_pairs() -> Iterator[str]:
    """Each pair that composes, with a character between. One of class 0, or of the second's class, blocks it."""
    rules, marks = _newest(), _marks_by_class()
    for first, second in _pairs():
        own = rules.classes.get(second, 0)
        lower = [found for combining_class, found in marks.items() if combining_class < own][-1:]
        same = [[mark for mark in marks[own] if not rules.composite(first, mark)]] if own else []
        for between in (*(found[0] for found in (*lower, *same) if found), _LOWEST, _HIGHEST, _STARTERS[0]):
            yield first + between + second
        yield from (second + first, first + second * 2)


def recompositions() -> Iterator[str]:
    """Each character that decomposes, then each mark that composes with it or with its base letter."""
    canonical, compatible, seconds = _newest(), _newest(NormalForm.NFKC), defaultdict(list)
    for first, second in _pairs():
        seconds[first].append(second)
    for whole in compatible.parts:
        starters = [part for part in compatible.decompose(whole) if part not in canonical.classes]
        marks = seconds[starters[-1]] if starters else []
        # One mark is enough to show that a compatibility form is composed after it is replaced.
        yield from (
            whole + mark for mark in (marks if whole in canonical.parts else marks[:1]) + seconds[whole]
        )


def all_pairs() -> Iterator[str]:
    """Every character that starts a pair, with every one that ends a pair. Most of these must not compose."""
    firsts, seconds = (dict.fromkeys(side) for side in zip(*_pairs(), strict=True))
    return map("".join, product(firsts, seconds))


def reordered_marks() -> Iterator[str]:
    """Each mark before and after one of its own class and of the next classes. Any wrong class changes an order."""
    classes, marks = _newest().classes, _marks_by_class()
    order = list(marks)
    for mark, own in classes.items():
        place = order.index(own)
        for nearby in order[max(place - 1, 0) : place + 2]:
            other = next((other for other in marks[nearby] if other != mark), mark)
            yield from (_BASE + mark + other, _BASE + other + mark)
    for character in neighbours([*tables.category("M", tables.VERSIONS[-1]), *classes]):
        yield from (_BASE + _HIGHEST + character + _LOWEST, character + _LOWEST)


def runs_of_marks() -> Iterator[str]:
    """Long runs of marks. They show an unstable sort, a buffer of fixed size, and a joiner added after 30 marks."""
    marks = _marks_by_class()
    descending = "".join(found[0] for found in reversed(marks.values()))
    mixed = "".join(above + below for above, below in zip(marks[230], marks[220], strict=False))
    for size in (*range(2, 70), 127, 128, 129, 255, 256, 257, 1025):
        yield from (_BASE + (run * size)[:size] for run in (descending, mixed))
        yield from ("a" + _LOWEST * size + "\u0301", "a" + "\u0301" * size + "\u0323")
