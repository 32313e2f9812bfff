"""Aligns the expected tokens or pieces of a diff with the actual ones."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

from equivalence.render.text import token_text, visible_bytes
from equivalence.report.records import Diff, Side


@dataclass(frozen=True)
class DiffItem:
    """A token or a piece. `size` is its full length, which exceeds that of `content` if only its start was kept."""

    content: bytes
    size: int
    id: int | None = None
    unknown: bool = False

    def label(self, *, ascii_only: bool = False, isolated: bool = False) -> str:
        """Returns the item as quoted text.

        Right-to-left text is escaped, since it would reorder the whole row, unless the caller displays the
        label `isolated`.
        """
        if self.unknown:
            return "(no such id)"
        return (visible_bytes if isolated else token_text)(
            self.content, size=self.size, ascii_only=ascii_only
        )


@dataclass(frozen=True)
class ItemGroup:
    """One item that both sides share, or the items that each side has between two places where they agree."""

    expected: list[DiffItem]
    actual: list[DiffItem]

    @property
    def same(self) -> bool:
        """Whether both sides have the same items here."""
        return self.expected == self.actual


@dataclass(frozen=True)
class Alignment:
    """The part of a diff that is shown. `before` counts the equal items before it, and `after` each side's after it."""

    groups: list[ItemGroup]
    before: int
    after: tuple[int, int]

    @property
    def same(self) -> bool:
        """Whether both sides agree on everything that is shown."""
        return all(group.same for group in self.groups)


def align_tokens(diff: Diff) -> Alignment:
    """Aligns the tokens of a diff."""

    def items(side: Side) -> list[DiffItem]:
        return [DiffItem(bytes.fromhex(t.hex), len(t.hex) // 2, t.id, t.unknown) for t in side.tokens]

    counts = (diff.expected.token_count, diff.actual.token_count)
    return _alignment(items(diff.expected), items(diff.actual), diff.tokens_before, counts)


def align_pieces(diff: Diff) -> Alignment:
    """Aligns the pieces of a diff."""

    def items(side: Side) -> list[DiffItem]:
        sizes = side.piece_sizes[: len(side.pieces)]
        return [
            DiffItem(bytes.fromhex(p), size or len(p) // 2) for p, size in zip_longest(side.pieces, sizes)
        ]

    counts = (diff.expected.piece_count, diff.actual.piece_count)
    return _alignment(items(diff.expected), items(diff.actual), diff.pieces_before, counts)


def _alignment(
    expected: list[DiffItem], actual: list[DiffItem], before: int, counts: tuple[int, int]
) -> Alignment:
    after = (max(0, counts[0] - before - len(expected)), max(0, counts[1] - before - len(actual)))
    return Alignment(_groups(expected, actual), before, after)


def _groups(expected: list[DiffItem], actual: list[DiffItem]) -> list[ItemGroup]:
    """Groups the items by byte position while both sides spell the same bytes, and then by longest common runs."""
    groups = []
    while meeting := _first_common_cut(expected, actual):
        left, right = meeting
        groups.append(ItemGroup(expected[:left], actual[:right]))
        expected, actual = expected[left:], actual[right:]
    for tag, start, stop, other_start, other_stop in SequenceMatcher(
        None, expected, actual, False
    ).get_opcodes():
        if tag == "equal":
            groups += [ItemGroup([item], [item]) for item in expected[start:stop]]
        else:
            groups.append(ItemGroup(expected[start:stop], actual[other_start:other_stop]))
    return groups


def _first_common_cut(expected: list[DiffItem], actual: list[DiffItem]) -> tuple[int, int] | None:
    """Returns how many items of each side lead to their first shared boundary. None if their bytes differ first."""
    left = right = 1
    while left <= len(expected) and right <= len(actual):
        ours, theirs = (b"".join(item.content for item in side) for side in (expected[:left], actual[:right]))
        if len(ours) == len(theirs):
            return (left, right) if ours == theirs else None
        left, right = (left + 1, right) if len(ours) < len(theirs) else (left, right + 1)
    return None
