"""Checks whether the user's known differences still hold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from equivalence.compare.difference import Difference
from equivalence.core.answer import same
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.findings import Target
from equivalence.diagnose.stored_trigger import outputs_digest, stored_triggers
from equivalence.errors import EquivalenceError
from equivalence.faults.simulation import Simulation
from equivalence.known.entries import Known


@dataclass(frozen=True)
class Recheck:
    """How the subject answers an entry's inputs today."""

    entry: Known
    # The differences among the entry's inputs.
    listed: Sequence[Difference]
    # Those, and the differences among its near misses.
    differences: Sequence[Difference]
    # What has become of the entry. Empty if it holds.
    change: str = ""

    def leads_to(self, cause: Cause) -> bool:
        """Whether one of the entry's inputs is among the cause's differences."""
        return not set(self.listed).isdisjoint(cause.differences)

    def given(self, new: Sequence[Cause]) -> "Recheck":
        """The same, marked as changed if the diagnosis has put one of its inputs under a cause that is not accepted."""
        if self.change or not any(map(self.leads_to, new)):
            return self
        return replace(self, change="has changed: its cause does not give its output")


def recheck(entry: Known, target: Target) -> Recheck:
    """Asks the subject about an entry's inputs again."""
    _try_faults(entry, target.reference)
    outputs = {observation.case: observation.outputs for observation in entry.observations}
    listed = target.probe.differences(list(outputs), target.reference)
    gone = 0 if entry.varies else len(outputs) - len(listed)
    change = ""
    if gone == len(outputs):
        change = "is gone"
    elif not all(any(same(d.actual, output) for output in outputs[d.case]) for d in listed):
        change = "has changed: its input gives another wrong output"
    elif gone:
        change = f"has changed: {gone} of its {len(outputs)} inputs are now right"
    elif entry.outputs and entry.outputs != outputs_digest(entry, target.reference.correct, target.probe):
        change = "has changed: another input with its trigger gives another output"
    accepted = stored_triggers(entry, target.reference.correct)
    if not change and not all(each.is_in(each.example.case) for each in accepted):
        change = "has changed: its input does not hold its trigger"
    near = [*entry.still_right, *(case for each in accepted for case in each.near_misses())]
    return Recheck(entry, listed, listed + target.probe.differences(near, target.reference), change)


def _try_faults(entry: Known, reference: Simulation) -> None:
    """Raises an error if an entry's fault cannot run. Parameters of the right types may still make no sense."""
    for fault in entry.faults:
        try:
            reference.with_faults([fault]).answers([entry.observations[0].case])
        except Exception as error:
            raise EquivalenceError(
                f"Known difference {(entry.index or 0) + 1}: {entry.cause} cannot run with the parameters "
                f"{dict(fault.parameters)} ({error}). Delete the entry, and let `--update-known` write it again."
            ) from error


def predecessors(cause: Cause, stale: Sequence[Recheck]) -> list[Known]:
    """The stale entries that a cause's entry may replace: first those with one of its inputs, then its fault."""
    name = cause.fault.fault.name if cause.fault else None
    same_fault = (r for r in stale if r.entry.cause == name and (name or r.entry.stage is cause.stage))
    return [each.entry for each in (*(r for r in stale if r.leads_to(cause)), *same_fault)]
