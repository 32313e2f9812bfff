"""Finds the texts in which a Unigram model's best path beats another by least, or ties with it.

Take entries `c` and `cx`, and entries `b` and `xb`. The text `cxb` has the paths `cx b` and `c xb`, and the first
leads by

    (score of cx - score of c) - (score of xb - score of b)

So for each `x`, sorting the two differences brings the closest contests together. If an entry's score is wrong by
more than the margin of a contest that it is in, and in the direction of the loser, that text changes. Where `c xb`
wins, taking the longest entry first loses.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from equivalence.inputs.derived.word_parts import WordParts
from equivalence.model import EntryType, Model, Unigram
from equivalence.reference.unigram import UnigramEncoder

Numbers = NDArray[np.int64]

# How many contests are tried for each entry. The closest may not show, if a third path beats both.
_ROUNDS = 4


class Contest(NamedTuple):
    """A text, by how much its best path beats another, and whether that other starts with a longer entry."""

    margin: float
    text: str
    greedy_loses: bool


class _Extensions(NamedTuple):
    """Pairs of entries, of which the long one is the short one and some `x`. They are sorted by `keys`."""

    short: Numbers
    long: Numbers
    # A number for the `x`.
    shared: Numbers
    # One number that orders the pairs by `x`, and then by how much more the long entry scores.
    keys: NDArray[np.complex128]


def _extensions(ids: Mapping[str, int], scores: NDArray[np.float64]) -> Iterator[_Extensions]:
    """The pairs `c`, `cx` and then the pairs `b`, `xb`."""
    # Each entry is cut in two at each place. A part that is no entry gets a number beyond the ids.
    numbers = defaultdict(count(len(scores)).__next__, ids)
    heads = np.fromiter((numbers[entry[:at]] for entry in ids for at in range(1, len(entry))), np.int64)
    tails = np.fromiter((numbers[entry[at:]] for entry in ids for at in range(1, len(entry))), np.int64)
    wholes = np.repeat(np.fromiter(ids.values(), np.int64), [max(len(entry) - 1, 0) for entry in ids])
    for part, rest in ((heads, tails), (tails, heads)):
        is_entry = part < len(scores)
        short, long, shared = part[is_entry], wholes[is_entry], rest[is_entry]
        # numpy orders complex numbers by their real part first.
        keys = shared + 1j * (scores[long] - scores[short])
        order = np.argsort(keys, kind="stable")
        yield _Extensions(short[order], long[order], shared[order], keys[order])


def _nearest(own: _Extensions, other: _Extensions) -> tuple[Numbers, Numbers]:
    """Pairs each row of `own` with the two rows of `other` on either side of it that have the same `x`."""
    rows = np.repeat(np.arange(len(own.keys)), 4)
    places = other.keys.searchsorted(own.keys)[rows] + np.tile([-2, -1, 0, 1], len(own.keys))
    inside = (places >= 0) & (places < len(other.keys))
    rows, places = rows[inside], places[inside]
    same = own.shared[rows] == other.shared[places]
    return rows[same], places[same]


class CompetingPaths:
    """The close contests of one Unigram model."""

    def __init__(self, model: Model, unigram: Unigram, parts: WordParts) -> None:
        from equivalence.fast import FastEncoder

        self._encoder, self._parts = FastEncoder(model), parts
        self._texts = [entry.decode() for entry in unigram.entries]
        scores = np.array(UnigramEncoder(unigram).scores, np.float64)
        left, right = _extensions(unigram.texts_of(EntryType.NORMAL, EntryType.USER_DEFINED), scores)
        pairs = np.concatenate([_nearest(left, right), _nearest(right, left)[::-1]], axis=1)
        lefts, rights = np.divmod(np.unique(pairs[0] << 32 | pairs[1]), 1 << 32)
        leads = left.keys[lefts].imag - right.keys[rights].imag
        order = np.argsort(abs(leads), kind="stable")
        lefts, rights, leads = lefts[order], rights[order], leads[order]
        long_first = np.stack([left.long[lefts], right.short[rights]], axis=1)
        short_first = np.stack([left.short[lefts], right.long[rights]], axis=1)
        # A row for each contest, the closest first: the two entries that should win, and the two that should lose.
        self._entries = np.where(
            leads[:, None] > 0, np.hstack([long_first, short_first]), np.hstack([short_first, long_first])
        )
        self._leads = leads

    def closest(self) -> list[Contest]:
        """For each entry, the contest that it wins by least and the one that it loses by least. Closest first."""
        # A role is an entry as a winner, or as a loser.
        roles = self._entries * 2 + [0, 0, 1, 1]
        filled = np.zeros(2 * len(self._texts), bool)
        untried = np.ones(len(roles), bool)
        found: list[Contest] = []
        for _ in range(_ROUNDS):
            rows, columns = np.nonzero(untried[:, None] & ~filled[roles])
            firsts = np.unique(roles[rows, columns], return_index=True)[1]
            chosen = np.union1d(rows[firsts], np.flatnonzero(untried & (self._leads == 0))[:20_000])
            untried[chosen] = False
            spelt = (self._texts[a] + self._texts[b] for a, b in self._entries[chosen, :2].tolist())
            texts = list(map(self._parts.isolated, spelt))
            shown = self._decided(texts, self._entries[chosen])
            filled[roles[chosen[shown]]] = True
            rows_found = zip(self._leads[chosen].tolist(), texts, shown.tolist(), strict=True)
            found += (Contest(abs(lead), text, lead < 0) for lead, text, kept in rows_found if kept)
        return sorted(found)

    def _decided(self, texts: list[str], entries: Numbers) -> NDArray[np.bool_]:
        """For each text, whether its ids hold one of the two paths. Rounding may favour the one that should lose."""
        ids, offsets = self._encoder.encode_flat(texts)
        owners = np.repeat(np.arange(len(texts)), np.diff(offsets))[:-1]
        holds = np.zeros(len(owners), bool)
        for first in (0, 2):
            holds |= (ids[:-1] == entries[owners, first]) & (ids[1:] == entries[owners, first + 1])
        return np.bincount(owners[holds], minlength=len(texts)) > 0


def runs_that_tie(unigram: Unigram) -> list[str]:
    """The characters and other units `u` for which `uu` is an entry. Paths through a run of one have equal sums."""
    entries = unigram.texts_of(EntryType.NORMAL, EntryType.USER_DEFINED)
    doubled = (entry[: len(entry) // 2] for entry in entries if entry[: len(entry) // 2] * 2 == entry)
    units = (unit[: (unit * 2).index(unit, 1)] for unit in doubled if unit)
    return sorted(dict.fromkeys(units), key=len)
