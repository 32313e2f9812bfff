"""A case on which a tokenizer's answer is not the reference's."""

from collections.abc import Sequence
from dataclasses import dataclass

from equivalence.core.answer import Answer, Failure, is_fatal
from equivalence.core.case import Case, Input
from equivalence.core.stage import Stage

# The phase of a difference that came from asking about a known difference's inputs again.
KNOWN = "known"
# The phase of a difference that the diagnosis came upon while it was examining another.
DIAGNOSIS = "diagnosis"


@dataclass(frozen=True, slots=True, eq=False)
class Difference:
    """The case, the wrong answer, and where it was found."""

    case: Case
    actual: Answer
    phase: str
    # The character under test, in a sweep.
    character: str = ""
    # All the inputs of its request, in case the answer depends on those before it.
    request: Sequence[Input] = ()
    # How it was asked, if not in the ordinary way: "in a batch call on 4 threads".
    how: str = ""

    @property
    def failure(self) -> Stage | None:
        """The stage of the failure, if the answer is one."""
        return self.actual.stage if isinstance(self.actual, Failure) else None

    @property
    def only_in_bulk(self) -> bool:
        return isinstance(self.actual, Failure) and self.actual.only_in_bulk

    @property
    def fatal(self) -> bool:
        return is_fatal(self.actual)
