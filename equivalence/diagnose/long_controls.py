"""Makes the texts that tell apart the causes of a difference on a long text.

One such difference could come from a limit on a run, on a piece or on the whole text, counted in characters, bytes or
tokens. Each text here is about as large as the one that differs, and is unlike it in one of those respects.
"""

from collections.abc import Iterator
from itertools import product
from string import ascii_lowercase, punctuation

from more_itertools import sliced

from equivalence.compare.difference import Difference
from equivalence.core.stage import Stage
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.reference import Reference
from equivalence.triggers.instances import run_of
from equivalence.triggers.trigger import Unit, length

_PIECE = 50
# The length at which a stack overflows varies a little from text to text.
_MARGIN = 1.1


def cut_controls(text: str) -> list[str]:
    """Texts on which characters, bytes and UTF-16 units count differently, and one with line ends to cut at."""
    lines = run_of("A line.\n", len(text) - 14) + " internationalization"
    wide = run_of("\u4e2d\u6587", length(text, Unit.BYTES) + 6, Unit.BYTES)
    return ["\U0001f600" * 5 + text[5:], "\U0001f600" * 5 + text[20:], wide, lines]


def failure_controls(smallest: Difference, facts: ModelFacts) -> Iterator[str]:
    """Yields the text with its runs broken up, long words of few tokens, a run of letters and a run of punctuation."""
    text = smallest.case.text
    size = int(len(text) * _MARGIN)
    yield "a1".join(sliced(run_of(text, size), _PIECE))
    words = (entry for entry in facts.entries().values() if entry.isascii() and entry.strip(" ").isalpha())
    yield run_of(" " + max(words, key=len, default="a").strip(), size)
    # A hang on a long piece often comes from its merges, and these runs have none.
    if smallest.failure is not Stage.TIMEOUT:
        units = (_unmerged(kind, facts.reference) for kind in (ascii_lowercase, punctuation))
        yield from (run_of(unit, int(length(text, Unit.BYTES) * _MARGIN)) for unit in units if unit)


def _unmerged(characters: str, reference: Reference) -> str | None:
    """Two of the characters that never merge when repeated. Even a quadratic subject is quick on such a run."""
    pairs = map("".join, product(characters, repeat=2))
    return next((pair for pair in pairs if len(reference.encode(pair * 8)) >= 16), None)
