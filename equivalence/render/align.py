"""Lines up the tokens, or the pieces, of a diff's two sides."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

from equivalence.render.text import is_right_to_left, visible_bytes
from equivalence.report.records import Diff, Side


@dataclass(frozen=True)
class DiffItem:
    """A token or a piece. `size` exceeds the length of `content` where only its start was kept."""

    content: bytes
    size: int
    id: int | None = None
    unknown: bool = False

    def label(self, *, ascii_only: bool = False, isolated: bool = False) -> str:
        """Unless the label is `isolated`, right-to-left text is escaped: it would reorder the whole row."""
        if self.unknown:
            return "(no such id)"
        reorders = not isolated and is_right_to_left(self.content.decode("utf-8", "replace"))
        return visible_bytes(self.content, size=self.size, ascii_only=ascii_only or reorders)


@dataclass(frozen=True)
class ItemGroup:
    """One item that both sides have, or what each has between two places where they agree."""

    expected: list[DiffItem]
    actual: list[DiffItem]

    @property
    def same(self) -> bool:
        return self.expected == self.actual


@dataclass(frozen=True)
class Alignment:
    """`before` items that agree precede the groups, and `after` items of each side follow them."""

    groups: list[ItemGroup]
    before: int
    after: tuple[int, int]

    @property
    def same(self) -> bool:
        return all(group.same for group in self.groups)


def align_tokens(diff: Diff) -> Alignment:
    def items(side: Side) -> list[DiffItem]:
        return [DiffItem(bytes.fromhex(t.hex), len(t.hex) // 2, t.id, t.unknown) for t in side.tokens]

    counts = (diff.expected.token_count, diff.actual.token_count)
    return _alignment(items(diff.expected), items(diff.actual), diff.tokens_before, counts)


def align_pieces(diff: Diff) -> Alignment:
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
    """By position while both spell the same bytes, and from there on by longest common runs."""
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
    left = right = 1
    while left <= len(expected) and right <= len(actual):
        ours, theirs = (b"".join(item.content for item in side) for side in (expected[:left], actual[:right]))
        if len(ours) == len(theirs):
            return (left, right) if ours == theirs else None
        left, right = (left + 1, right) if len(ours) < len(theirs) else (left, right + 1)
    return None
