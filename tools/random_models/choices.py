"""Small strategies from which the others are made."""

from collections.abc import Sequence
from functools import cache
from typing import TypeVar

from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

Item = TypeVar("Item")


@cache
def chance(percent: int) -> SearchStrategy[bool]:
    """True about this often. It shrinks to False."""
    return st.sampled_from([False] * (100 - percent) + [True] * percent)


def some(items: SearchStrategy[Item], counts: Sequence[int]) -> SearchStrategy[tuple[Item, ...]]:
    """A tuple whose length is one of `counts`. Repeat a count to make it likelier."""
    return st.sampled_from(counts).flatmap(lambda count: st.tuples(*[items] * count))


def weighted(*choices: tuple[int, SearchStrategy[Item]]) -> SearchStrategy[Item]:
    """One of the strategies, each given with its weight."""
    return st.sampled_from([one for weight, one in choices for _ in range(weight)]).flatmap(lambda one: one)


def picks(items: Sequence[Item], fewest: int, most: int) -> SearchStrategy[list[Item]]:
    """A list of up to 256 kinds of item. It is one draw of bytes, many times quicker than `lists(sampled_from)`."""
    codes = st.binary(min_size=fewest, max_size=most)
    return codes.map(lambda drawn: [items[code * len(items) >> 8] for code in drawn])
