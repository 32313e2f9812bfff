"""Sorts a wrong answer by what is wrong with it, and finds the cuts that would give a wrong list of ids."""

from collections.abc import Iterable
from enum import IntEnum
from itertools import accumulate, combinations, pairwise
from typing import NamedTuple

from equivalence.core.answer import Answer, Failure, Pieces, Text, same
from equivalence.core.case import Case
from equivalence.core.sequences import is_subsequence
from equivalence.core.stage import Stage
from equivalence.model import AddedToken
from equivalence.reference import Reference

_MOST_NEW_CUTS = 8


class Damage(IntEnum):
    """What a wrong answer does to the text, from the least harm to the most."""

    SAME_TEXT = 0
    TEXT_LOST = 1
    OTHER_TEXT = 2


# The damage of an answer, or the stage of a failure.
Effect = Damage | Stage


def piece_bytes(piece: str | bytes | AddedToken) -> bytes:
    """The bytes of a piece. In a text, a surrogate may escape one byte, or be half of a pair that a subject cut."""
    if isinstance(piece, bytes):
        return piece
    text = piece.content if isinstance(piece, AddedToken) else piece
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")


def bytes_of_tokens(reference: Reference, ids: Iterable[int]) -> list[bytes]:
    """The bytes of each token. An id that names nothing has none."""
    return [reference.token_bytes(token_id) or b"" for token_id in ids]


def spelled(reference: Reference, answer: Answer) -> bytes | None:
    """The bytes that ids, pieces or a decoded text stand for. None if an id names nothing, and for other answers."""
    match answer:
        case list():
            tokens = list(map(reference.token_bytes, answer))
            return None if None in tokens else b"".join(filter(None, tokens))
        case Pieces(texts):
            return b"".join(map(piece_bytes, texts))
        case Text(text):
            return text.encode(errors="surrogatepass")
    return None


def effect_of(reference: Reference, expected: Answer, actual: Answer) -> Effect | None:
    """What is wrong with the actual answer. None if nothing is."""
    if same(expected, actual):
        return None
    if isinstance(actual, Failure):
        return actual.stage
    right, given = spelled(reference, expected), spelled(reference, actual)
    if right is None or given is None:
        return Damage.OTHER_TEXT
    if right == given:
        return Damage.SAME_TEXT
    return Damage.TEXT_LOST if right.startswith(given) or is_subsequence(given, right) else Damage.OTHER_TEXT


class Recut(NamedTuple):
    """A change to a text's split: the cuts that are added and those that are removed, as offsets in bytes."""

    added: frozenset[int]
    removed: frozenset[int]


class SplitText:
    """A text's bytes with the reference's cuts. `cuts` is None if the pieces are not simply the text, cut up."""

    def __init__(self, reference: Reference, case: Case) -> None:
        self._reference = reference
        self.data = case.text.encode(errors="replace")
        pieces = reference.pieces(case.text, case.special)
        plain = [piece for piece in pieces if isinstance(piece, bytes)]
        lossless = len(plain) == len(pieces) and b"".join(plain) == self.data and not case.wrap
        self.cuts = ends(plain) if lossless else None

    def ids(self, cuts: Iterable[int]) -> list[int]:
        """The ids that the text has if it is cut at these offsets, and at its end."""
        spans = pairwise(sorted({0, len(self.data), *cuts}))
        return [i for start, stop in spans for i in self._reference.stages.merge(self.data[start:stop])]

    def recut_giving(self, actual: list[int]) -> Recut | None:
        """The change of the split, with at most two new cuts, that gives these ids. None if there is none."""
        if self.cuts is None or spelled(self._reference, actual) != self.data:
            return None
        theirs = ends(bytes_of_tokens(self._reference, actual))
        ours = ends(bytes_of_tokens(self._reference, self.ids(self.cuts)))
        between_characters = (end for end in theirs - self.cuts if self.data[end] & 0xC0 != 0x80)
        possible = sorted(between_characters, key=lambda end: (end in ours, -end))[:_MOST_NEW_CUTS]
        for added in (added for count in range(3) for added in combinations(possible, count)):
            if self.ids([*self.cuts & theirs, *added]) == actual:
                return Recut(frozenset(added), frozenset(self.cuts - theirs))
        return None

    def hides(self, recut: Recut) -> bool:
        """Whether the change would alter this text's pieces and leave its ids as they are."""
        if self.cuts is None or max(recut.added, default=0) >= len(self.data):
            return False
        changed = self.cuts - recut.removed | recut.added | {len(self.data)}
        return changed != self.cuts and self.ids(changed) == self.ids(self.cuts)


def ends(parts: Iterable[bytes]) -> set[int]:
    """The offset at which each part ends."""
    return set(accumulate(map(len, parts)))
