"""Functions on byte strings and other sequences that the standard library lacks."""

from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")


def is_utf8(content: bytes) -> bool:
    """Whether the bytes are whole, valid characters."""
    return content.decode(errors="ignore").encode() == content


def is_subsequence(part: bytes, whole: bytes) -> bool:
    """Whether `part` is `whole` with any number of bytes left out: b"ac" is a subsequence of b"abc"."""
    rest = iter(whole)
    return all(byte in rest for byte in part)


def common_prefix_length(left: Sequence[object], right: Sequence[object]) -> int:
    """How many elements at the start of the two are equal."""
    unequal = (index for index, (one, other) in enumerate(zip(left, right, strict=False)) if one != other)
    return next(unequal, min(len(left), len(right)))


def common_end_lengths(left: Sequence[object], right: Sequence[object]) -> tuple[int, int]:
    """How many elements at the start of the two are equal, and how many of the others at the end."""
    head = common_prefix_length(left, right)
    return head, common_prefix_length(left[head:][::-1], right[head:][::-1])


def even_sample(items: Sequence[Item], most: int) -> Sequence[Item]:
    """At most `most` of the items, at even distances, starting with the first."""
    return items[:: 1 + len(items) // most]
