"""`.ttkb`: ranks with a ready hash table, so that loading parses nothing.

Little-endian. After the header come int32 buckets (an entry's index, or -1), int32 ranks, uint32 key offsets,
uint8 key lengths and the keys. A key's first bucket is its 32-bit FNV-1a, masked; then steps of 1, 2, 3, ...
"""

import struct
from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from functools import cached_property
from typing import TYPE_CHECKING, Any

from equivalence.errors import InexpressibleError
from equivalence.formats.source import Source, quoted

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MAGIC = b"TTKB"
MAX_PROBES = 1024
_HEADER = struct.Struct("<4s6I")
_INT32 = struct.Struct("<i")
_FNV_OFFSET, _FNV_PRIME = 0x811C9DC5, 0x01000193


def parse(source: Source, *, trusted: bool = False) -> Mapping[bytes, int]:
    """The rank of each token in the file. `trusted` skips the check, for a file that is known by its hash."""
    table = Table(source, trusted=trusted)
    if source.defects is None:
        return table
    damaged = table.check()
    return {key: rank for index, (key, rank) in enumerate(table.entries()) if index not in damaged}


def serialize(ranks: Mapping[bytes, int]) -> bytes:
    """The ranks as a `.ttkb` file. Raises InexpressibleError if they are beyond the format's limits."""
    count = len(ranks)
    size = max(16, 1 << max(count * 3 // 2 - 1, 0).bit_length())
    buckets, offsets, blob_size = [-1] * size, [], 0
    for index, (token, rank) in enumerate(ranks.items()):
        if len(token) > 255 or rank >= 1 << 31:
            raise InexpressibleError(
                f"it holds tokens of up to 255 bytes with ranks below 2^31, and {quoted(token)} has "
                f"{len(token):,} bytes and rank {rank:,}"
            )
        bucket = next((bucket for bucket in _probes(token, size - 1) if buckets[bucket] < 0), None)
        if bucket is None:
            raise InexpressibleError(f"over {MAX_PROBES:,} tokens collide with {quoted(token)} in its table")
        buckets[bucket] = index
        offsets.append(blob_size)
        blob_size += len(token)
    header = _HEADER.pack(MAGIC, 1, count, size, size - 1, blob_size, 0)
    arrays = struct.pack(f"<{size + count}i{count}I", *buckets, *ranks.values(), *offsets)
    return header + arrays + bytes(map(len, ranks)) + b"".join(ranks)


def _probes(key: bytes, mask: int) -> Iterator[int]:
    bucket = _FNV_OFFSET
    for byte in key:
        bucket = (bucket ^ byte) * _FNV_PRIME & 0xFFFFFFFF
    for step in range(MAX_PROBES):
        bucket = (bucket + step) & mask
        yield bucket


class Table(Mapping[bytes, int]):
    """The ranks, read in place.

    A damaged table would hide entries, which changes ids and raises nothing, so the whole file is checked
    before the first answer. A dict is quicker than the table but slow to build, so one is built only after
    many lookups.
    """

    def __init__(self, source: Source, *, trusted: bool = False) -> None:
        self._source, self._checked, self._lookups = source, trusted, 0
        self._count, self._size = _read_header(source)
        self._ranks_at = _HEADER.size + 4 * self._size
        self._offsets_at = self._ranks_at + 4 * self._count
        self._lengths_at = self._offsets_at + 4 * self._count
        self._keys_at = self._lengths_at + self._count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, key: bytes) -> int:
        rank: int | None = self.get(key)
        if rank is None:
            raise KeyError(key)
        return rank

    def __contains__(self, key: object) -> bool:
        return isinstance(key, bytes) and self.get(key) is not None

    def get(self, key: bytes, default: Any = None) -> Any:
        if self._lookups > self._count // 16:
            return self._dict.get(key, default)
        self._lookups += 1
        self._require_checked()
        for bucket in _probes(key, self._size - 1):
            index = self._int32(_HEADER.size, bucket)
            if index < 0:
                break
            if self._key(index) == key:
                return self._int32(self._ranks_at, index)
        return default

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._dict)

    def items(self) -> ItemsView[bytes, int]:
        return self._dict.items()

    def values(self) -> ValuesView[int]:
        return self._dict.values()

    def entries(self) -> Iterator[tuple[bytes, int]]:
        """Each token with its rank, in the order of the file. The file is not checked first."""
        content = self._source.content
        ranks = struct.unpack_from(f"<{self._count}i", content, self._ranks_at)
        offsets = struct.unpack_from(f"<{self._count}I", content, self._offsets_at)
        lengths, blob = content[self._lengths_at : self._keys_at], content[self._keys_at :]
        keys = [blob[start : start + length] for start, length in zip(offsets, lengths, strict=True)]
        return zip(keys, ranks, strict=True)

    def check(self) -> set[int]:
        """Reports each defect to the source. Returns the indices of the entries that cannot be used."""
        import numpy as np

        content, count = self._source.content, self._count
        buckets = np.frombuffer(content, "<i4", self._size, _HEADER.size)
        ranks = np.frombuffer(content, "<i4", count, self._ranks_at)
        starts = np.frombuffer(content, "<u4", count, self._offsets_at).astype(np.int64) + self._keys_at
        lengths = np.frombuffer(content, np.uint8, count, self._lengths_at)
        unusable: set[int] = set()

        def reject(kind: str, indices: list[int], cause: str) -> None:
            for index in indices:
                key = self._key(index)
                self._source.defect(kind, f"entry {index}", cause.format(quoted(key)), key)
            unusable.update(indices)

        outside = starts + lengths > len(content)
        reject("damaged-entry", np.flatnonzero(outside).tolist(), "its key lies outside the file")
        reject("damaged-entry", np.flatnonzero(ranks < 0).tolist(), "{} has a negative rank")
        hashes = _hashes(np.frombuffer(content, np.uint8), starts, lengths * ~outside)
        first: dict[bytes, int] = {}
        alike = np.flatnonzero(np.isin(hashes, hashes[_repeats(hashes)])).tolist()
        repeated = [index for index in alike if first.setdefault(self._key(index), index) != index]
        reject("duplicate-entry", repeated, "{} is an earlier entry too")
        reject("duplicate-id", _repeats(ranks).tolist(), "{} has the rank of an earlier entry")

        for bucket in np.flatnonzero((buckets < -1) | (buckets >= count)).tolist():
            self._source.defect("hash-table", f"bucket {bucket}", f"there is no entry {buckets[bucket]}")
        for index in _unfound(buckets, hashes):
            if index not in unusable:
                key = self._key(index)
                cause = f"the hash table does not lead to {quoted(key)}"
                self._source.defect("hash-table", f"entry {index}", cause, key)
        if (used := int((buckets != -1).sum())) != count:
            self._source.defect(
                "hash-table", "hash table", f"{used:,} buckets are used for {count:,} entries"
            )
        return unusable

    @cached_property
    def _dict(self) -> dict[bytes, int]:
        self._require_checked()
        self._lookups = self._count
        return dict(self.entries())

    def _require_checked(self) -> None:
        if not self._checked:
            self.check()
            self._checked = True

    def _int32(self, array_at: int, index: int) -> int:
        return int(_INT32.unpack_from(self._source.content, array_at + 4 * index)[0])

    def _key(self, index: int) -> bytes:
        content = self._source.content
        start = self._keys_at + (self._int32(self._offsets_at, index) & 0xFFFFFFFF)
        return content[start : start + content[self._lengths_at + index]]


def _read_header(source: Source) -> tuple[int, int]:
    """The number of entries and of buckets."""
    content = source.content
    if not content.startswith(MAGIC):
        raise source.error(f"expected 'TTKB' and found {quoted(content[:4])}", "byte 0")
    if len(content) < _HEADER.size:
        raise source.error(f"it is truncated: {len(content)} bytes of {_HEADER.size}", "header")
    _, version, count, size, mask, blob_size, flags = _HEADER.unpack_from(content)
    if (version, flags) != (1, 0):
        raise source.error(f"version {version} with flags {flags}; only 1 with flags 0 is read", "header")
    source.check_count(count, "entries", "header")
    if count == 0:
        raise source.error("it holds no tokens", "header")
    if size <= count or size & (size - 1) or mask != size - 1:
        raise source.error(f"{size:,} buckets with mask {mask:#x} cannot hold {count:,} entries", "header")
    expected = _HEADER.size + 4 * size + 9 * count + blob_size
    if expected != len(content):
        state = "truncated" if len(content) < expected else "too long"
        raise source.error(f"the file is {state}: {len(content):,} bytes, not {expected:,}", "header")
    return count, size


def _hashes(
    content: "NDArray[np.uint8]", starts: "NDArray[np.int64]", lengths: "NDArray[np.uint8]"
) -> "NDArray[np.uint32]":
    """The FNV-1a of every key, a column of bytes at a time."""
    import numpy as np

    order = np.argsort(lengths, kind="stable")
    starts, lengths = starts[order], lengths[order]
    hashes = np.full(len(order), _FNV_OFFSET, np.uint32)
    for column, first in enumerate(np.searchsorted(lengths, np.arange(lengths[-1]), "right")):
        hashes[first:] ^= content[starts[first:] + column]
        hashes[first:] *= np.uint32(_FNV_PRIME)
    hashes[order] = hashes.copy()
    return hashes


def _repeats(values: "NDArray[np.integer]") -> "NDArray[np.intp]":
    """The indices of the values that also occur earlier."""
    import numpy as np

    ordered = np.sort(values)
    repeated = np.flatnonzero(ordered[1:] == ordered[:-1]) + 1
    return np.argsort(values, kind="stable")[repeated] if len(repeated) else repeated


def _unfound(buckets: "NDArray[np.int32]", hashes: "NDArray[np.uint32]") -> list[int]:
    """The entries that a lookup would miss: it meets an empty bucket, or the limit on probes, before the entry."""
    import numpy as np

    waiting, at = np.arange(len(hashes)), hashes.astype(np.int64)
    lost: list[int] = []
    for step in range(MAX_PROBES):
        at = (at + step) & (len(buckets) - 1)
        met = buckets[at]
        lost += waiting[met < 0].tolist()
        onward = (met >= 0) & (met != waiting)
        waiting, at = waiting[onward], at[onward]
        if not len(waiting):
            break
    return sorted(lost + waiting.tolist())
