"""Puts text in a Unicode normal form, from the tables of `unicode/normal_forms.py`.

Nearly all text is normal already, so it is scanned and copied. Only a cluster that may change is decomposed,
sorted and composed.
"""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper, kernel
from equivalence.fast.memory import NOT_ASCII, character_at, put_character, reserved, word_at
from equivalence.fast.pairs import ABSENT, Pairs, pairs_in, pairs_of, value_of
from equivalence.fast.pieces import Stream
from equivalence.fast.pipeline import FULL, Stage, room_in, span_of, stage
from equivalence.fast.rewriting import Translation, append, put_rewritten, translation_of
from equivalence.fast.store import stored
from equivalence.model.normalizers import NormalForm
from equivalence.unicode.charset import CODE_POINTS
from equivalence.unicode.normal_forms import ENDINGS, LEADS, SYLLABLES, TRAILS, VOWELS, Rules, rules_of

# A character's properties: its combining class, whether it belongs to the cluster before it, and whether its cluster
# may change even if the marks are in order.
_CLASS, _ATTACHING, _DOUBTFUL = 0xFF, 0x100, 0x200


class _Form(NamedTuple):
    properties: Array
    decompositions: Translation
    # The character that two compose to. It is empty for a form that does not compose.
    compositions: Pairs


def normalizing_stage(form: NormalForm, version: int) -> Stage:
    """The stage that puts each piece in a normal form."""

    def scratch(capacity: int) -> tuple[Array, Array]:
        return reserved(capacity, np.int32), reserved(capacity, np.int32)

    return stage(_normalize, _tables(form, version), rewrites=True, scratch=scratch)


@lru_cache(maxsize=8)
def _tables(form: NormalForm, version: int) -> _Form:
    def build() -> list[Array]:
        rules = rules_of(form, version)
        compositions = _compositions(rules) if rules.composes else {}
        seconds = {pair[1] for pair in compositions}
        properties = np.zeros(CODE_POINTS, np.uint16)
        properties[[*map(ord, rules.classes)]] = [*rules.classes.values()]
        properties[[*map(ord, rules.attaching)]] |= _ATTACHING
        # A mark that cannot compose, but decomposes, is among those that change.
        properties[[*map(ord, {*rules.changing, *seconds, *(rules.attaching - set(rules.classes))})]] |= (
            _DOUBTFUL
        )
        wholes = {*rules.parts, *rules.changing, *compositions.values()}
        rows = np.array([[*map(ord, pair + whole)] for pair, whole in compositions.items()], np.int64)
        pairs = pairs_of(*rows.reshape(-1, 3).T)
        return [properties, *translation_of({whole: rules.decompose(whole) for whole in wholes}), pairs.slots]

    properties, starts, texts, slots = stored(ascii((form, version)).encode(), build)
    return _Form(properties, Translation(starts, texts), pairs_in(slots))


def _compositions(rules: Rules) -> dict[str, str]:
    """The character that each two compose to, Hangul syllables included."""
    hangul = [chr(a) + chr(b) for a, b in (*product(LEADS, VOWELS), *product(SYLLABLES[::ENDINGS], TRAILS))]
    return {
        pair: whole
        for pair in (*rules.pairs, *hangul)
        if len(pair) == 2 and (whole := rules.composite(*pair))
    }


@kernel
def _normalize(count: int, form: _Form, old: Stream, new: Stream, scratch: tuple[Array, Array]) -> int:
    """Copies each piece, with the clusters that may change normalized."""
    size, room, (decomposed, ordered) = 0, room_in(new, count), scratch
    for item in range(count):
        (at, stop), first = span_of(old, item), size
        while at < stop:
            start, end = _next_doubtful(form.properties, old.data, at, stop)
            size = append(new, size, room, old.data, at, start)
            length = _decompose(form.decompositions, old.data, start, end, decomposed)
            if length == FULL or size + 4 * length > room:
                return FULL
            _reorder(form.properties, decomposed, length, ordered)
            for index in range(_compose(form, ordered, length)):
                size = put_character(new.data, size, ordered[index])
            at = end
        put_rewritten(new, item, stop, first, size)
    return count


@helper
def _next_doubtful(properties: Array, data: Array, at: int, stop: int) -> tuple[int, int]:
    """The start and end of the next cluster that may change. Both are `stop` if there is none."""
    start, last_class, doubtful = at, 0, False
    while at < stop:
        if not doubtful and at + 8 <= stop and not word_at(data, at) & NOT_ASCII:
            start, last_class, at = at + 7, 0, at + 8
            continue
        code, width = character_at(data, at)
        own = properties[code]
        if not own & _ATTACHING:
            if doubtful:
                return start, at
            start, last_class = at, 0
        doubtful |= (own & _DOUBTFUL != 0) | (own & _CLASS < last_class)
        last_class, at = own & _CLASS, at + width
    return start if doubtful else stop, stop


@helper
def _decompose(table: Translation, data: Array, at: int, stop: int, codes: Array) -> int:
    """Writes the code points of the cluster's decomposition. Returns how many they are, or FULL."""
    length = 0
    while at < stop:
        code, width = character_at(data, at)
        source, part, end = data, at, at + width
        if code < len(table.starts) - 1:
            source, part, end = table.texts, table.starts[code], table.starts[code + 1]
        if length + end - part > len(codes):
            return FULL
        while part < end:
            codes[length], step = character_at(source, part)
            length, part = length + 1, part + step
        at += width
    return length


@helper
def _reorder(properties: Array, codes: Array, length: int, ordered: Array) -> None:
    """Copies the code points with each run of marks sorted by class. A run takes one pass for each class in it."""
    written = 0
    while written < length:
        start, end = written, written + 1
        while end < length and properties[codes[start]] & _CLASS and properties[codes[end]] & _CLASS:
            end += 1
        wanted = 0
        while written < end:
            following = _CLASS
            for index in range(start, end):
                own_class = properties[codes[index]] & _CLASS
                if own_class == wanted:
                    ordered[written], written = codes[index], written + 1
                elif wanted < own_class < following:
                    following = own_class
            wanted = following


@helper
def _compose(form: _Form, codes: Array, length: int) -> int:
    """Composes the code points in place, and returns how many are left."""
    kept, starter, between = 0, -1, -1
    for index in range(length):
        code = codes[index]
        own_class = form.properties[code] & _CLASS
        if starter >= 0 and between < own_class:
            whole = value_of(form.compositions, codes[starter], code)
            if whole != ABSENT:
                codes[starter] = whole
                continue
        if own_class:
            between = own_class
        else:
            starter, between = kept, -1
        codes[kept], kept = code, kept + 1
    return kept
