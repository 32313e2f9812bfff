"""Compares one subject with the oracle during one phase, and keeps count of what that checks and finds."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import TypeVar

from equivalence.compare.comparison import WRONG_DIGEST, Comparison, compare, wrong_sides
from equivalence.compare.difference import Difference
from equivalence.compare.features import missing_features
from equivalence.compare.oracle import Oracle
from equivalence.compare.tokenizer import SubjectTokenizer
from equivalence.core.answer import Answer
from equivalence.core.case import Case, Input, Operation
from equivalence.core.verdict import Gap
from equivalence.run.results import PhaseResult

Asked = TypeVar("Asked")


class Tally:
    """The counts of one item of a phase. One thread fills it in, and `result` freezes it."""

    def __init__(
        self,
        phase: str,
        oracle: Oracle,
        subject: SubjectTokenizer,
        deadline: float | None,
        earlier_cases: int,
    ) -> None:
        self.phase = phase
        self.oracle = oracle
        self.subject = subject
        self._deadline = deadline
        self._earlier_cases = earlier_cases
        self._started = time.monotonic()
        self.cases = 0
        self.over_budget = 0
        self.coverage: Counter[str] = Counter()
        self.gaps: list[Gap] = []
        self.differences: list[Difference] = []
        self._oracle_differences: list[Difference] = []
        subject.take_failures()

    def result(self) -> PhaseResult:
        """The counts so far. They include failures that no comparison saw, as of a text that timed the subject."""
        recorded = {difference.case for difference in self.differences if difference.failure}
        others = {case: failure for case, failure in self.subject.take_failures() if case not in recorded}
        return PhaseResult(
            self.phase,
            cases=self.cases,
            seconds=time.monotonic() - self._started,
            coverage=self.coverage,
            gaps=self.gaps,
            differences=self.differences + [Difference(*failed, self.phase) for failed in others.items()],
            oracle_differences=self._oracle_differences,
            over_budget=self.over_budget,
        )

    def can_ask(self, op: Operation, *, required: bool) -> bool:
        """Whether both sides have the operation's features. A missing one is a gap if this model has a use for it."""
        model = self.oracle.model
        unused = {
            "special": not any(token.special for token in model.added_tokens),
            "skip_special": not any(token.special for token in model.added_tokens),
            "wrap": not (model.prefix_ids or model.suffix_ids),
        }
        gaps = missing_features(op.features, self.oracle, self.subject)
        self.gaps += (gap for gap in gaps if required or not unused.get(gap.name))
        return not gaps

    def out_of_time(self) -> bool:
        """Whether the budget is spent. It never is before the phase has checked something."""
        late = self._deadline is not None and time.monotonic() > self._deadline
        return late and self._earlier_cases + self.cases > 0

    def within_budget(
        self, texts: Sequence[Asked], count_cases: Callable[[Sequence[Asked]], int] = len
    ) -> Iterator[Sequence[Asked]]:
        """Yields all the texts at once or, under a budget, growing random samples for as long as there is time."""
        if self._deadline is None:
            yield texts
            return
        rest, size = Random(0).sample(texts, len(texts)), 4
        while rest and not self.out_of_time():
            yield rest[:size]
            rest, size = rest[size:], size * 2
        self.over_budget += count_cases(rest)

    def compare(
        self, op: Operation, texts: Sequence[Input], *, digests_first: bool = False, characters: str = ""
    ) -> Comparison:
        """Compares, and records the differences and gaps. `characters` has each text's character under test."""
        comparison = compare(self.oracle, self.subject, op, texts, digests_first=digests_first)
        self.gaps += comparison.gaps
        op = comparison.op

        def difference(place: int, answer: Answer) -> Difference:
            how = "as a digest" if answer is WRONG_DIGEST else ""
            return Difference(
                Case(texts[place], op), answer, self.phase, characters[place : place + 1], texts, how
            )

        mismatches = comparison.mismatches
        if not self.oracle.subject:
            self.differences += (difference(place, actual) for place, _, actual in mismatches)
            return comparison
        truths = self.oracle.reference.ask(op, [texts[mismatch.place] for mismatch in mismatches])
        for (place, expected, actual), truth in zip(mismatches, truths, strict=True):
            for in_oracle, answer in wrong_sides(truth, truth if expected is None else expected, actual):
                (self._oracle_differences if in_oracle else self.differences).append(
                    difference(place, answer)
                )
        return comparison
