"""The frozen records that the work of a check sends back, and what they add up to for one pair."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from heapq import nsmallest
from typing import Protocol, TypeVar

from more_itertools import map_reduce

from equivalence.compare.difference import Difference
from equivalence.core.verdict import Gap, GapKind, problem
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.diagnosis import Diagnosis
from equivalence.known.entries import Known
from equivalence.known.update import Accepted
from equivalence.report.records import CorpusChange, Finding, Stale, Touched
from equivalence.run.pair import Pair
from equivalence.subjects import Identity

_SAMPLE = 50


@dataclass(frozen=True)
class Loaded:
    """A process of the subject has loaded the model, and so has one of the oracle's, if it is a subject."""

    identity: Identity
    oracle_identity: Identity | None


@dataclass(frozen=True)
class Refused:
    """A process did not load the model."""

    gap: Gap
    # The oracle refused it, so the subject was not asked.
    by_oracle: bool = False


@dataclass(frozen=True)
class Abandoned:
    """A lane has stopped using the subject, because it kept failing."""

    gap: Gap


@dataclass(frozen=True)
class WrongEverywhere:
    """Nearly every id of the first phase is wrong, as under another vocabulary, so the rest is not run."""

    gap: Gap


@dataclass(frozen=True)
class PhaseResult:
    """What a part of one phase has checked. The parts add up to the whole."""

    phase: str
    cases: int = 0
    # How many of those cases come from the user's own fixtures.
    own_cases: int = 0
    seconds: float = 0.0
    coverage: Mapping[str, int] = field(default_factory=dict)
    # The hash of all the phase's texts.
    inputs: str | None = None
    gaps: Sequence[Gap] = ()
    notes: Sequence[str] = ()
    differences: Sequence[Difference] = ()
    # Where `--oracle` departs from the reference, among the cases on which it failed or the subject differs.
    oracle_differences: Sequence[Difference] = ()
    # The cases that did not fit in the budget.
    over_budget: int = 0
    # Whether the phase has run to its end.
    finished: bool = False


def added_up(parts: Sequence[PhaseResult]) -> PhaseResult:
    """The sum of one phase's parts."""
    coverage: Counter[str] = Counter()
    for part in parts:
        coverage.update(part.coverage)
    return PhaseResult(
        phase=parts[0].phase,
        cases=sum(part.cases for part in parts),
        own_cases=sum(part.own_cases for part in parts),
        seconds=sum(part.seconds for part in parts),
        coverage=coverage,
        inputs=next((part.inputs for part in parts if part.inputs), None),
        gaps=list(dict.fromkeys(gap for part in parts for gap in part.gaps)),
        notes=[note for part in parts for note in part.notes],
        differences=[difference for part in parts for difference in part.differences],
        oracle_differences=[difference for part in parts for difference in part.oracle_differences],
        over_budget=sum(part.over_budget for part in parts),
        finished=any(part.finished for part in parts),
    )


@dataclass(frozen=True)
class Preview:
    """Some differences for the early diagnosis, from a phase that sends its full results only at its end."""

    part: PhaseResult


def sample_of(differences: Sequence[Difference]) -> list[Difference]:
    """The shortest few, and a few more from all over the list."""
    shortest = nsmallest(_SAMPLE, differences, key=lambda difference: len(difference.case.input))
    return list(dict.fromkeys([*shortest, *differences[:: 1 + len(differences) // _SAMPLE]]))


class StoredDifferences(Protocol):
    """Differences that are kept on disk, because there may be too many for memory."""

    def diagnose_the_rest(self, diagnosis: Diagnosis, *, in_oracle: bool) -> Mapping[Cause, Touched]:
        """Passes them through the diagnosis, and returns how much of the corpus each cause touches."""


@dataclass(frozen=True)
class CorpusResult:
    """What the corpus phase leaves for the diagnosis, beside its `PhaseResult`."""

    differences: StoredDifferences
    # The ids are not those of the stored digests, and no text that shows it can be named.
    departs_from_stored: bool
    change: CorpusChange | None = None


@dataclass(frozen=True)
class Diagnosed:
    """The findings about the subject, or about the oracle."""

    findings: Sequence[Finding] = ()
    stale: Sequence[Stale] = ()
    gaps: Sequence[Gap] = ()
    # For `--update-known`: the entries that no longer hold, and those to write.
    outdated: Sequence[Known] = ()
    accepted: Sequence[Accepted] = ()
    # Whether all of the pair's differences have now been diagnosed.
    finished: bool = False


Result = Loaded | Refused | Abandoned | WrongEverywhere | PhaseResult | CorpusResult | Diagnosed | Gap
Kind = TypeVar("Kind", bound=Result)


@dataclass(frozen=True, eq=False)
class PairResults:
    """Everything that is known about one pair at some moment of a run."""

    pair: Pair
    results: Sequence[Result]

    def of_kind(self, kind: type[Kind]) -> list[Kind]:
        return [result for result in self.results if isinstance(result, kind)]

    @cached_property
    def loaded(self) -> Loaded | None:
        return next(iter(self.of_kind(Loaded)), None)

    @cached_property
    def refusal(self) -> Gap | None:
        """Why the pair was not run at all."""
        return None if self.loaded else next((refused.gap for refused in self.of_kind(Refused)), None)

    @property
    def wrong_everywhere(self) -> bool:
        return bool(self.of_kind(WrongEverywhere))

    @cached_property
    def phases(self) -> dict[str, PhaseResult]:
        """The result of each phase that has begun, in the pair's order."""
        parts = map_reduce(self.of_kind(PhaseResult), lambda part: part.phase)
        # How far the other lanes had come when the first phase stopped them is a matter of timing.
        names = self.pair.phases[:1] if self.wrong_everywhere else self.pair.phases
        return {name: added_up(parts[name]) for name in names if name in parts}

    @property
    def cases(self) -> int:
        return sum(phase.cases for phase in self.phases.values())

    @property
    def corpus(self) -> CorpusResult | None:
        return next(iter(self.of_kind(CorpusResult)), None)

    @property
    def findings(self) -> list[Finding]:
        return [finding for part in self.of_kind(Diagnosed) for finding in part.findings]

    @property
    def diagnosed(self) -> bool:
        """Whether its diagnosis has finished, or is not needed because none of the chosen phases suits its model."""
        idle = not (self.pair.phases or self.loaded or self.refusal)
        return idle or any(part.finished for part in self.of_kind(Diagnosed))

    @cached_property
    def gaps(self) -> list[Gap]:
        """The gaps that belong to no phase."""
        gaps = self.of_kind(Gap)
        # Several lanes may give up on the same subject for the same reason.
        gaps += (result.gap for result in self.of_kind(Abandoned)[:1])
        gaps += (result.gap for result in self.of_kind(WrongEverywhere))
        spec, model = self.pair.subject.spec, self.pair.model_name
        refusals = [refused.gap for refused in self.of_kind(Refused)] if self.loaded else []
        if len(set(self.of_kind(Loaded))) > 1 or any(gap.kind is not GapKind.LIMIT for gap in refusals):
            gaps.append(problem(f"{spec} answered `load` for {model} differently in two processes."))
        elif refusals and not _has_problem(gaps):
            gaps.append(problem(f"{spec} did not finish {model}: {refusals[0].detail}"))
        return gaps + [gap for part in self.of_kind(Diagnosed) for gap in part.gaps]

    @property
    def has_problem(self) -> bool:
        return _has_problem([*self.gaps, *(gap for phase in self.phases.values() for gap in phase.gaps)])


def _has_problem(gaps: Sequence[Gap]) -> bool:
    return any(gap.kind is GapKind.PROBLEM for gap in gaps)
