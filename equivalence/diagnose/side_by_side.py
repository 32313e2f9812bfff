"""Lays the right answer and the subject's over the bytes that they spell, so that they can be compared by place."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from equivalence.core.answer import Answer, Pieces, Text
from equivalence.core.case import Case
from equivalence.core.sequences import common_end_lengths
from equivalence.diagnose.effect import piece_bytes, spelled
from equivalence.model import AddedToken, Bpe
from equivalence.model.alphabet import MARKER
from equivalence.reference import Reference

# If more of a text than this is spelled otherwise by its tokens, that part is not lined up character by character.
_LONGEST_LINED_UP = 3000
_UNKNOWN = "\ufffd".encode()


class Placed(NamedTuple):
    """An id or a piece, with the offsets of its bytes."""

    start: int
    stop: int
    token: Hashable


class Spelled(NamedTuple):
    """The bytes that an answer spells, and its ids or pieces. A decoded text has none."""

    data: bytes
    tokens: list[Placed]


def _bytes_of_ids(reference: Reference, ids: Iterable[int]) -> list[bytes]:
    """The bytes of each id. The unknown token is U+FFFD, since the letters of its name are not those of the text."""
    algorithm = reference.model.algorithm
    unknown = (
        algorithm.vocabulary.get(algorithm.unknown_token or b"")
        if isinstance(algorithm, Bpe)
        else algorithm.unknown_id
    )
    return [_UNKNOWN if i == unknown else reference.token_bytes(i) or f"<{i}>".encode() for i in ids]


def _spelled(reference: Reference, answer: Answer) -> Spelled:
    if isinstance(answer, Text):
        return Spelled(spelled(reference, answer) or b"", [])
    tokens: Iterable[Hashable]
    if isinstance(answer, Pieces):
        tokens = parts = list(map(piece_bytes, answer.texts))
    else:
        assert isinstance(answer, list)
        tokens, parts = answer, _bytes_of_ids(reference, answer)
    edges = list(accumulate(map(len, parts), initial=0))
    return Spelled(b"".join(parts), list(map(Placed, edges, edges[1:], tokens)))


class SideBySide:
    """Two answers to one case: ids, pieces or decoded text. `reference` has the faults that were named."""

    def __init__(self, reference: Reference, case: Case, expected: Answer, actual: Answer) -> None:
        self.reference = reference
        self.case = case
        self.are_pieces = isinstance(expected, Pieces)
        if case.wrap and isinstance(expected, list) and isinstance(actual, list):
            first, last = list(reference.model.prefix_ids), list(reference.model.suffix_ids)
            if (
                actual[: len(first)] == first
                and actual[len(first) :][len(actual) - len(first) - len(last) :] == last
            ):
                expected, actual = (ids[len(first) : len(ids) - len(last)] for ids in (expected, actual))
        self.right, self.given = _spelled(reference, expected), _spelled(reference, actual)

    @cached_property
    def cuts(self) -> set[int]:
        """The offsets in the right answer's bytes at which the model cuts the text."""
        ends = {token.stop for token in self.right.tokens}
        if self.are_pieces:
            return ends
        reference = self.reference
        pieces = reference.pieces(self.case.text, self.case.special)
        ids = ([p.id] if isinstance(p, AddedToken) else reference.stages.merge(p) for p in pieces)
        return ends.intersection(accumulate(sum(map(len, _bytes_of_ids(reference, each))) for each in ids))

    def added_tokens_differing(self) -> set[Hashable]:
        """The added tokens that one side has more often than the other."""
        added = {token.id for token in self.reference.model.added_tokens}
        right, given = (
            [t.token for t in side.tokens if t.token in added] for side in (self.right, self.given)
        )
        return {token for token in {*right, *given} if right.count(token) != given.count(token)}

    def located(self, edges: list[int]) -> list[int]:
        """The offsets in the right answer's bytes of these offsets in the text.

        Where the model spells the text otherwise, the first offset is rounded down and the others up.
        """
        ours, theirs, offsets = self._lined_up
        located = []
        for number, edge in enumerate(edges):
            first, last = bisect_left(ours, edge), bisect_right(ours, edge) - 1
            if first <= last:
                at = theirs[last if number else first]
            elif ours[first] - ours[last] == theirs[first] - theirs[last]:
                at = theirs[last] + edge - ours[last]
            else:
                at = theirs[first if number else last]
            located.append(offsets[at])
        return located

    @cached_property
    def _lined_up(self) -> tuple[list[int], list[int], list[int]]:
        """Offsets that correspond, in the text and in the characters that are spelled; and each of those in bytes."""
        characters = self.right.data.decode(errors="surrogateescape")
        sizes = (len(character.encode(errors="surrogateescape")) for character in characters)
        text, other = (each.replace(MARKER, " ") for each in (self.case.text, characters))
        tail, head = common_end_lengths(text[::-1], other[::-1])
        middles = text[head : len(text) - tail], other[head : len(other) - tail]
        pairs = [(0, 0), (head, head)]
        if all(middles) and len(middles[0]) <= _LONGEST_LINED_UP:
            changes = SequenceMatcher(None, *middles, autojunk=False).get_opcodes()
            pairs += ((head + ours, head + theirs) for _, ours, _, theirs, _ in changes)
        pairs += [(len(text) - tail, len(other) - tail), (len(text), len(other))]
        return (
            [ours for ours, _ in pairs],
            [theirs for _, theirs in pairs],
            list(accumulate(sizes, initial=0)),
        )
