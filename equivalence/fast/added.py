"""Cuts added tokens out of the text, and strips whitespace. `reference/added.py` gives the rules."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper, kernel
from equivalence.fast.memory import character_at, character_before
from equivalence.fast.openings import Openings, next_opening, openings_of
from equivalence.fast.pieces import TOKEN, Stream
from equivalence.fast.pipeline import Stage, put_span, span_of, stage
from equivalence.fast.trie import NO_VALUE, longest_key, trie_of
from equivalence.model import AddedToken, Model, Quirk, normalizers
from equivalence.unicode import tables
from equivalence.unicode.charset import CharSet

_IGNORED, _SINGLE_WORD, _LSTRIP, _RSTRIP = 1, 2, 4, 8


class _Tokens(NamedTuple):
    # The number in the model of each token, by its text; and each token's flags.
    trie: Array
    flags: Array
    openings: Openings
    spaces: Array
    word_characters: Array
    resume_at_match_end: bool


def token_numbers(model: Model) -> dict[AddedToken, int]:
    """The number that stands for each added token in a marker: its place among the model's."""
    return {token: number for number, token in enumerate(model.added_tokens)}


def cutting_stage(tokens: Mapping[str, AddedToken], model: Model, special: bool) -> Stage:
    """The stage that finds these tokens of the model by these texts, none of which is empty."""
    numbers = token_numbers(model)
    keys = {text.encode(errors="surrogatepass"): numbers[token] for text, token in tokens.items()}
    flags = [
        _IGNORED * (t.special and not special)
        + _SINGLE_WORD * t.single_word
        + _LSTRIP * t.lstrip
        + _RSTRIP * t.rstrip
        for t in model.added_tokens
    ]
    words = CharSet()
    if any(token.single_word for token in tokens.values()):
        words = tables.word(model.unicode.single_word_marks, model.unicode.single_word_letters)
    found = _Tokens(
        trie=trie_of(keys),
        flags=np.array(flags, np.uint8),
        openings=openings_of(keys),
        spaces=_members(tables.WHITE_SPACE),
        word_characters=_members(words),
        resume_at_match_end=Quirk.RESUME_AT_MATCH_END in model.quirks,
    )
    return stage(_cut_tokens, found)


def stripping_stage(step: normalizers.Strip) -> Stage:
    """The stage that removes whitespace from the ends of each piece."""
    return stage(_strip, (_members(tables.WHITE_SPACE), step.left, step.right))


@lru_cache(maxsize=8)
def _members(characters: CharSet) -> Array:
    """For each code point up to the set's last, whether it is in the set."""
    lengths = np.diff(np.array((0, *characters.edges)))
    return np.repeat((np.arange(len(lengths)) % 2).astype(np.uint8), lengths)


@kernel
def _cut_tokens(count: int, tokens: _Tokens, old: Stream, new: Stream) -> int:
    """Puts a marker in the place of each added token."""
    data, written = old.data, 0
    for item in range(count):
        first, stop = span_of(old, item)
        # Where the search goes on, and where the last token ended.
        at = taken = first
        while True:
            start = next_opening(tokens.openings, data, at, stop)
            if start >= stop:
                break
            end, number = longest_key(tokens.trie, data, start, stop)
            if number == NO_VALUE:
                at = start + 1
                continue
            at, flags = end, tokens.flags[number]
            if flags & _IGNORED:
                continue
            if flags & _SINGLE_WORD and _touches(tokens.word_characters, data, first, start, end, stop):
                at = end if tokens.resume_at_match_end else start + 1
                continue
            if flags & _LSTRIP:
                start = _run_start(tokens.spaces, data, taken, start) if start > taken else taken
            if flags & _RSTRIP:
                end = _run_end(tokens.spaces, data, end, stop)
            if taken < start:
                written = put_span(new, written, taken, start)
            if start < end:
                written = put_span(new, written, 0, TOKEN - number)
            at, taken = at if tokens.resume_at_match_end else end, end
        if taken != stop:
            written = put_span(new, written, taken, stop)
    return written


@helper
def _touches(members: Array, data: Array, first: int, start: int, end: int, stop: int) -> bool:
    """Whether a member of the set comes just before `start` or at `end`, within `data[first:stop]`."""
    before = start > first and _holds(members, character_before(data, start)[0])
    return before or (end < stop and _holds(members, character_at(data, end)[0]))


@helper
def _holds(members: Array, code_point: int) -> bool:
    return code_point < len(members) and members[code_point] != 0


@helper
def _run_start(members: Array, data: Array, start: int, at: int) -> int:
    """Where the run of members starts that ends `data[start:at]`."""
    while at > start:
        code_point, width = character_before(data, at)
        if not _holds(members, code_point):
            break
        at -= width
    return at


@helper
def _run_end(members: Array, data: Array, at: int, stop: int) -> int:
    """Where the run of members ends that starts `data[at:stop]`."""
    while at < stop:
        code_point, width = character_at(data, at)
        if not _holds(members, code_point):
            break
        at += width
    return at


@kernel
def _strip(count: int, settings: tuple[Array, bool, bool], old: Stream, new: Stream) -> int:
    """Moves the ends of each piece past whitespace."""
    spaces, left, right = settings
    for item in range(count):
        start, stop = span_of(old, item)
        if left:
            start = _run_end(spaces, old.data, start, stop)
        put_span(new, item, start, _run_start(spaces, old.data, start, stop) if right else stop)
    return count
