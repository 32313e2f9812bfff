"""Draws examples from a strategy outside a test. As a program, it prints outlines as JSON for `drawing`."""

import sys
from collections.abc import Iterator
from itertools import count, islice
from typing import TypeVar

import hypothesis
import msgspec
from hypothesis.strategies import SearchStrategy

from equivalence.strategies.outlines import outlines
from equivalence.strategies.parts import Sizes

Example = TypeVar("Example")

# Hypothesis starts a run with the simplest example. In a run of ten or more it keeps the next ones small, and
# later spends most draws on mutations of earlier ones. Runs of nine, less the first, give independent examples.
_RUN_LENGTH = 9
_SETTINGS = hypothesis.settings(
    max_examples=_RUN_LENGTH,
    phases=[hypothesis.Phase.generate],
    database=None,
    deadline=None,
    derandomize=False,
    suppress_health_check=list(hypothesis.HealthCheck),
    verbosity=hypothesis.Verbosity.quiet,
)
# Larger than any model's lists, so that one outline can be filled in for every model.
_ANY_MODEL = Sizes(tokens=1 << 22, classes=1 << 22, added_tokens=1 << 22, replacements=1 << 22)


def examples(strategy: SearchStrategy[Example], seed: int) -> Iterator[Example]:
    """An endless series of examples. They depend on the seed, and on the modules that the process has imported."""
    drawn: list[Example] = []

    @_SETTINGS
    @hypothesis.given(strategy)
    def collect(example: Example) -> None:
        drawn.append(example)

    for run in count():
        hypothesis.seed(f"{seed} {run}")(collect)()
        yield from drawn[1:] or drawn
        drawn.clear()


def print_outlines(seed: int, how_many: int) -> None:
    """Prints outlines that depend only on the seed and on the version of Hypothesis. For a process of its own.

    Hypothesis mixes in the constants that it finds in imported modules outside site-packages. Those are
    forgotten first, so that a source checkout and an installed wheel draw the same.
    """
    for name in [name for name in sys.modules if name.partition(".")[0] == "equivalence"]:
        del sys.modules[name]
    sys.stdout.buffer.write(msgspec.json.encode(list(islice(examples(outlines(_ANY_MODEL), seed), how_many))))
