"""Entries that span two characters and hold only a part of one of them.

In cl100k_base no whole token spans a number and a letter. But the last byte of U+0664 and the first of U+D000
make one, so `"\\u0664\\ud000"` shows whether the split cuts there.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from equivalence.inputs.derived.classes import Alphabet
from equivalence.model import Bpe
from equivalence.reference import Reference

_CONTINUATIONS = bytes(range(0x80, 0xC0))


class Fragment(NamedTuple):
    """An entry's whole characters, and the code points that can complete it before and after them."""

    id: int
    before: range
    whole: str
    after: range


def _value(continuations: bytes, high_bits: int = 0) -> int:
    """The bits that UTF-8 continuation bytes carry, appended to `high_bits`."""
    for byte in continuations:
        high_bits = high_bits << 6 | byte & 0x3F
    return high_bits


def _ending_with(tail: bytes) -> range:
    """The code points whose UTF-8 ends with these continuation bytes."""
    step = 64 ** len(tail)
    least, stop = ((0x80, 0x10000), (0x800, 0x10000), (0x10000, 0x110000))[len(tail) - 1]
    return range(least + (_value(tail) - least) % step, stop, step)


def _starting_with(head: bytes) -> range:
    """The code points whose UTF-8 starts with these bytes."""
    length = 2 + (head[0] >= 0xE0) + (head[0] >= 0xF0)
    size = 64 ** (length - len(head))
    first = _value(head[1:], head[0] & 0x7F >> length) * size
    return range(max(first, (0x80, 0x800, 0x10000)[length - 2]), min(first + size, 0x110000))


def fragments(reference: Reference) -> Iterator[Fragment]:
    """The entries of a byte-level model that span two characters and start or end inside one."""
    bpe = reference.model.algorithm
    for token, token_id in bpe.vocabulary.items() if isinstance(bpe, Bpe) and bpe.byte_level else ():
        if token.isascii():
            continue
        rest = token.lstrip(_CONTINUATIONS)
        tail, whole = token[: len(token) - len(rest)], rest.decode(errors="ignore")
        head = rest.removeprefix(whole.encode())
        unfinished = len(head.decode(errors="replace")) == 1 and b"\xc2" <= head < b"\xf5"
        valid = len(tail) < 4 and (unfinished or not head) and rest.startswith(whole.encode())
        if valid and (tail or head) and bool(tail) + len(whole) + bool(head) > 1:
            before = _ending_with(tail) if tail else range(0)
            yield Fragment(token_id, before, whole, _starting_with(head) if head else range(0))


def scalars_in(points: range) -> str:
    """These code points as a string, without the surrogates."""
    return "".join(chr(point) for point in points if not 0xD800 <= point < 0xE000)


def _one_of_each_group(points: range, alphabet: Alphabet) -> str:
    """The last of these code points in each group of the alphabet."""
    groups = alphabet.group_of_code_point[points.start : points.stop : points.step][::-1]
    lasts = np.unique(groups, return_index=True)[1].tolist()
    return "".join(scalars_in(range(points[-1 - last], points[-1 - last] + 1)) for last in lasts)


def spellings(fragment: Fragment, alphabet: Alphabet) -> Iterator[str]:
    """The fragment, completed with a character of each group that can complete it.

    Some of these texts may not encode to the fragment's id, because other merges come first.
    """
    sides = (
        _one_of_each_group(side, alphabet) if side else [""] for side in (fragment.before, fragment.after)
    )
    return (before + fragment.whole + after for before, after in product(*sides))


def _a_few_of_each_kind(points: range, alphabet: Alphabet) -> list[Sequence[str]]:
    """For each kind of character among these code points, a string of its first, middle and last member."""
    kinds = alphabet.kind_of_code_point[points.start : points.stop : points.step]
    places = (np.flatnonzero(kinds == kind) for kind in np.unique(kinds))
    chosen = ([points[found[at]] for at in (0, len(found) // 2, -1)] for found in places)
    return ["".join(map(chr, three)) for three in chosen if not 0xD800 <= three[0] < 0xE000]


def across_kinds(
    entries: Iterable[Fragment], alphabet: Alphabet, merge: Callable[[bytes], Sequence[int]]
) -> Iterator[str]:
    """A text for each boundary between a kind of character and a group that some fragment spans.

    Few whole tokens hold a rare kind, such as the circled letters, so only a fragment can show a cut beside one.
    """
    kind_of, group_of = alphabet.kind_of_code_point, alphabet.group_of
    spanned: set[Hashable] = set()
    for fragment in entries:
        before, after = (
            _a_few_of_each_kind(side, alphabet) if side else [[""]]
            for side in (fragment.before, fragment.after)
        )
        for lefts, rights in product(before, after):
            texts = [left + fragment.whole + right for left, right in product(lefts, rights)]
            example = texts[0]
            starts = {("start", kind_of[ord(example[0])], group_of(example[1]))} if fragment.before else set()
            ends = {("end", kind_of[ord(example[-1])], group_of(example[-2]))} if fragment.after else set()
            if starts | ends <= spanned:
                continue
            if text := next((text for text in texts if fragment.id in merge(text.encode())), None):
                spanned |= starts | ends
                yield text
