"""Shows that a wrong answer comes from an earlier text, where a fresh process cannot show it.

A careless cache gives one word the ids of another that it saw before. That looks like a normalizer if the subject is a
callable, which cannot be restarted, or if both words are in one text. But a normalizer always turns the same word into
the other, and a cache goes by which came first. So new pairs of words like those two are asked in both orders.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from string import ascii_lowercase
from typing import NamedTuple

from equivalence.compare.difference import Difference
from equivalence.core.case import Encode
from equivalence.diagnose.effect import spelled
from equivalence.diagnose.probe import SubjectProbe
from equivalence.faults.simulation import Simulation

_WORD = re.compile(r" ?\w+")


class Confusion(NamedTuple):
    """The subject gave a word the ids of `earlier`, which it had just encoded."""

    earlier: str
    difference: Difference


def shifted(text: str, by: int) -> str:
    """The text with each ASCII letter moved along the alphabet, and with other punctuation."""
    turned = ascii_lowercase[by:] + ascii_lowercase[:by]
    letters = ascii_lowercase + ascii_lowercase.upper()
    return text.translate(str.maketrans(letters + "!.,#", turned + turned.upper() + "?;:&"))


def confusion(wrong: Difference, baseline: Simulation, probe: SubjectProbe) -> Confusion | None:
    """An example, if the subject confuses words like those of `wrong` whichever of the two comes first."""
    if not isinstance(wrong.case.op, Encode) or not isinstance(wrong.actual, list):
        return None
    answers = (baseline.answer(wrong.case), wrong.actual)
    right, given = (
        _WORD.findall((spelled(baseline.correct, a) or b"").decode(errors="replace")) for a in answers
    )
    words = next(((one, other) for one, other in zip(right, given, strict=False) if one != other), None)
    if words is None:
        return None
    example = None
    for order, shifts in ((words, (5, 11, 17)), (words[::-1], (7, 13, 19))):
        if not (example := next(_confused(order, shifts, wrong, baseline, probe), None)):
            break
    return example


def _confused(
    words: tuple[str, ...],
    shifts: tuple[int, ...],
    wrong: Difference,
    baseline: Simulation,
    probe: SubjectProbe,
) -> Iterator[Confusion]:
    """Asks about pairs like `words`, and yields those whose second word gets the right ids of the first."""
    # A short word may be in the cache already, so longer ones are tried too.
    for by, ending in product(shifts, ("", "kqzvjx")):
        first, second = (wrong.case.with_text(shifted(word + ending, by)) for word in words)
        ids = baseline.answer(first)
        if ids != baseline.answer(second) and [*probe.ask_safely([first, second]).values()] == [ids, ids]:
            yield Confusion(first.text, replace(wrong, case=second, actual=ids))
