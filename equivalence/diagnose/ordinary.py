"""Measures how much ordinary text a difference touches, on the prose and code that ship with the package."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from more_itertools import map_reduce

from equivalence.inputs.fixtures.samples import sample_texts

# A line holds its line break, and any blank lines after it.
_LINE = re.compile(r"[^\n]+\n*")


class Touch(NamedTuple):
    """How many of a sample's lines a difference touches."""

    touched: int
    lines: int


@cache
def ordinary_lines() -> list[tuple[str, str]]:
    """Each line of the samples, after the name of its sample, such as `prose/greek` or `code/rust`."""
    samples = (item for item in sample_texts().items() if not item[0].startswith("recipes/"))
    return [(name, line) for name, text in samples for line in _LINE.findall(text)]


def touched_by_sample(differ: Callable[[Sequence[str]], Iterable[object]]) -> dict[str, Touch]:
    """How much of each sample is touched. `differ` is given all the lines at once, and says which of them differ."""
    names, lines = zip(*ordinary_lines(), strict=True)
    rows = zip(names, differ(lines), strict=True)
    marks = map_reduce(rows, lambda row: row[0], lambda row: bool(row[1]))
    return {name: Touch(sum(touched), len(touched)) for name, touched in marks.items()}
