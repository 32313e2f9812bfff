"""Unigram: a piece becomes the entries whose scores have the highest sum, found by the Viterbi search.

1. Visit each position from the left. The best path that ends there is known by then.
2. Extend that path by each normal or user-defined entry that starts there. If none of them is one character long,
   also extend it by one unknown character, which scores 10 less than the lowest normal entry.
3. An extension replaces the best path to its end only if its sum is strictly higher. So of two paths that tie,
   the one with the longer last token wins.
4. Read the best path back from the piece's end. Its unknown characters are handled as `unknown` says.

    `a` -1, `ab` -1, `bc` -1, `c` -5     "abc"  ->  a bc      taking the longest entry first would lose
    `a` -1, `aa` -1                      "aaa"  ->  a aa      a tie

The same tokens in another order have the same exact sum, so rounding decides between such paths. Engines round
differently, and give different scores to a user-defined entry of n bytes:

    engine                sums                                                        user-defined entry
    sentencepiece         float32. When the sum at the current position is beyond     0.1 * (n - 1)
                          +-100,000, it is subtracted from all the sums
    sentencepiece 0.2.1   a float64 sum is compared with the float32 best, and is     about -0.1
                          then rounded to float32
    tokenizers            float64                                                     there are none
    llama.cpp             float64                                                     0
"""

import operator
from collections.abc import Iterator, Mapping, Sequence
from ctypes import c_float
from functools import cached_property
from typing import NamedTuple

from equivalence.model import EntryType, Unigram, UnigramRules
from equivalence.reference.prefixes import Prefixes
from equivalence.reference.unknown import Found, ids_of, join_unknown

UNKNOWN_PENALTY = 10.0
LARGEST_SUM = 100_000.0
_FLOAT32_MAX, _FLOAT32_TINY = (2 - 2.0**-23) * 2.0**127, 2.0**-126


class Edge(NamedTuple):
    """One token of a path: its characters in the piece, its id (None for an unknown character), and its score."""

    start: int
    end: int
    id: int | None
    score: float


def float32(value: float) -> float:
    """The nearest value that 32 bits can hold."""
    return c_float(value).value


class UnigramEncoder:
    """Encodes a piece by the rules above."""

    def __init__(self, unigram: Unigram) -> None:
        self._unigram = unigram
        # Rule 3: whether an extension's sum beats the best one so far. A simulated fault replaces it.
        self.beats = operator.gt

    def merge(self, piece: bytes) -> list[int]:
        """The ids of a piece."""
        return ids_of(self._unigram, self.tokens(piece))

    def tokens(self, piece: bytes) -> list[Found]:
        """The text and the id of each token of the best path."""
        unigram, text = self._unigram, piece.decode(errors="surrogateescape")
        tokens = [(text[edge.start : edge.end], edge.id) for edge in self.best_path(text)]
        if unigram.rules is not UnigramRules.TOKENIZERS:
            return tokens
        # tokenizers matches the unknown token's own text, and counts it as part of an unknown run. It then looks
        # each whole run up as an entry.
        runs = join_unknown((part, None if i == unigram.unknown_id else i) for part, i in tokens)
        return [(part, self._ids.get(part)) for part, _ in runs]

    def best_path(self, text: str) -> list[Edge]:
        """Rule 4: the path with the highest sum."""
        last = self.last_tokens(text)
        path, end = [], len(text)
        while end:
            path.append(last[end])
            end = last[end].start
        return path[::-1]

    def last_tokens(self, text: str) -> dict[int, Edge]:
        """Rules 1 to 3: the last token of the best path to each position."""
        rules = self._unigram.rules
        adds_in_float32 = rules is UnigramRules.SENTENCEPIECE
        keeps_float32 = adds_in_float32 or rules is UnigramRules.SENTENCEPIECE_0_2_1
        # `sums` has the sum of the best path so far to each position that is not yet visited. `last` has the last
        # token of the best path to each position.
        sums = {0: 0.0}
        last: dict[int, Edge] = {}
        for start in range(len(text)):
            here = sums.pop(start)
            if adds_in_float32 and abs(here) > LARGEST_SUM:
                sums, here = {end: float32(total - here) for end, total in sums.items()}, 0.0
            for edge in self.edges(text, start):
                total = here + edge.score
                if adds_in_float32 or (keeps_float32 and edge.id is None):
                    total = float32(total)
                if edge.end not in sums or self.beats(total, sums[edge.end]):
                    sums[edge.end], last[edge.end] = float32(total) if keeps_float32 else total, edge
        return last

    def edges(self, text: str, start: int) -> Iterator[Edge]:
        """Rule 2: the tokens that can start at a position, the longest first."""
        end = None
        for end, token_id in self._prefixes.at(text, start):
            yield Edge(start, end, token_id, self.scores[token_id])
        if end != start + 1:
            yield Edge(start, start + 1, None, self.unknown_score)

    @cached_property
    def scores(self) -> Sequence[float]:
        """The score that the search gives each id."""
        unigram = self._unigram
        return [
            self._user_defined_score(len(entry)) if kind is EntryType.USER_DEFINED else score
            for entry, score, kind in zip(unigram.entries, unigram.scores, unigram.types, strict=True)
        ]

    @cached_property
    def unknown_score(self) -> float:
        """The score of one unknown character."""
        score = min(self._normal_scores, default=_FLOAT32_MAX) - UNKNOWN_PENALTY
        return score if self._unigram.rules is UnigramRules.TOKENIZERS else float32(score)

    def _user_defined_score(self, byte_count: int) -> float:
        match self._unigram.rules:
            case UnigramRules.SENTENCEPIECE:
                return float32(0.1 * (byte_count - 1))
            case UnigramRules.SENTENCEPIECE_0_2_1:
                return float32(byte_count * self._highest_positive_score) - 0.1
            case _:
                return 0.0

    @cached_property
    def _highest_positive_score(self) -> float:
        return max([_FLOAT32_TINY, *self._normal_scores])

    @property
    def _normal_scores(self) -> list[float]:
        rows = zip(self._unigram.scores, self._unigram.types, strict=True)
        return [score for score, kind in rows if kind is EntryType.NORMAL]

    @cached_property
    def _ids(self) -> Mapping[str, int]:
        return self._unigram.texts_of(EntryType.NORMAL, EntryType.USER_DEFINED)

    @cached_property
    def _prefixes(self) -> Prefixes:
        return Prefixes(self._ids)
