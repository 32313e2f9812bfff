"""Running some phases of one model past every subject.

A lane has one fresh process for each subject, and its phases go through it in a fixed order. So what a subject has
seen before a case never depends on how many lanes run at once, and neither does the verdict.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from threading import Event
from zlib import crc32

from equivalence.errors import SubjectError
from equivalence.faults.faulty import Faulty
from equivalence.gate.difference import Difference
from equivalence.gate.options import Options
from equivalence.gate.pair import Pair
from equivalence.gate.trial import Oracle, Tally, Trial
from equivalence.inputs.case import Case
from equivalence.inputs.material import Material
from equivalence.inputs.phases import PHASES
from equivalence.inputs.plan import Item, Plan
from equivalence.subjects import GaveUp, Identity, Session, Subject, Unsupported


@dataclass(frozen=True)
class Run:
    """What the lanes of one check share."""

    options: Options
    oracle: Subject | None
    stop: Event
    # Subjects that kept crashing or hanging, and are not started again.
    abandoned: set[str]
    phase_done: Callable[[str], object]


def _share_of(deadline: float | None, shares: int) -> float | None:
    """The end of one of `shares` equal parts of the time that is left."""
    now = time.monotonic()
    return None if deadline is None else now + (deadline - now) / shares


class Lane:
    def __init__(self, run: Run, pairs: Sequence[Pair], phases: Sequence[str]) -> None:
        self._run = run
        self._pairs = [pair for pair in pairs if not pair.refusal and set(pair.phases) & set(phases)]
        self.phases = [phase for phase in phases if any(phase in pair.phases for pair in self._pairs)]
        self._sessions: dict[Pair, Session] = {}

    def run(self, seconds: float | None) -> None:
        deadline = None if seconds is None else time.monotonic() + seconds
        material = self._pairs[0].material
        with ExitStack() as stack:
            oracle = self._open(stack, material)
            for position, phase in enumerate(self.phases):
                if (
                    oracle
                    and not self._run.stop.is_set()
                    and any(phase in pair.phases for pair in self._sessions)
                ):
                    plan = PHASES[phase].plan(material)
                    self._phase(phase, plan, oracle, _share_of(deadline, len(self.phases) - position))
                self._run.phase_done(f"{material.model.name}: {phase}")

    def _open(self, stack: ExitStack, material: Material) -> Oracle | None:
        # The fast path is an oracle for everyone but itself.
        reference = Faulty(material.model, fast=all(pair.subject.engine != "fast" for pair in self._pairs))
        oracle = Oracle(reference, None, None)
        if self._run.oracle:
            session = stack.enter_context(self._run.oracle.open())
            loaded = session.load(material.model)
            for pair in self._pairs:
                if isinstance(loaded, Identity):
                    pair.oracle_identity = loaded
                else:
                    pair.refusal = f"The oracle does not run this model: {loaded.reason}"
            if isinstance(loaded, Unsupported):
                return None
            oracle = Oracle(reference, session, loaded.features)
        for pair in self._pairs:
            if pair.subject.spec in self._run.abandoned:
                pair.refusal = pair.refusal or (
                    None if pair.identity else "It kept failing on another model."
                )
                continue
            try:
                session = stack.enter_context(pair.subject.open())
                loaded = session.load(material.model)
            except SubjectError as error:
                pair.problems[str(error)] = None
                pair.refusal = None if pair.identity else "It did not start."
                continue
            if isinstance(loaded, Identity):
                pair.identity, self._sessions[pair] = loaded, session
            else:
                pair.refusal = loaded.reason
        return oracle

    def _mine(self, phase: str, items: Sequence[Item]) -> Sequence[Item]:
        """This shard's items. Each phase of each model starts at another shard, so that small ones spread out."""
        index, count = self._run.options.shard or (1, 1)
        offset = crc32(f"{self._pairs[0].model_name} {phase}".encode())
        return items[(index + offset) % count :: count]

    def _phase(self, phase: str, plan: Plan, oracle: Oracle, deadline: float | None) -> None:
        trials = {}
        for pair, session in self._sessions.items():
            if phase in pair.phases and pair.identity:
                tally = pair.tallies[phase] = Tally(phase, left_out=dict.fromkeys(plan.left_out))
                # Shards add their figures up, so one of them speaks for the plan.
                tally.coverage.update(plan.coverage if (self._run.options.shard or (1, 1))[0] == 1 else {})
                pair.problems |= dict.fromkeys(plan.problems)
                trials[pair] = Trial(session, pair.identity.features, oracle, tally)
        items = self._mine(phase, plan.items)
        for position, item in enumerate(items):
            item_deadline = _share_of(deadline, len(items) - position)
            for turn, (pair, trial) in enumerate(trials.items()):
                if pair in self._sessions and not self._run.stop.is_set():
                    try:
                        trial.run(item, _share_of(item_deadline, len(trials) - turn))
                    except SubjectError as error:
                        self._give_up(pair, phase, error)
            oracle.forget()
        for pair in trials:
            pair.tallies[phase].finished = pair in self._sessions and not self._run.stop.is_set()

    def _give_up(self, pair: Pair, phase: str, error: SubjectError) -> None:
        del self._sessions[pair]
        if self._run.stop.is_set():
            return
        pair.problems[str(error)] = None
        if isinstance(error, GaveUp):
            self._run.abandoned.add(pair.subject.spec)
            pair.tallies[phase].differences += (
                Difference(Case(text), failure, phase) for text, failure in error.failures
            )
