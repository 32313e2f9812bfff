"""Faults with rare triggers, of the kinds found in hand-written lexers, mergers and caches.

They are deliberately not in the catalogue: they stand for faults that nobody has listed.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import xor
from typing import Any
from zlib import crc32

from equivalence.core.stage import Stage
from equivalence.faults.catalogue import applied
from equivalence.faults.catalogue.chunks import split_as_if
from equivalence.faults.fault import Applied, Hook, Witness, fault
from equivalence.faults.reclassify import with_patterns
from equivalence.inputs.phases import PHASES
from equivalence.model import AddedToken, Model
from equivalence.reference import Segment, Stages
from equivalence.reference.merge import Joined
from equivalence.reference.merge_heap import Merger, merger_of
from tools.power.mutants import model_mutant
from tools.power.sources import CL100K, O200K, R50K
from tools.power.subject import FaultySubject, Group

Merge = Callable[[bytes], Sequence[int]]


def _as_fault(stage: Stage, hook: Hook) -> Callable[[Callable[..., Any]], Callable[..., Applied]]:
    def define(change: Callable[..., Any]) -> Callable[..., Applied]:
        defined = fault(stage, hook, fix="", witness=Witness("", ""))(change)
        return lambda **parameters: Applied(defined, parameters)

    return define


@_as_fault(Stage.SPLIT, Hook.MODEL)
def _respelt(model: Model, old: str, new: str) -> Model:
    return with_patterns(model, lambda pattern: replace(pattern, source=pattern.source.replace(old, new)))


@_as_fault(Stage.SPLIT, Hook.STAGES)
def _misread(
    stages: Stages, _: Model, found: bytes, like: bytes, block: int = 1, at: int = 0, among: int = 0
) -> Stages:
    """Splits the end of each match of `found` as if it were `like`, if it starts `at` bytes into a block.

    With `among`, that happens only inside a full, all-ASCII block of that size.
    """
    pattern = re.compile(found)

    def split(segment: Segment) -> list[bytes]:
        data = segment.text.encode()
        masked = bytearray(data)
        for match in pattern.finditer(data) if len(data) >= max(at, among) else ():
            start = match.end() - len(like)
            around = data[start - start % among :][:among] if among else b""
            if start % block == at and len(around) == among and around.isascii():
                masked[start : match.end()] = like
        return stages.split(segment) if masked == data else split_as_if(stages, segment, masked)

    return replace(stages, split=split)


def _cut_at(stages: Stages, places: Callable[[bytes], Iterator[int]]) -> Stages:
    def parts(part: Segment | AddedToken) -> Iterator[Segment | AddedToken]:
        data, start = part.text.encode() if isinstance(part, Segment) else b"", 0
        for end in places(data):
            yield Segment(data[start:end].decode(), not start)
            start = end
        yield Segment(data[start:].decode(), False) if start else part

    return replace(
        stages, cut=lambda text, special: [p for part in stages.cut(text, special) for p in parts(part)]
    )


@_as_fault(Stage.SPLIT, Hook.STAGES)
def _state_lost(stages: Stages, _: Model, between: bytes, block: int) -> Stages:
    """The lexer starts afresh at the edge of a block, if `between` matches there."""
    pattern = re.compile(between)
    return _cut_at(
        stages, lambda data: (at for at in range(block, len(data), block) if pattern.match(data, at))
    )


@_as_fault(Stage.SPLIT, Hook.STAGES)
def _chunked(stages: Stages, _: Model, between: bytes, size: int) -> Stages:
    """A chunk ends at the first match of `between` past its size, although that is not a safe place to cut."""
    pattern = re.compile(between)

    def places(data: bytes) -> Iterator[int]:
        end = 0
        while end + size < len(data) and (match := pattern.search(data, end + size)):
            yield (end := match.start())

    return _cut_at(stages, places)


def _for_lengths(stages: Stages, lengths: range, merge: Merge) -> Stages:
    return replace(stages, merge=lambda piece: (merge if len(piece) in lengths else stages.merge)(piece))


@_as_fault(Stage.MERGE, Hook.STAGES)
def _ties_rightmost(stages: Stages, model: Model, lengths: range) -> Stages:
    return _for_lengths(
        stages, lengths, applied("ties-break-rightmost", {"from_bytes": 0})(stages, model).merge
    )


@_as_fault(Stage.MERGE, Hook.STAGES)
def _last_byte_apart(stages: Stages, _: Model, lengths: range) -> Stages:
    return _for_lengths(stages, lengths, lambda piece: [*stages.merge(piece[:-1]), *stages.merge(piece[-1:])])


@_as_fault(Stage.MERGE, Hook.STAGES)
def _windowed(stages: Stages, model: Model, size: int, overlap: int) -> Stages:
    """A long piece is merged in windows, each of which keeps all but its last `overlap` tokens."""

    def merge(piece: bytes) -> list[int]:
        ids: list[int] = []
        start = 0
        while len(piece) - start > size:
            kept = stages.merge(piece[start : start + size])[:-overlap]
            ids += kept
            start += sum(len(model.tokens[token_id]) for token_id in kept)
        return [*ids, *stages.merge(piece[start:])]

    return _for_lengths(stages, range(size + 1, 2**30), merge)


class _Rounded(Merger):
    def __init__(self, model: Model, step: int) -> None:
        super().__init__(model.as_bpe())
        self._correct, self._step = merger_of(model.as_bpe()), step

    def join(self, left: int, right: int) -> Joined | None:
        joined = self._correct.join(left, right)
        return joined and (joined[0] // self._step * self._step, joined[1])


@_as_fault(Stage.MERGE, Hook.STAGES)
def _ranks_rounded(stages: Stages, model: Model, step: int, lengths: range) -> Stages:
    return _for_lengths(stages, lengths, _Rounded(model, step).merge)


@_as_fault(Stage.STATE, Hook.STAGES)
def _cached(
    stages: Stages, _: Model, key: Callable[[bytes], Hashable], slots: int, most_ids: int = 2**30
) -> Stages:
    """A direct-mapped cache of the pieces that take more than one token."""
    table: dict[int, tuple[Hashable, Sequence[int]]] = {}

    def merge(piece: bytes) -> Sequence[int]:
        ids = stages.merge(piece)
        if len(ids) == 1:
            return ids
        known = key(piece)
        held = table.get(slot := hash(known) % slots)
        if held and held[0] == known:
            return held[1]
        table[slot] = known, ids if len(ids) <= most_ids or len(piece) > 32 else ids[:most_ids]
        return ids

    return replace(stages, merge=merge)


@_as_fault(Stage.STATE, Hook.STAGES)
def _overwritten(stages: Stages, _: Model, entries: int) -> Stages:
    """Cached ids are kept in a ring buffer, and the index still points at them after they are overwritten."""
    index: dict[bytes, int] = {}
    ring: dict[int, Sequence[int]] = {}

    def merge(piece: bytes) -> Sequence[int]:
        ids = stages.merge(piece)
        if len(ids) > 1 and piece not in index:
            index[piece] = len(index) % entries
            ring[index[piece]] = ids
        return ring[index[piece]] if len(ids) > 1 else ids

    return replace(stages, merge=merge)


def _hash_and_length(piece: bytes) -> int:
    return len(piece) << 32 | crc32(piece[::-1].hex().encode())


def _words_xored(piece: bytes) -> int:
    words = (int.from_bytes(piece[at : at + 8], "little") for at in range(0, len(piece), 8))
    return reduce(xor, words) << 16 | len(piece) if 16 <= len(piece) <= 64 else _whole(piece)


_whole = partial(int.from_bytes, byteorder="big")
_LETTER = rb"[A-Za-z]"

_FAULTS = {
    CL100K: {
        "`'vE` is no contraction": _respelt(old="|ve|", new="|(?-i:ve|V[eE])|"),
        "a group of digits ends where ASCII does": _respelt(
            old=r"\p{N}{1,3}+", new=r"[0-9]{1,3}|[^\P{N}0-9]{1,3}"
        ),
        "a line break is sought only 40 characters into whitespace": _respelt(old=r"\s*[", new=r"\s{0,40}["),
        "punctuation takes at most 12 line breaks": _respelt(old=r"[\r\n]*+", new=r"[\r\n]{0,12}"),
        "after punctuation, U+2028 is a line break": _respelt(old=r"[\r\n]*+", new=r"[\r\n\x{2028}]*+"),
        "in a contraction a code point is cut to 16 bits": _respelt(old="[sdmt]", new=r"[sdmt\x{20073}]"),
        "in an ASCII block of 64, a backtick is a letter": _misread(found=b"`", like=b"x", among=64),
        "in an ASCII block of 32, U+001F is whitespace": _misread(found=b"\x1f", like=b"\t", among=32),
        "after 32 letters, `[` is a letter": _misread(found=_LETTER + rb"{32}\[", like=b"x"),
        "after 16 spaces, a form feed is punctuation": _misread(found=b" " * 16 + b"\x0c", like=b"#"),
        "an apostrophe that ends a block of 64 is punctuation": _misread(
            found=b"'", like=b"#", block=64, at=63
        ),
        "CRLF is cut at the edge of 4 KiB": _state_lost(between=rb"(?<=\r)\n", block=4096),
        "digits are counted afresh at each 16 KiB": _state_lost(between=rb"(?<=\d)\d", block=16_384),
        "chunks of 100,000 bytes end before a capital": _chunked(between=rb"(?<=[a-z])[A-Z]", size=100_000),
        "ties break rightmost in pieces of 33 to 48 bytes": _ties_rightmost(lengths=range(33, 49)),
        "ties break rightmost in pieces of 600 to 900 bytes": _ties_rightmost(lengths=range(600, 901)),
        "the last byte of a piece of 384 bytes is not merged": _last_byte_apart(lengths=range(384, 385)),
        "a long piece is merged in windows that overlap by two tokens": _windowed(size=4096, overlap=2),
        "from 32 bytes, the lowest bit of a rank is lost": _ranks_rounded(step=2, lengths=range(32, 200)),
        "a cache of 65,536 slots trusts a 32-bit hash and the length": _cached(
            key=_hash_and_length, slots=65_536
        ),
        "a cache keys a piece by the XOR of its 8-byte words": _cached(key=_words_xored, slots=4093),
        "a cache entry holds 15 ids": _cached(key=_whole, slots=4093, most_ids=15),
        "a cache's ring of 100,000 entries outruns its index": _overwritten(entries=100_000),
    },
    O200K: {
        "`'Ll` is no contraction": _respelt(old="'ll", new="'(?-i:l[lL]|LL)"),
        "a word starts with at most 24 capitals": _respelt(old=r"\p{M}]*[\p{Ll}", new=r"\p{M}]{0,24}[\p{Ll}"),
        "a contraction is cut at the edge of 8 KiB": _state_lost(between=rb"(?<='l)l", block=8192),
        "chunks of 256 KiB end where a line starts with text": _chunked(between=rb"(?<=\n)\S", size=2**18),
        "chunks of 64 KiB end after a word": _chunked(between=rb"(?<=[a-z])[ -@]", size=2**16),
        "a 4-byte letter across a block of 128 is punctuation": _misread(
            found=rb"\xf0[\xa0-\xb2]..", like="\U0001f600".encode(), block=128, at=125
        ),
    },
    R50K: {
        "a no-break space may lead a number": _respelt(old=r" ?\p{N}", new=r"[ \xA0]?\p{N}"),
        "chunks of 1 MiB end where a line starts with text": _chunked(between=rb"(?<=\n)\S", size=2**20),
        "look-ahead past whitespace stops at the edge of 32 bytes": _state_lost(
            between=rb"(?<=\s\s)\S", block=32
        ),
    },
}


def invented_subjects() -> Iterator[FaultySubject]:
    """Yields a subject for each invented fault."""
    for model, faults in _FAULTS.items():
        for name, change in faults.items():
            make = model_mutant if change.fault.hook is Hook.MODEL else FaultySubject
            yield replace(make(Group.INVENTED, model, name, change), slow_phases=tuple(PHASES))
