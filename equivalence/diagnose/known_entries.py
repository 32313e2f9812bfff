"""The user's known differences during a run: whether each still holds, and the entry that accepts a new one."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from equivalence.compare.difference import Cause, Difference
from equivalence.core.case import Case
from equivalence.core.stage import Stage
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.diagnose.findings import Sides
from equivalence.diagnose.listed_inputs import inputs_to_list, right_in_context
from equivalence.diagnose.probe import SubjectProbe
from equivalence.errors import EquivalenceError, SubjectError
from equivalence.faults.simulation import Simulation, same
from equivalence.known.entries import Known, Observation
from equivalence.known.update import Accepted
from equivalence.run.fatal_inputs import ORDINARY_TEXT
from equivalence.run.pair import Pair
from equivalence.subjects import Failure

_MOST_FINGERPRINTS = 20_000


@dataclass
class Ledger:
    """The entries, the run's subjects, and what `--update-known` is to change."""

    entries: Sequence[Known]
    specs: Sequence[str]
    stale: list[Known] = field(default_factory=list)
    accepted: list[Accepted] = field(default_factory=list)


@dataclass
class Replay:
    """An entry's inputs as the subject answers them today."""

    entry: Known
    # The differences among its inputs, and among the texts that were right when it was written.
    listed: list[Difference]
    spread: list[Difference]
    # What has become of the entry; empty if it holds.
    change: str = ""

    def leads_to(self, cause: Cause) -> bool:
        return not set(self.listed).isdisjoint(cause.differences)


def _try_faults(entry: Known, reference: Simulation) -> None:
    """Parameters of the right types may still be nonsense, which a fault finds out in a way of its own."""
    for fault in entry.faults:
        try:
            reference.with_faults([fault]).answers([entry.observations[0].case])
        except Exception as error:
            raise EquivalenceError(
                f"Known difference {(entry.index or 0) + 1}: {entry.cause} cannot run with the parameters "
                f"{dict(fault.parameters)} ({error}). Delete the entry, and let `--update-known` write it again."
            ) from error


def replay(entry: Known, suspect: SubjectProbe, reference: Simulation) -> Replay:
    _try_faults(entry, reference)
    outputs = {observation.case: observation.outputs for observation in entry.observations}
    listed = suspect.differences(list(outputs), reference)
    gone = 0 if entry.varies else len(outputs) - len(listed)
    change = ""
    if gone == len(outputs):
        change = "is gone"
    elif not all(any(same(d.actual, output) for output in outputs[d.case]) for d in listed):
        change = "has changed: its input gives another wrong output"
    elif gone:
        change = f"has changed: {gone} of its {len(outputs)} inputs are now right"
    return Replay(entry, listed, suspect.differences(entry.still_right, reference), change)


def _predecessors(cause: Cause, stale: Sequence[Replay]) -> list[Known]:
    """The entries whose place and reason a cause may take: their input is now its, or their fault is."""
    name = cause.fault.fault.name if cause.fault else None
    namesakes = (r for r in stale if r.entry.cause == name and (name or r.entry.stage is cause.stage))
    return [replayed.entry for replayed in (*(r for r in stale if r.leads_to(cause)), *namesakes)]


def acceptance(
    cause: Cause, stale: Sequence[Replay], pair: Pair, theory: FaultHypothesis, sides: Sides
) -> Accepted:
    """Raises SubjectError if no entry could accept exactly this cause."""
    suspect = sides.suspect
    if cause.stage is Stage.STATE:
        raise SubjectError("A difference that depends on earlier texts cannot be accepted.")
    if cause.smallest.failure and isinstance(suspect.ask_briskly(Case(ORDINARY_TEXT)), Failure):
        raise SubjectError(f"It gives no ids even for {ORDINARY_TEXT!r}, so a pass would mean nothing.")
    listed, fingerprints = ([cause.smallest], []) if cause.fault else inputs_to_list(cause, theory, suspect)
    if len(fingerprints) > _MOST_FINGERPRINTS:
        raise SubjectError(
            f"A {cause.stage} difference has no named cause, and over {_MOST_FINGERPRINTS:,} inputs."
        )
    assert pair.identity
    return Accepted(
        model=pair.model_name,
        subject=pair.subject.spec,
        name=None if pair.subject.engine else pair.identity.name or None,
        in_oracle=sides.in_oracle,
        stage=cause.stage,
        fault=cause.fault,
        observations=[Observation(difference.case, (difference.actual,)) for difference in listed],
        still_right=[] if cause.fault else right_in_context(listed, theory, suspect, pair.facts),
        fingerprints=fingerprints,
        predecessors=_predecessors(cause, stale),
    )
