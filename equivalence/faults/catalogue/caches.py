"""Faults of a cache of merged pieces, in which different pieces get the same key."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from zlib import crc32

from equivalence.core.stage import Stage
from equivalence.faults.fault import Evidence, Hook, Parameters, Witness, fault
from equivalence.model import Model
from equivalence.reference import Stages

_COMPARE = "Store the whole piece in each cache entry, and compare it on every hit."


def _key_sizes(evidence: Evidence) -> Iterator[Parameters]:
    return ({"size": size} for size in range(min(evidence.longest_piece, 256), 1, -1))


def _cached(stages: Stages, key: Callable[[bytes], Hashable]) -> Stages:
    """Returns stages that cache each piece's ids under `key(piece)`."""
    cache: dict[Hashable, Sequence[int]] = {}
    return replace(stages, merge=lambda piece: cache.setdefault(key(piece), stages.merge(piece)))


@fault(
    Stage.STATE,
    Hook.STAGES,
    fix=_COMPARE,
    witness=Witness("cl100k", "!\0", after=("!",)),
)
def cache_key_zero_padded(stages: Stages, _: Model) -> Stages:
    """The cache packs a short piece into an integer without its length.

    So pieces that differ only in trailing NULs share an entry.
    """
    return _cached(stages, lambda piece: piece.rstrip(b"\0") if len(piece) <= 16 else piece)


@fault(Stage.STATE, Hook.STAGES, fix=_COMPARE, witness=Witness("cl100k", "The", after=("the",)))
def cache_key_ignores_case(stages: Stages, _: Model) -> Stages:
    """Pieces that differ only in letter case share a cache entry."""
    return _cached(stages, bytes.lower)


@fault(
    Stage.STATE,
    Hook.STAGES,
    fix=_COMPARE,
    witness=Witness("cl100k", "q" * 32 + "b", {"size": 32}, after=("q" * 32 + "a",)),
    guess=_key_sizes,
)
def cache_key_prefix(stages: Stages, _: Model, size: int) -> Stages:
    """Pieces of one length that share their first {size} bytes share a cache entry."""
    return _cached(stages, lambda piece: (piece[:size], len(piece)))


@fault(
    Stage.STATE,
    Hook.STAGES,
    fix=_COMPARE,
    witness=Witness("cl100k", "q" * 34, {"size": 32}, after=("q" * 33,)),
    guess=_key_sizes,
)
def cache_key_truncated(stages: Stages, _: Model, size: int) -> Stages:
    """Pieces that share their first {size} bytes share a cache entry, whatever their lengths."""
    return _cached(stages, lambda piece: piece[:size])


@fault(
    Stage.STATE,
    Hook.STAGES,
    fix=_COMPARE,
    witness=Witness("cl100k", "q" * 8 + "b" + "q" * 8, {"size": 8}, after=("q" * 8 + "a" + "q" * 8,)),
    guess=_key_sizes,
)
def cache_key_ends(stages: Stages, _: Model, size: int) -> Stages:
    """Pieces of one length that share their first and last {size} bytes share a cache entry."""
    return _cached(stages, lambda piece: (piece[:size], piece[-size:], len(piece)))


@fault(Stage.STATE, Hook.STAGES, fix=_COMPARE, witness=Witness("cl100k", "buckeroo", after=("plumless",)))
def cache_key_checksum(stages: Stages, _: Model) -> Stages:
    """Pieces with the same CRC-32 share a cache entry."""
    return _cached(stages, crc32)
