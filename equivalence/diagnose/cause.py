"""A cause: a group of differences that becomes one finding."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from equivalence.compare.difference import Difference
from equivalence.core.sequences import even_sample
from equivalence.core.stage import Stage
from equivalence.diagnose.form import Form
from equivalence.diagnose.sequence_trigger import SequenceForm
from equivalence.faults.fault import Applied
from equivalence.known.entries import Known

_MANY_FORMS = 6
_SAMPLE = 200


@dataclass(eq=False)
class Cause:
    """The differences that one fault explains or, with no `fault`, those that its triggers have in common."""

    stage: Stage
    smallest: Difference
    fault: Applied | None = None
    # The known difference that accepts it.
    known: Known | None = None
    differences: list[Difference] = field(default_factory=list)
    # Further small inputs of an unexplained cause.
    examples: list[Difference] = field(default_factory=list)
    # The texts that a fresh process must encode first, if the difference depends on that.
    after: Sequence[str] = ()
    # The ways in which an unexplained cause shows, each with its trigger.
    forms: list[Form] = field(default_factory=list)
    # The same for a cause that shows on sequences of ids.
    sequence_forms: list[SequenceForm] = field(default_factory=list)
    # If several faults give the same answers: their names. `fault` is then only one of them, and is not reported.
    look_alikes: Sequence[str] = ()

    @property
    def is_diffuse(self) -> bool:
        """Whether many triggers were found, and most of the differences still hold none of them."""
        sample = even_sample(self.differences, _SAMPLE)
        held = sum(any(form.trigger.is_in(each.case.text) for form in self.forms) for each in sample)
        return len(self.forms) >= _MANY_FORMS and 2 * held < len(sample)
