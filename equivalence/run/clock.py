"""Divides the time of a run between its cases and its diagnosis."""

import time
from dataclasses import dataclass, field

# Cases end, and then the diagnosis ends, at these shares of the budget. The rest is for writing the findings.
_CASES_SHARE = 0.7
_DIAGNOSIS_SHARE = 0.9
# However small the budget, a diagnosis gets this long, and a failing run is not stopped sooner than this.
_LEAST_DIAGNOSIS_SECONDS = 2.0
_LEAST_RUN_SECONDS = 5.0
# For one pair, if there is no budget.
_DIAGNOSIS_SECONDS = 120.0
# For one pair whose differences may all be accepted ones, since stopping would leave it without a verdict.
LONGEST_DIAGNOSIS_SECONDS = 900.0


@dataclass(frozen=True)
class Clock:
    """The deadlines of one run, in the seconds of `time.monotonic`."""

    budget: float | None
    started: float = field(default_factory=time.monotonic)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def is_over(self) -> bool:
        """Whether the whole budget is spent."""
        return self.budget is not None and self.elapsed > max(self.budget, _LEAST_RUN_SECONDS)

    def seconds_for_cases(self) -> float | None:
        """The time that is left for running cases. None if there is no budget."""
        return None if self.budget is None else max(self.budget * _CASES_SHARE - self.elapsed, 0)

    def seconds_for_diagnosis(self) -> float:
        """The time for a diagnosis that starts now."""
        if self.budget is None:
            return _DIAGNOSIS_SECONDS
        return max(self.budget * _DIAGNOSIS_SHARE - self.elapsed, _LEAST_DIAGNOSIS_SECONDS)
