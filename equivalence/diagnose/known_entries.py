"""Checks whether the user's known differences still hold, and makes the entries that accept new ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from equivalence.compare.difference import Difference
from equivalence.core.answer import Failure, same
from equivalence.core.case import Case
from equivalence.core.stage import Stage
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.findings import Target
from equivalence.diagnose.listed_inputs import fingerprint, inputs_to_list, right_in_context
from equivalence.diagnose.probe import ORDINARY_TEXT
from equivalence.errors import EquivalenceError, SubjectError
from equivalence.faults.simulation import Simulation
from equivalence.known.entries import Known, Observation
from equivalence.known.update import Accepted

_MOST_FINGERPRINTS = 20_000


@dataclass(frozen=True)
class Recheck:
    """How the subject answers an entry's inputs today."""

    entry: Known
    # The differences among the entry's inputs.
    listed: Sequence[Difference]
    # Those, and the differences among the texts that were right when it was written.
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
    return Recheck(
        entry, listed, listed + target.probe.differences(entry.still_right, target.reference), change
    )


def entry_for(
    cause: Cause, stale: Sequence[Recheck], hypothesis: FaultHypothesis, target: Target
) -> Accepted:
    """The entry that accepts exactly this cause. Raises `SubjectError` if there can be none."""
    probe = target.probe
    if cause.stage is Stage.STATE:
        raise SubjectError("A difference that depends on earlier texts cannot be accepted.")
    if cause.smallest.failure and isinstance(probe.ask_with_short_timeout(Case(ORDINARY_TEXT)), Failure):
        raise SubjectError(f"It gives no ids even for {ORDINARY_TEXT!r}, so a pass would mean nothing.")
    by_list = not cause.fault and cause.smallest.case.is_text
    listed, fingerprints = inputs_to_list(cause, hypothesis, probe) if by_list else _exact_inputs(cause)
    if len(fingerprints) > _MOST_FINGERPRINTS:
        raise SubjectError(
            f"A {cause.stage} difference has no named cause, and over {_MOST_FINGERPRINTS:,} inputs."
        )
    return Accepted(
        model=target.model_name,
        subject=target.subject.spec,
        name=None if target.subject.built_in else target.subject_name or None,
        in_oracle=target.in_oracle,
        stage=cause.stage,
        fault=cause.fault,
        observations=[Observation(difference.case, (difference.actual,)) for difference in listed],
        still_right=right_in_context(listed, hypothesis, probe, target.facts) if by_list else [],
        fingerprints=fingerprints,
        predecessors=_predecessors(cause, stale),
    )


def _exact_inputs(cause: Cause) -> tuple[list[Difference], list[str]]:
    """The smallest inputs of a cause and, unless a fault stands for them, the fingerprints of all its others."""
    if cause.fault:
        return [cause.smallest], []
    return [cause.smallest, *cause.examples], sorted(set(map(fingerprint, cause.differences)))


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


def _predecessors(cause: Cause, stale: Sequence[Recheck]) -> list[Known]:
    """The stale entries that a cause's entry may replace: first those with one of its inputs, then its fault."""
    name = cause.fault.fault.name if cause.fault else None
    same_fault = (r for r in stale if r.entry.cause == name and (name or r.entry.stage is cause.stage))
    return [each.entry for each in (*(r for r in stale if r.leads_to(cause)), *same_fault)]
