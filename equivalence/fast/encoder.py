"""`FastEncoder`, which runs the compiled stages in turn."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, filterfalse, pairwise

import numpy as np

from equivalence.errors import InexpressibleError
from equivalence.fast.jit import Array
from equivalence.fast.merger import MergeTables, merge_pieces
from equivalence.fast.pieces import PackedPieces, starts_of, unpack
from equivalence.fast.segments import Segmenter, Segments
from equivalence.fast.splitter import FastSplitter
from equivalence.fast.vocabulary import compiled_merger
from equivalence.model import Model
from equivalence.reference import stages_of

# Texts go through the kernels in groups of about this many characters, which bounds the working memory.
GROUP_CHARACTERS = 1 << 23


class FastEncoder:
    """Gives the same ids as the reference for any model, as uint32 arrays. One encoder may serve many threads.

    A stage that cannot be compiled is run by the reference, and `plan` says which and why.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._stages = stages_of(model)
        self._segmenter = Segmenter(model)
        self._splitter = FastSplitter(model, needs_origins=self._segmenter.needs_origins)

    @property
    def plan(self) -> str:
        """Says which stages are compiled, for example "split: compiled; merge: compiled"."""
        stages = {
            "split": self._splitter.obstacle,
            "merge": self._merger if isinstance(self._merger, str) else None,
        }
        if self.model.normalizers:
            stages = {"normalize": "never compiled", **stages}
        return "; ".join(
            f"{name}: reference ({why})" if why else f"{name}: compiled" for name, why in stages.items()
        )

    def encode(self, text: str, special: bool = False, wrap: bool = False) -> Array:
        """The ids of a text. `special` recognises special tokens, and `wrap` adds the post-processor's tokens."""
        return self._encode_group([text], special, wrap)[0]

    def encode_batch(self, texts: Iterable[str], special: bool = False, wrap: bool = False) -> list[Array]:
        """The ids of each text, as views of one array."""
        ids, offsets = self.encode_flat(texts, special, wrap)
        return [ids[start:stop] for start, stop in pairwise(offsets.tolist())]

    def encode_flat(
        self, texts: Iterable[str], special: bool = False, wrap: bool = False
    ) -> tuple[Array, Array]:
        """All the ids end to end, and offsets: those of text `i` are `ids[offsets[i] : offsets[i + 1]]`."""
        results = [self._encode_group(group, special, wrap) for group in groups_of(texts)]
        if len(results) == 1:
            return results[0]
        lengths = np.concatenate([np.diff(offsets) for _, offsets in results])
        return np.concatenate([ids for ids, _ in results]), starts_of(lengths)

    def pieces(self, texts: Sequence[str], special: bool = False) -> tuple[Segments, PackedPieces]:
        """Runs every stage before merging. Returns the segments, and their pieces with one text for each segment."""
        # Surrogates are rare, so they are normally detected only when a segment fails to encode. If the reference
        # handles the text before that, they must be looked for first.
        if not (self.model.normalizers or self._splitter.obstacle or self._segmenter.cuts(special)):
            with suppress(UnicodeEncodeError):
                return self._split(texts, special)
        elif not _has_surrogate(texts):
            return self._split(texts, special)
        return self._split([*map(self._stages.scalars, texts)], special)

    def _split(self, texts: Sequence[str], special: bool) -> tuple[Segments, PackedPieces]:
        segments = self._segmenter.segments(texts, special)
        return segments, self._splitter.split(segments)

    @cached_property
    def _merger(self) -> MergeTables | str:
        """The compiled merger, or why there is none."""
        try:
            return compiled_merger(self.model.as_bpe())
        except InexpressibleError as error:
            return str(error)

    def _encode_group(self, texts: Sequence[str], special: bool, wrap: bool) -> tuple[Array, Array]:
        segments, pieces = self.pieces(texts, special)
        ids, offsets = self._merge(pieces)
        if segments.counts:
            ids = np.insert(ids, offsets[segments.token_places], segments.token_ids)
            offsets += np.searchsorted(segments.token_places, np.arange(len(offsets)))
            counts = np.ones(len(texts), np.int64)
            counts[list(segments.counts)] = list(segments.counts.values())
            offsets = offsets[starts_of(counts)]
        if wrap:
            prefix, suffix = self.model.prefix_ids, self.model.suffix_ids
            ends = np.column_stack([offsets[:-1], offsets[1:]])
            places = np.repeat(ends, [len(prefix), len(suffix)], axis=1).ravel()
            ids = np.insert(ids, places, np.tile(np.array(prefix + suffix, np.uint32), len(texts)))
            offsets += np.arange(len(offsets)) * len(prefix + suffix)
        return ids, offsets

    def _merge(self, pieces: PackedPieces) -> tuple[Array, Array]:
        if isinstance(self._merger, MergeTables):
            return merge_pieces(self._merger, pieces)
        merged = [self._stages.merge(piece) if piece else () for piece in unpack(pieces.data, pieces.spans)]
        offsets = starts_of(np.fromiter(map(len, merged), np.int64, len(merged)))
        return np.fromiter(chain.from_iterable(merged), np.uint32), offsets[pieces.firsts]


def _has_surrogate(texts: Sequence[str]) -> bool:
    try:
        "".join(filterfalse(str.isascii, texts)).encode("utf-16-le")
    except UnicodeEncodeError:
        return True
    return False


def groups_of(texts: Iterable[str]) -> Iterator[Sequence[str]]:
    """Divides texts into groups of about GROUP_CHARACTERS. There is always at least one group, even if it is
    empty.
    """
    if isinstance(texts, str):
        raise TypeError("Expected several texts but got one str. Put it in a list.")
    if isinstance(texts, list) and sum(map(len, texts)) <= GROUP_CHARACTERS:
        yield texts
        return
    group: list[str] = []
    size = 0
    for text in texts:
        if group and size + len(text) > GROUP_CHARACTERS:
            yield group
            group, size = [], 0
        group.append(text)
        size += len(text) + 1
    yield group
