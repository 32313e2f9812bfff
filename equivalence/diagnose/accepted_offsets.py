"""Decides whether offsets are wrong only in the way that the accepted triggers in the text are.

Read from left to right, each start and end of a span is off by some amount. That amount may change only at a
trigger, and only by as much as it does on the trigger's own instances.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from equivalence.core.answer import Answer, Spans

# With more triggers than this in one token, only sums of the first so many are tried.
_MOST_IN_A_TOKEN = 64


class Jump(NamedTuple):
    """The offsets from `start` to `stop`, between which the error changes by `size`."""

    start: int
    stop: int
    size: int


class OffsetSite(NamedTuple):
    """One place at which a text holds a trigger, and the sizes of the jumps that are accepted there."""

    start: int
    stop: int
    sizes: Collection[int]


def jumps(expected: Answer, actual: Answer) -> Iterator[Jump]:
    """Yields each change of the error. A wrong number of spans is one jump that no trigger accepts."""
    if not (
        isinstance(expected, Spans) and isinstance(actual, Spans) and len(expected.spans) == len(actual.spans)
    ):
        yield Jump(-1, -1, 0)
        return
    rows = zip(chain([0], *expected.spans), chain([0], *actual.spans), strict=True)
    for (before, given_before), (at, given) in pairwise(rows):
        if size := (given - at) - (given_before - before):
            yield Jump(min(before, at), max(before, at), size)


def offsets_follow(expected: Answer, actual: Answer, sites: Sequence[OffsetSite]) -> bool:
    """Whether each jump is at a trigger, and is the sum of at most one accepted jump for each trigger there."""
    sites = sorted(sites, key=lambda site: site.start)
    starts, reach = [site.start for site in sites], list(accumulate((site.stop for site in sites), max))
    for start, stop, size in jumps(expected, actual):
        near = sites[bisect_left(reach, start) : bisect_right(starts, stop)]
        # A token that only borders on a trigger has none of it.
        within = [site for site in near if start == stop or (site.start < stop and start < site.stop)]
        sums = {0}
        for site in within[:_MOST_IN_A_TOKEN]:
            sums |= {total + each for total in sums for each in site.sizes}
        if not size or size not in sums:
            return False
    return True
