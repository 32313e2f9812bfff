"""The two normalizers that use a SentencePiece character map: SentencePiece's own, and tokenizers' `Precompiled`.

The kernels read the map's trie as it is stored. `reference/character_map.py` describes it, `reference/sentencepiece.py`
gives the rules of the first normalizer, and `reference/normalize.py` those of the second.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from equivalence.fast.graphemes import grapheme_lexer
from equivalence.fast.jit import Array, helper, kernel
from equivalence.fast.lexer import Lexer, forget_visits, match_end, visits_for
from equivalence.fast.memory import PADDING, copy_block, lesser, width_at
from equivalence.fast.openings import Openings, next_opening, openings_of
from equivalence.fast.pieces import Stream
from equivalence.fast.pipeline import FULL, Stage, room_in, span_of, stage
from equivalence.fast.rewriting import Constant, append, bytes_of, constant, put_rewritten, starts_with
from equivalence.fast.trie import longest_key, trie_of
from equivalence.model import normalizers
from equivalence.reference.character_map import ENDS_A_RULE, LABEL, VALUE, character_map

_SPACE = ord(" ")
# The bytes of the shortest cluster that `Precompiled` does not replace whole.
_LONG_CLUSTER = 6
# Room is claimed for this many bytes at a time, as if all were spaces.
_LONGEST_RUN = 4096


class _Map(NamedTuple):
    units: Array
    replacements: Array


class _Normalizer(NamedTuple):
    rules: _Map
    user_defined: Array
    # The openings of the rules and of the user-defined entries.
    openings: Openings
    marker: Constant
    remove_extra_whitespaces: bool
    prefix: bool
    suffix: bool


def sentencepiece_stage(step: normalizers.SentencePiece) -> Stage:
    """The stage of SentencePiece's normalizer."""
    rules, kept = _map_of(step.character_map), [text.encode() for text in step.user_defined if text]
    normalizer = _Normalizer(
        rules=rules,
        user_defined=trie_of(dict.fromkeys(kept, 0)),
        openings=openings_of([*kept, *_first_bytes(step.character_map)]),
        marker=constant(step.marker),
        remove_extra_whitespaces=step.remove_extra_whitespaces,
        prefix=step.add_dummy_prefix and not step.whitespace_as_suffix,
        suffix=step.add_dummy_prefix and step.whitespace_as_suffix,
    )
    return stage(_normalize, normalizer, rewrites=True)


def precompiled_stage(step: normalizers.Precompiled, version: int) -> Stage:
    """The stage of `Precompiled`, with the grapheme clusters of a Unicode version."""
    lexer = grapheme_lexer(version)
    tables = _map_of(step.character_map), lexer
    return stage(_map_clusters, tables, rewrites=True, scratch=partial(visits_for, lexer))


def _map_of(stored: bytes) -> _Map:
    rules = character_map(stored)
    return _Map(np.array(rules.units or [0], np.uint32), bytes_of(rules.replacements + PADDING))


def _first_bytes(stored: bytes) -> list[bytes]:
    """The first two bytes of each rule, or its only one."""
    rules, found = character_map(stored), []
    for first, node, ends_a_rule in rules.children.get(rules.root, ()):
        found += [bytes([first])] * ends_a_rule
        found += (bytes([first, second]) for second, _, _ in rules.children.get(node, ()))
    return found


@helper
def _match(rules: _Map, data: Array, at: int, stop: int, longest: bool) -> tuple[int, int, int]:
    """The shortest or longest rule that `data[at:stop]` starts with: its end, and the span of its replacement.

    If there is none, the end is `at`.
    """
    units, end, found = rules.units, at, -1
    node = _node_of(units, 0)
    while at < stop and data[at]:
        position, at = node ^ data[at], at + 1
        if position >= len(units) or units[position] & LABEL != data[at - 1]:
            break
        node = _node_of(units, position)
        if units[position] & ENDS_A_RULE:
            end, found = at, units[node] & VALUE
            if not longest:
                break
    after = found
    while found >= 0 and rules.replacements[after]:
        after += 1
    return end, found, after


@helper
def _node_of(units: Array, position: int) -> int:
    unit = units[position]
    return int(position ^ unit >> 10 << (unit >> 6 & 8))


@kernel
def _normalize(count: int, step: _Normalizer, old: Stream, new: Stream) -> int:
    """Runs SentencePiece's normalizer on each piece."""
    size, room, marker = 0, room_in(new, count), step.marker
    for item in range(count):
        (start, stop), first = span_of(old, item), size
        if start < stop:
            size = append(new, size, room, marker.data, 0, marker.size if step.prefix else 0)
            size, blank = _put_chunks(step, old.data, start, stop, new, size, room)
            if size > room:
                return FULL
            while step.remove_extra_whitespaces and size - first >= marker.size:
                if not starts_with(new.data, size - marker.size, size, marker):
                    break
                size -= marker.size
            if step.suffix and not blank:
                size = append(new, size, room, marker.data, 0, marker.size)
        put_rewritten(new, item, stop, first, size)
    return count if size <= room else FULL


@helper
def _put_chunks(
    step: _Normalizer, data: Array, at: int, stop: int, new: Stream, size: int, room: int
) -> tuple[int, bool]:
    """Rules 1 to 3: appends each chunk. Returns the new size, and whether every chunk was a space that is removed."""
    blank = after_space = step.remove_extra_whitespaces != 0
    while at < stop:
        # Up to the next opening, each character is a chunk and stays as it is.
        limit = lesser(at + _LONGEST_RUN, stop)
        source, start, end = data, at, lesser(next_opening(step.openings, data, at, limit), limit)
        following, before, is_plain = end, size, end > at
        if not is_plain:
            following = end = longest_key(step.user_defined, data, at, stop)[0]
            if end == at:
                following, first, last = _match(step.rules, data, at, stop, True)
                if following > at:
                    source, start, end = step.rules.replacements, first, last
                else:
                    following = end = at + width_at(data, at)
            blank &= end - start == 1
        if size + (end - start) * step.marker.size > room:
            return room + 1, False
        size, after_space = _put_text(step, source, start, end, new.data, size, after_space, is_plain)
        at, blank = following, blank & (size == before)
    return size, blank


@helper
def _put_text(
    step: _Normalizer,
    source: Array,
    at: int,
    stop: int,
    target: Array,
    size: int,
    after_space: bool,
    is_plain: bool,
) -> tuple[int, bool]:
    """Appends one chunk, or with `is_plain` a chunk for each character. No branch depends on where the spaces are.

    Returns the new size, and whether the next chunk loses its leading spaces.
    """
    removes, marker, skips = step.remove_extra_whitespaces != 0, step.marker, after_space != 0
    after_space = skips
    while at < stop:
        byte, at = source[at], at + 1
        is_space = byte == _SPACE
        copy_block(target, size, marker.data, 0, 0)
        target[size] = byte + is_space * (marker.data[0] - _SPACE)
        size += 1 + is_space * (marker.size * (not skips) - 1)
        after_space = removes & is_space
        skips = after_space & (skips | (is_plain != 0))
    return size, after_space != 0


@kernel
def _map_clusters(count: int, tables: tuple[_Map, Lexer], old: Stream, new: Stream, visits: Array) -> int:
    """Runs `Precompiled` on each piece."""
    (rules, graphemes), data, size, room = tables, old.data, 0, room_in(new, count)
    forget_visits(visits)
    for item in range(count):
        (at, stop), first = span_of(old, item), size
        copied = at
        while at < stop:
            cluster_end = match_end(graphemes, data, at, stop, visits)
            # First a short cluster is tried whole. Then, or else, each character alone.
            end = cluster_end if cluster_end - at < _LONG_CLUSTER else at + width_at(data, at)
            while at < cluster_end:
                matched, start, last = _match(rules, data, at, end, False)
                if matched > at:
                    size = append(new, size, room, data, copied, at)
                    size = append(new, size, room, rules.replacements, start, last)
                    at = copied = end
                else:
                    at += width_at(data, at)
                end = at + width_at(data, at)
        if copied < stop:
            size = append(new, size, room, data, copied, stop)
        put_rewritten(new, item, stop, first, size)
    return count if size <= room else FULL
