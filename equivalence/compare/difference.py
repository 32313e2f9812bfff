"""A case on which a tokenizer departs from the reference, and a cause that accounts for some of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from equivalence.core.case import Case, Output
from equivalence.core.stage import Stage
from equivalence.faults.fault import Applied
from equivalence.faults.simulation import failure_stage
from equivalence.known.entries import Known
from equivalence.subjects import Failure

# The phase of a difference that came from replaying a known one.
REPLAY = "known"
# The phase of a difference that the diagnosis came upon while it was examining another.
DIAGNOSIS = "diagnosis"


def is_fatal(output: Output) -> bool:
    """A crash or a hang, which costs a restart."""
    return isinstance(output, Failure) and failure_stage(output) is not Stage.ERROR


@dataclass(frozen=True, slots=True, eq=False)
class Difference:
    case: Case
    actual: Output
    phase: str
    # The character under test, in a sweep.
    character: str = ""
    # The request that it was part of, in case the answer depends on the texts before it.
    request: Sequence[str] = ()
    # How it was asked, if not in the ordinary way.
    how: str = ""

    @property
    def failure(self) -> Stage | None:
        return failure_stage(self.actual) if isinstance(self.actual, Failure) else None

    @property
    def only_in_bulk(self) -> bool:
        return isinstance(self.actual, Failure) and self.actual.only_in_bulk

    @property
    def fatal(self) -> bool:
        return is_fatal(self.actual)


@dataclass(eq=False)
class Cause:
    """What becomes a finding. With no `fault`, it is the unexplained differences of one stage."""

    stage: Stage
    smallest: Difference
    fault: Applied | None = None
    known: Known | None = None
    differences: list[Difference] = field(default_factory=list)
    examples: list[Difference] = field(default_factory=list)
    after: Sequence[str] = ()
