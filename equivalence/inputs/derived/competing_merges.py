"""Finds texts in which two merges compete for one token: `a b c`, where `a b` and `b c` are both merges.

If a merge has moved in the order past any merge that competes with it, it has moved past the nearest one. So it is
enough to test each merge against its nearest competitor on either side in the order.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain, compress

import numpy as np
from numpy.typing import NDArray

from equivalence.inputs.derived.entries import completions, space_marker
from equivalence.model import Model, ScoredBpe
from equivalence.reference import Reference
from equivalence.reference.scored_merge import ScoredMerger

Numbers = NDArray[np.int64]

# How many competitors of a merge are tried. The nearest may not show, if a third merge or the split intervenes.
_ROUNDS = 4
_FAR = 1 << 40


def _merges_of(model: Model) -> Sequence[tuple[int, int]]:
    """The pairs of ids that may join, earliest first. With scores, that is the one merge which forms each entry."""
    from equivalence.fast.listing import merge_ids

    if not isinstance(bpe := model.algorithm, ScoredBpe):
        return merge_ids(model.as_bpe())
    merger, ids = ScoredMerger(bpe), bpe.vocabulary
    traces = (merger.trace(bpe.entries[i]) for i in sorted(merger.ranks, key=merger.ranks.__getitem__))
    lasts = dict.fromkeys((trace[-1].left, trace[-1].right) for trace in traces if trace)
    return [(ids[left], ids[right]) for left, right in lasts if left in ids and right in ids]


class CompetingMerges:
    """A model's merges as pairs of ids, earliest first, and the texts in which they compete."""

    def __init__(self, reference: Reference, isolated: Callable[[str], str] | None = None) -> None:
        """`isolated` makes a text from joined tokens. Without it, the marker of a space is just written as a space."""
        from equivalence.fast import FastEncoder

        model = reference.model
        self._encoder = FastEncoder(model)
        self._marker, self._isolated = space_marker(model), isolated
        self._bytes = {token_id: reference.token_bytes(token_id) or b"" for token_id in model.tokens}
        self.merges = _merges_of(model)
        self._left, self._right = np.fromiter(chain.from_iterable(self.merges), np.int64).reshape(-1, 2).T
        self._left_bytes, self._right_bytes = (
            np.fromiter(map(self._bytes.get, ids.tolist()), object) for ids in (self._left, self._right)
        )
        tokens, ids, skip = model.tokens, model.vocabulary, len(model.continuing_prefix)
        made = (ids.get(tokens[left] + tokens[right][skip:], -1) for left, right in self.merges)
        self._made = np.fromiter(made, np.int64)

    def spell(self, ids: Sequence[int]) -> str:
        """A text that holds these tokens' bytes, or the empty string if no text can."""
        return self._text_of(b"".join([self._bytes[token_id] for token_id in ids]))

    def _text_of(self, joined: bytes) -> str:
        try:
            text = joined.decode()
        except UnicodeDecodeError:
            text = next(completions(joined), "")
        if self._isolated:
            return self._isolated(text)
        return text.replace(self._marker, " ") if self._marker else text

    def _formed(self, texts: list[str], ranks: Numbers) -> NDArray[np.bool_]:
        """For each text, whether it is one piece and its ids hold the token that the merge of that rank makes."""
        ids, offsets = self._encoder.encode_flat(texts)
        owners = np.repeat(np.arange(len(texts)), np.diff(offsets))
        formed = np.bincount(owners[ids == self._made[ranks][owners]], minlength=len(texts)) > 0
        unbroken: NDArray[np.bool_] = np.diff(self._encoder.pieces(texts).firsts) == 1
        return formed & unbroken

    @cached_property
    def _neighbours(self) -> tuple[Numbers, Numbers, Numbers]:
        """For each of two sides: the token that each merge shares with its competitors, all merges sorted by such a
        token and then by rank, and each merge's place among those.

        Side 0 holds the merges `b c` that follow an `a b`, and side 1 those that precede it.
        """
        ranks, shared = np.arange(len(self._left)), np.stack([self._right, self._left])
        keys = np.sort(shared[::-1] << 32 | ranks)
        return (
            shared,
            keys,
            np.stack([keys[side].searchsorted(shared[side] << 32 | ranks) for side in (0, 1)]),
        )

    def texts(self, *, later: bool, within: int = _FAR - 1) -> dict[str, int]:
        """For each merge, a text in which it competes with the nearest later merge, or the nearest earlier one.

        Maps each text to the id that the winning merge makes. Competitors more than `within` ranks away are
        ignored.
        """
        left, right, ranks = self._left, self._right, np.arange(len(self._left))
        step = 1 if later else -1
        shared, keys, first_not_earlier = self._neighbours
        # A merge of a token with itself is its own neighbour, and is stepped over.
        places = first_not_earlier + (left == right) if later else first_not_earlier - 1
        found: dict[str, int] = {}
        for _ in range(_ROUNDS if len(ranks) else 0):
            place = places[:, ranks]
            key = np.take_along_axis(keys, place % len(left), axis=1)
            exists = (place >= 0) & (place < len(left)) & (key >> 32 == shared[:, ranks])
            distances = np.where(exists, abs((key & 0xFFFFFFFF) - ranks), _FAR)
            near = distances.min(axis=0) <= within
            ranks, sides = ranks[near], distances.argmin(axis=0)[near]
            others = ranks + step * distances.min(axis=0)[near]
            first, second = np.where(sides, [others, ranks], [ranks, others])
            joined = self._left_bytes[first] + self._right_bytes[first] + self._right_bytes[second]
            texts, winners = list(map(self._text_of, joined.tolist())), np.minimum(ranks, others)
            shown = self._formed(texts, winners)
            found.update(compress(zip(texts, self._made[winners].tolist(), strict=True), shown.tolist()))
            places[sides, ranks] += step
            ranks = ranks[~shown]
        return found
