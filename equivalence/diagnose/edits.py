"""Edits: how the text that a wrong answer spells differs from the right one."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from equivalence.core.sequences import common_end_lengths, common_prefix_length, is_subsequence
from equivalence.triggers.trigger import Unit

# At most this many ways to line two texts up are followed at once.
_MOST_ALIGNMENTS = 64


class Edit(NamedTuple):
    """The bytes from `start` to `stop` of the right text, and what stands in their place in the wrong one."""

    start: int
    stop: int
    new: bytes


def edit_between(right: bytes, given: bytes) -> Edit:
    """The shortest edit of whole characters that turns one text into the other."""
    one, other = _characters(right), _characters(given)
    head, tail = common_end_lengths(one, other)
    before, after = len(_bytes(one[:head])), len(_bytes(one[len(one) - tail :]))
    return Edit(before, len(right) - after, given[before : len(given) - after])


def edits_giving(right: bytes, given: bytes, possible: Iterable[Edit]) -> list[Edit] | None:
    """Those of the possible edits that turn `right` into `given`, in order. None if no choice of them does."""
    # For each pair of offsets up to which the two texts can be made equal: the last edit, and those before it.
    reached: dict[tuple[int, int], tuple | None] = {(0, 0): None}  # type: ignore[type-arg]
    for edit in sorted(set(possible)):
        further = {}
        for (at, their_at), chain in reached.items():
            their_start = their_at + edit.start - at
            if edit.start < at:
                further[at, their_at] = chain
            elif right[at : edit.start] == given[their_at:their_start]:
                if given.startswith(edit.new, their_start):
                    further.setdefault((edit.stop, their_start + len(edit.new)), (edit, chain))
                further.setdefault((edit.start, their_start), chain)
        nearest = sorted(further, key=lambda pair: abs(pair[1] - pair[0] - len(given) + len(right)))
        reached = {pair: further[pair] for pair in nearest[:_MOST_ALIGNMENTS]}
    for (at, their_at), chain in reached.items():
        if right[at:] == given[their_at:]:
            edits = []
            while chain:
                edit, chain = chain
                edits.append(edit)
            return edits[::-1]
    return None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())


# What may be true of the part that an edit takes out and the part that it puts in. A trait whose
# value is None is never part of a shape.
_TRAITS: Mapping[str, Callable[[str, str], object]] = {
    "new text": lambda _, new: new,
    "new length": lambda _, new: len(new),
    "change of length": lambda old, new: len(new) - len(old),
    "keeps the start": lambda old, new: old.startswith(new) or None,
    "keeps the end": lambda old, new: old.endswith(new) or None,
    "only removes": lambda old, new: is_subsequence(_bytes(new), _bytes(old)) or None,
    "only inserts": lambda old, new: is_subsequence(_bytes(old), _bytes(new)) or None,
    "only changes case or form": lambda old, new: _folded(old) == _folded(new) or None,
}


@dataclass(frozen=True)
class EditShape:
    """What the edits of one trigger's instances have in common, such as "all but the first character is removed"."""

    # So many characters or bytes at the start and at the end are left as they are.
    head: int
    tail: int
    unit: Unit
    traits: Mapping[str, object]

    @classmethod
    def of(cls, texts: Sequence[tuple[bytes, bytes]], unit: Unit = Unit.CHARACTERS) -> "EditShape | None":
        """The shape of these pairs of a right text and a given one. None if each pair is equal."""
        pairs = [(_in(unit, right), _in(unit, given)) for right, given in texts if right != given]
        if not pairs:
            return None
        head = min(common_prefix_length(right, given) for right, given in pairs)
        tail = min(common_prefix_length(right[head:][::-1], given[head:][::-1]) for right, given in pairs)
        middles = [[text[head : len(text) - tail] for text in pair] for pair in pairs]
        values = {name: {trait(*middle) for middle in middles} for name, trait in _TRAITS.items()}
        shared = {name: seen.pop() for name, seen in values.items() if len(seen) == 1 and None not in seen}
        return cls(head, tail, unit, shared)

    def fits(self, right: bytes, given: bytes) -> bool:
        """Whether the edit from `right` to `given` has this shape."""
        one, other = _in(self.unit, right), _in(self.unit, given)
        old, new = (text[self.head : len(text) - self.tail] for text in (one, other))
        kept = one[: self.head] + new + one[len(one) - self.tail :] == other
        return kept and all(_TRAITS[name](old, new) == value for name, value in self.traits.items())


def _in(unit: Unit, data: bytes) -> str:
    """The text with one character for each unit."""
    return data.decode("latin-1") if unit is Unit.BYTES else _characters(data)


def _characters(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
