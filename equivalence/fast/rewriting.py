"""The stages that rewrite text by simple rules: replace each character, replace each match, or add a prefix."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import Array, helper, kernel
from equivalence.fast.lexer import Lexer, forget_visits, match_end, next_start, visits_for
from equivalence.fast.memory import PADDING, character_at, copy, width_at
from equivalence.fast.pieces import END, Stream, starts_of
from equivalence.fast.pipeline import FULL, Stage, put_span, room_in, span_of, stage
from equivalence.unicode.charset import CODE_POINTS

# No step that works a character at a time changes this character, or makes it.
_SEPARATOR = "!"
_SURROGATES = slice(0xD800, 0xE000)


class Translation(NamedTuple):
    """What each character becomes: code point `c` is `texts[starts[c] : starts[c + 1]]`.

    Code points beyond the table stay as they are.
    """

    starts: Array
    texts: Array


def translation_of(replacements: Mapping[str, str]) -> Translation:
    """The table that replaces these characters."""
    last = max(map(ord, replacements), default=0)
    texts = [replacements.get(chr(code), chr(code)) for code in range(max(last + 1, 0x80))]
    encoded = [text.encode(errors="surrogatepass") for text in texts]
    return _translation(np.fromiter(map(len, encoded), np.int64), b"".join(encoded))


def translation_by(rewrite: Callable[[str], str]) -> Translation:
    """The table of a function that rewrites each character on its own. It is called once, on all characters."""
    codes = np.full((CODE_POINTS, 2), ord(_SEPARATOR), "<u4")
    codes[:, 0] = np.arange(CODE_POINTS)
    codes[_SURROGATES, 0] = codes[ord(_SEPARATOR), 0] = ord("0")
    written = np.frombuffer(rewrite(codes.tobytes().decode("utf-32-le")).encode(), np.uint8).copy()
    is_text = written != ord(_SEPARATOR)
    ends = np.flatnonzero(~is_text)
    written[ends[ord(_SEPARATOR)] - 1] = ord(_SEPARATOR)
    return _translation(np.diff(ends, prepend=-1) - 1, written[is_text].tobytes())


def _translation(lengths: Array, texts: bytes) -> Translation:
    return Translation(starts_of(lengths).astype(np.int32), bytes_of(texts + PADDING))


def bytes_of(content: bytes) -> Array:
    """The bytes as an array."""
    return np.frombuffer(content, np.uint8)


class Constant(NamedTuple):
    """A text that a kernel copies, with the spare bytes that `copy` needs after it."""

    data: Array
    size: int


def constant(text: str) -> Constant:
    """The text as UTF-8."""
    return Constant(bytes_of(text.encode() + PADDING), len(text.encode()))


def translating_stage(table: Translation) -> Stage:
    """The stage that replaces each character."""
    return stage(_translate, table, rewrites=True)


def replacing_stage(lexer: Lexer, content: str) -> Stage:
    """The stage that replaces each match of the lexer's pattern."""
    return stage(_replace, (lexer, constant(content)), rewrites=True, scratch=partial(visits_for, lexer))


def prefixing_stage(prefix: str, *, unless_there: bool = False, only_first: bool = False) -> Stage:
    """The stage that puts a prefix before each piece that is not empty, or only before one that starts its text."""
    return stage(_prefix, (constant(prefix), unless_there, only_first), rewrites=True)


@helper
def append(new: Stream, size: int, room: int, source: Array, start: int, stop: int) -> int:
    """Appends `source[start:stop]` to the `size` bytes of a stream. Returns the new size.

    If that is more than `room`, nothing is written, and the caller must return FULL in the end.
    """
    if size + stop - start > room:
        return room + 1
    return copy(new.data, size, source, start, stop)


@helper
def put_rewritten(new: Stream, item: int, old_stop: int, start: int, stop: int) -> None:
    """Writes the span of a rewritten item, or passes it on if it is a marker."""
    is_marker = old_stop < 0
    put_span(new, item, 0 if is_marker else start, old_stop if is_marker else stop)


@kernel
def _translate(count: int, table: Translation, old: Stream, new: Stream) -> int:
    """Replaces each character by the table."""
    size, room = 0, room_in(new, count)
    for item in range(count):
        (at, stop), first = span_of(old, item), size
        while at < stop:
            code, width = character_at(old.data, at)
            if code < len(table.starts) - 1:
                size = append(new, size, room, table.texts, table.starts[code], table.starts[code + 1])
            else:
                size = append(new, size, room, old.data, at, at + width)
            at += width
        put_rewritten(new, item, stop, first, size)
    return count if size <= room else FULL


@kernel
def _replace(count: int, rule: tuple[Lexer, Constant], old: Stream, new: Stream, visits: Array) -> int:
    """Replaces each match with the content."""
    (lexer, content), size, room = rule, 0, room_in(new, count)
    forget_visits(visits)
    for item in range(count):
        (at, stop), first = span_of(old, item), size
        copied = at
        while at < stop:
            end = match_end(lexer, old.data, at, stop, visits)
            if end > at:
                size = append(new, size, room, old.data, copied, at)
                size = append(new, size, room, content.data, 0, content.size)
                at = copied = end
            else:
                at = next_start(lexer, old.data, at + width_at(old.data, at), stop)
        if copied < stop:
            size = append(new, size, room, old.data, copied, stop)
        put_rewritten(new, item, stop, first, size)
    return count if size <= room else FULL


@kernel
def _prefix(count: int, rule: tuple[Constant, bool, bool], old: Stream, new: Stream) -> int:
    """Copies each piece, after the prefix if it gets one."""
    (prefix, unless_there, only_first), size, room, previous = rule, 0, room_in(new, count), END
    for item in range(count):
        (start, stop), first = span_of(old, item), size
        if start < stop:
            is_there = unless_there and starts_with(old.data, start, stop, prefix)
            if not is_there and (previous == END or not only_first):
                size = append(new, size, room, prefix.data, 0, prefix.size)
            size = append(new, size, room, old.data, start, stop)
        put_rewritten(new, item, stop, first, size)
        previous = stop
    return count if size <= room else FULL


@helper
def starts_with(data: Array, start: int, stop: int, prefix: Constant) -> bool:
    """Whether `data[start:stop]` starts with the prefix."""
    same = 0
    while same < prefix.size and start + same < stop and data[start + same] == prefix.data[same]:
        same += 1
    return same == prefix.size
