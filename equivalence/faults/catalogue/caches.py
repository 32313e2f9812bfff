"""Faults of cache: a cache of merged pieces whose key says too little."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from zlib import crc32

from equivalence.core.stage import Stage
from equivalence.faults.fault import Hook, Witness, fault, one_of
from equivalence.model import Model
from equivalence.reference import Stages

_COMPARE = "Store the whole piece with its entry, and compare it on a hit."
_KEY_SIZES = one_of("size", (256, 255, 128, 64, 32, 24, 16, 15, 12, 8, 7, 4))


def _cached(stages: Stages, key: Callable[[bytes], Hashable]) -> Stages:
    cache: dict[Hashable, Sequence[int]] = {}
    return replace(stages, merge=lambda piece: cache.setdefault(key(piece), stages.merge(piece)))


@fault(
    Stage.STATE,
    Hook.STAGES,
    fix=_COMPARE,
    witness=Witness("cl100k", "!\0", after=("!",)),
)
def cache_key_zero_padded(stages: Stages, _: Model) -> Stages:
    """Short pieces are packed into an integer without their length, so trailing NULs are not told apart."""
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
    guess=_KEY_SIZES,
)
def cache_key_prefix(stages: Stages, _: Model, size: int) -> Stages:
    """Pieces of one length that share their first {size} bytes share a cache entry."""
    return _cached(stages, lambda piece: (piece[:size], len(piece)))


@fault(
    Stage.STATE,
    Hook.STAGES,
    fix=_COMPARE,
    witness=Witness("cl100k", "q" * 34, {"size": 32}, after=("q" * 33,)),
    guess=_KEY_SIZES,
)
def cache_key_truncated(stages: Stages, _: Model, size: int) -> Stages:
    """Pieces that share their first {size} bytes share a cache entry, whatever their lengths."""
    return _cached(stages, lambda piece: piece[:size])


@fault(
    Stage.STATE,
    Hook.STAGES,
    fix=_COMPARE,
    witness=Witness("cl100k", "q" * 8 + "b" + "q" * 8, {"size": 8}, after=("q" * 8 + "a" + "q" * 8,)),
    guess=_KEY_SIZES,
)
def cache_key_ends(stages: Stages, _: Model, size: int) -> Stages:
    """A piece is known by its length and its first and last {size} bytes."""
    return _cached(stages, lambda piece: (piece[:size], piece[-size:], len(piece)))


@fault(Stage.STATE, Hook.STAGES, fix=_COMPARE, witness=Witness("cl100k", "buckeroo", after=("plumless",)))
def cache_key_checksum(stages: Stages, _: Model) -> Stages:
    """A piece is known by its CRC-32 alone."""
    return _cached(stages, crc32)
