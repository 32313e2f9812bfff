"""Narrows a long text on which two tokenizers differ down to the short excerpts on which they do.

The text is cut at safe places and both outputs are divided to match. A differing part, with its neighbours
for context, may stand for the text only if both sides repeat their ids when given that excerpt alone. Where
they do not, the whole text is kept. So every wrong id is in some excerpt, exactly as it was given, and how
well the outputs were aligned decides only how short the excerpts are.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain, groupby
from typing import NamedTuple

from equivalence.core.answer import Failure, FailureKind
from equivalence.inputs.derived.cuts import Cuts

Ids = list[int]
Ask = Callable[[Sequence[str]], Sequence[Ids | Failure]]

_COARSE_CHARACTERS = 256
# Neighbours on each side of a difference: first a few, then more.
_CONTEXTS = (1, 12)
_LONGEST_RUN = 8
_ANCHOR_TOKENS = 3
_FAILURE_PARTS = 16


class Excerpt(NamedTuple):
    """A part of the text numbered `source`, from character `start`, with both sides' answers for it."""

    source: int
    start: int
    text: str
    expected: Ids | Failure
    actual: Ids | Failure

    @property
    def failed(self) -> bool:
        return isinstance(self.expected, Failure) or isinstance(self.actual, Failure)

    @property
    def differs(self) -> bool:
        return self.failed or self.expected != self.actual

    @property
    def tokens(self) -> int:
        """How many expected tokens the other side lacks. One, if it only adds tokens or moves them."""
        return max((Counter(ids_of(self.expected)) - Counter(ids_of(self.actual))).total(), 1)


class Found(NamedTuple):
    """`shown` is the text to diagnose, and `places` are the differing parts that it stands for."""

    shown: Excerpt
    places: Sequence[Excerpt]


def ids_of(output: Ids | Failure) -> Ids:
    return [] if isinstance(output, Failure) else output


class ExcerptFinder:
    """Narrows texts down, by asking the oracle and the subject about their parts."""

    def __init__(self, cuts: Cuts, oracle: Ask, subject: Ask) -> None:
        self._cuts = cuts
        self._oracle = oracle
        self._subject = subject

    def narrow(self, wholes: Sequence[Excerpt]) -> list[Found]:
        failures, wholes = self._set_failures_apart(wholes)
        regions = [
            (whole, region)
            for whole, parts in zip(wholes, self._divided(wholes, _COARSE_CHARACTERS), strict=True)
            for region in _regions(parts)
        ]
        divided = self._divided([region for _, region in regions], 1)
        runs = [
            (whole, parts, run)
            for (whole, _), parts in zip(regions, divided, strict=True)
            for run in _runs(parts)
        ]
        found = [Found(failure, [failure]) for failure in failures]
        for context in _CONTEXTS:
            windows = [
                _joined(parts[max(run.start - context, 0) : run.stop + context]) for _, parts, run in runs
            ]
            alone = self._answers(
                window.text for window, (whole, *_) in zip(windows, runs, strict=True) if window != whole
            )
            doubted = []
            for window, (whole, parts, run) in zip(windows, runs, strict=True):
                if window == whole or alone[window.text] == (window.expected, window.actual):
                    found.append(Found(window, parts[run]))
                else:
                    doubted.append((whole, parts, run))
            runs = doubted
        places: dict[tuple[int, int], list[Excerpt]] = defaultdict(list)
        for whole, parts, run in runs:
            places[whole.source, whole.start] += parts[run]
        return found + [Found(whole, own) for whole in wholes if (own := places[whole.source, whole.start])]

    def _answers(self, texts: Iterable[str]) -> dict[str, tuple[Ids | Failure, Ids | Failure]]:
        distinct = list(dict.fromkeys(texts))
        return dict(
            zip(distinct, zip(self._oracle(distinct), self._subject(distinct), strict=True), strict=True)
        )

    def _units(self, text: str, size: int) -> list[str]:
        return [unit for unit, _ in self._cuts.chunks([text], size)]

    def _set_failures_apart(self, wholes: Sequence[Excerpt]) -> tuple[list[Excerpt], list[Excerpt]]:
        """The shortest parts that fail, and those with wrong ids. A failure must not leave the text around
        it unchecked. A hang is not provoked again."""
        failures, wrong = [], []
        while wholes:
            wrong += [whole for whole in wholes if not whole.failed]
            failing = [
                (
                    whole,
                    [] if _hangs(whole) else self._units(whole.text, len(whole.text) // _FAILURE_PARTS + 1),
                )
                for whole in wholes
                if whole.failed
            ]
            alone = self._answers(unit for _, units in failing if len(units) > 1 for unit in units)
            wholes = []
            for whole, units in failing:
                starts = accumulate(map(len, units), initial=whole.start)
                parts = [
                    Excerpt(whole.source, start, unit, *alone[unit])
                    for start, unit in zip(starts, units if len(units) > 1 else [], strict=False)
                ]
                if not any(_how_it_fails(part) == _how_it_fails(whole) for part in parts):
                    failures.append(whole)
                wholes += [part for part in parts if part.differs]
        return failures, wrong

    def _divided(self, wholes: Sequence[Excerpt], size: int) -> list[list[Excerpt]]:
        cut = [self._units(whole.text, size) for whole in wholes]
        alone = self._answers(unit for units in cut if len(units) > 1 for unit in units)
        return [
            _aligned(whole, units, *([ids_of(alone[unit][side]) for unit in units] for side in (0, 1)))
            if len(units) > 1
            else [whole]
            for whole, units in zip(wholes, cut, strict=True)
        ]


def _how_it_fails(excerpt: Excerpt) -> list[FailureKind | None]:
    return [side.kind if isinstance(side, Failure) else None for side in (excerpt.expected, excerpt.actual)]


def _hangs(excerpt: Excerpt) -> bool:
    return FailureKind.TIMEOUT in _how_it_fails(excerpt)


def _aligned(whole: Excerpt, units: list[str], rights: list[Ids], theirs: list[Ids]) -> list[Excerpt]:
    """Parts that, end to end, are `whole`. `rights` and `theirs` are each side's ids for each unit alone."""
    expected, actual = ids_of(whole.expected), ids_of(whole.actual)
    if list(chain.from_iterable(rights)) != expected:
        return [whole]
    starts = list(accumulate(map(len, units), initial=0))
    firsts = list(accumulate(map(len, rights), initial=0))

    def next_agreement(unit: int, at: int) -> tuple[int, int]:
        """A later unit, and where in `actual` its ids start."""
        later = unit + 1
        for ids in (rights[unit], theirs[unit]) if later < len(units) else ():
            if actual[at : at + len(ids)] == ids:
                return later, at + len(ids)
        while later < len(units):
            distance = firsts[later] - firsts[unit]
            reach = range(at, min(at + 4 * distance + 16, len(actual)))
            anchors = (
                expected[firsts[later] : firsts[later] + _ANCHOR_TOKENS],
                list(chain.from_iterable(theirs[later : later + _ANCHOR_TOKENS]))[:_ANCHOR_TOKENS],
            )
            if places := [place for place in reach if actual[place : place + _ANCHOR_TOKENS] in anchors]:
                return later, min(places, key=lambda place: abs(place - at - distance))
            later += 1 + (later - unit) // 2
        return len(units), len(actual)

    parts, unit, at = [], 0, 0
    while unit < len(units):
        later, end = next_agreement(unit, at)
        text, right = whole.text[starts[unit] : starts[later]], expected[firsts[unit] : firsts[later]]
        parts.append(Excerpt(whole.source, whole.start + starts[unit], text, right, actual[at:end]))
        unit, at = later, end
    return parts


def _joined(parts: Sequence[Excerpt]) -> Excerpt:
    return Excerpt(
        parts[0].source,
        parts[0].start,
        "".join([part.text for part in parts]),
        [token for part in parts for token in ids_of(part.expected)],
        [token for part in parts for token in ids_of(part.actual)],
    )


def _true_spans(flags: Sequence[bool]) -> Iterator[range]:
    start = 0
    for flag, group in groupby(flags):
        stop = start + len(list(group))
        if flag:
            yield range(start, stop)
        start = stop


def _regions(parts: Sequence[Excerpt]) -> Iterator[Excerpt]:
    """The differing parts, each joined with its neighbours."""
    differs = [part.differs for part in parts]
    near = [any(differs[max(index - 1, 0) : index + 2]) for index in range(len(parts))]
    return (_joined(parts[span.start : span.stop]) for span in _true_spans(near))


def _runs(parts: Sequence[Excerpt]) -> Iterator[slice]:
    for span in _true_spans([part.expected != part.actual for part in parts]):
        yield from (slice(start, min(start + _LONGEST_RUN, span.stop)) for start in span[::_LONGEST_RUN])
