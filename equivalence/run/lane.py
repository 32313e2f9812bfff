"""Running some phases of some models past every subject.

A lane has one fresh process for each subject, and its work goes through that process in a fixed order. So what a
subject has seen before a case never depends on how many lanes run at once, and neither does the verdict.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from threading import Event
from zlib import crc32

from equivalence.compare.difference import Difference
from equivalence.compare.features import unknown_features
from equivalence.compare.oracle import Oracle
from equivalence.core.case import Case
from equivalence.core.verdict import GapKind, problem
from equivalence.errors import SubjectError
from equivalence.faults.simulation import Simulation
from equivalence.inputs.phases import plan_of
from equivalence.inputs.plan import Item, Plan, plan_hash
from equivalence.known.entries import Known
from equivalence.model import Model
from equivalence.run.fatal_inputs import FatalInput, hazard_behind
from equivalence.run.options import Options
from equivalence.run.pair import Pair
from equivalence.run.phase_runner import PhaseRunner, Tally
from equivalence.subjects import GaveUp, Identity, Session, Subject, Unsupported

_HOPELESS = (
    "{subject} gets nearly every id wrong, so its remaining cases were not run. If its vocabulary is built in, "
    "name that one as the MODEL, and have the adapter answer `unsupported` to any other."
)
# Each costs about as long as the supervisor's patience lasts.
_MOST_HAZARDS = 3


@dataclass(frozen=True)
class Run:
    """What the lanes of one check share."""

    options: Options
    oracle: Subject | None
    stop: Event
    # Subjects that would not start, or kept crashing or hanging. They get no further model.
    abandoned: set[str]
    phase_done: Callable[[str], object]
    # The known differences, the user's and the shipped ones, that may excuse a pair.
    known_of: Callable[[Pair], Sequence[Known]]


class Sessions(ExitStack):
    """One process for each subject, started when it is first needed."""

    def __init__(self) -> None:
        super().__init__()
        self._open: dict[int, Session] = {}

    def of(self, subject: Subject) -> Session:
        if id(subject) not in self._open:
            self._open[id(subject)] = self.enter_context(subject.open())
        return self._open[id(subject)]

    def load(self, subject: Subject, model: Model) -> Identity | Unsupported:
        return self.of(subject).load(model)

    def admit(self, run: Run, pairs: Sequence[Pair]) -> list[Pair]:
        """Loads the pairs' one model. Returns those that can run, and writes down why the others cannot."""
        model, admitted = pairs[0].facts.model, []
        oracle = self.load(run.oracle, model) if run.oracle else None
        for pair in pairs:
            # A built-in engine refuses only what it cannot read. An adapter's refusal is its author's choice.
            kind = GapKind.INEXPRESSIBLE if pair.subject.built_in else GapKind.CHOSEN
            if isinstance(oracle, Unsupported):
                pair.refuse(kind, f"The oracle does not run this model: {oracle.reason}")
            elif pair.subject.spec in run.abandoned:
                pair.refuse(GapKind.LIMIT, "It had kept failing by then.")
            else:
                try:
                    loaded = self.load(pair.subject, model)
                except SubjectError as error:
                    run.abandoned.add(pair.subject.spec)
                    pair.gaps.append(problem(str(error)))
                    loaded, kind = Unsupported("It did not load the model."), GapKind.LIMIT
                if not isinstance(loaded, Identity):
                    pair.refuse(kind, loaded.reason)
                elif pair.refusal or (pair.identity or loaded) != loaded:
                    detail = (
                        f"{pair.subject.spec} answered `load` for {model.name} differently in two processes."
                    )
                    pair.gaps.append(problem(detail))
                else:
                    pair.identity, pair.oracle_identity = loaded, oracle
                    pair.gaps += unknown_features(pair.subject.spec, loaded)
                    if run.oracle and oracle:
                        pair.gaps += unknown_features(run.oracle.spec, oracle)
                    admitted.append(pair)
        return admitted


def _share_of(deadline: float | None, shares: int) -> float | None:
    """The end of one of `shares` equal parts of the time that is left."""
    now = time.monotonic()
    return None if deadline is None else now + (deadline - now) / shares


class Lane:
    """A row is one model's pairs."""

    def __init__(self, run: Run, rows: Sequence[Sequence[Pair]], phases: Sequence[str]) -> None:
        self._run = run
        wanted = (
            [pair for pair in row if not pair.refusal and set(pair.phases) & set(phases)] for row in rows
        )
        self._rows = [row for row in wanted if row]
        self._phases = [
            [phase for phase in phases if any(phase in p.phases for p in row)] for row in self._rows
        ]
        self.steps = sum(map(len, self._phases))
        self._hazards: dict[Pair, list[FatalInput]] = defaultdict(list)

    def run(self, seconds: float | None) -> None:
        deadline = None if seconds is None else time.monotonic() + seconds
        steps_left = self.steps
        with Sessions() as sessions:
            for row, phases in zip(self._rows, self._phases, strict=True):
                if self._run.stop.is_set():
                    return
                running, facts = sessions.admit(self._run, row), row[0].facts
                # The fast path is an oracle for everyone but itself.
                reference = Simulation(
                    facts.model, fast=not any(pair.subject.shares_fast_path for pair in row)
                )
                oracle = Oracle(reference, None, None)
                if self._run.oracle and running and running[0].oracle_identity:
                    oracle = Oracle(
                        reference, sessions.of(self._run.oracle), running[0].oracle_identity.features
                    )
                for phase in phases:
                    pairs = [pair for pair in running if phase in pair.phases and not pair.hopeless]
                    if pairs and not self._run.stop.is_set():
                        plan = plan_of(phase, facts, named=self._run.options.names_phase(phase))
                        inputs = plan_hash(plan)
                        trials = {
                            pair: self._trial(pair, phase, plan, inputs, sessions, oracle) for pair in pairs
                        }
                        lost = self._phase(phase, plan, trials, oracle, _share_of(deadline, steps_left))
                        running = [pair for pair in running if pair not in lost]
                    steps_left -= 1
                    self._run.phase_done(f"{facts.model.name}: {phase}")

    def _trial(
        self, pair: Pair, phase: str, plan: Plan, inputs: str, sessions: Sessions, oracle: Oracle
    ) -> PhaseRunner:
        assert pair.identity
        tally = pair.tallies[phase] = Tally(phase, inputs=inputs, gaps=dict.fromkeys(plan.gaps))
        # Shards add their figures up, so one of them speaks for the plan.
        tally.coverage.update(plan.coverage if (self._run.options.shard or (1, 1))[0] == 1 else {})
        # The entry that ships for every subject excuses one error at the largest size, which hides nothing.
        excusable = any(entry.subject != "*" for entry in self._run.known_of(pair))
        return PhaseRunner(
            sessions.of(pair.subject),
            pair.identity.features,
            oracle,
            tally,
            excusable=excusable or self._run.options.update_known,
        )

    def _mine(self, label: str, items: Sequence[Item]) -> Sequence[Item]:
        """This shard's items. Each phase of each model starts at another shard, so that small ones spread out."""
        index, count = self._run.options.shard or (1, 1)
        return items[(index + crc32(label.encode(errors="replace"))) % count :: count]

    def _phase(
        self, phase: str, plan: Plan, trials: dict[Pair, PhaseRunner], oracle: Oracle, deadline: float | None
    ) -> set[Pair]:
        """Returns the pairs whose subject cannot go on."""
        lost: set[Pair] = set()
        items = self._mine(f"{oracle.reference.model.name} {phase}", plan.items)
        for position, item in enumerate(items):
            item_deadline = _share_of(deadline, len(items) - position)
            for turn, (pair, trial) in enumerate(trials.items()):
                if self._run.stop.is_set():
                    return set(trials)
                if pair.hopeless:
                    lost.add(pair)
                if pair not in lost:
                    try:
                        self._item(pair, trial, item, oracle, _share_of(item_deadline, len(trials) - turn))
                    except SubjectError as error:
                        lost.add(pair)
                        self._give_up(pair, error)
                    accepted = [
                        entry.faults[0]
                        for entry in self._run.known_of(pair)
                        if entry.faults and entry.index is not None
                    ]
                    if pair not in lost and phase == pair.phases[0] and trial.hopeless(accepted):
                        pair.hopeless = True
                        pair.gaps.append(problem(_HOPELESS.format(subject=pair.subject.spec)))
            oracle.forget()
        for pair in trials:
            pair.tallies[phase].finished = pair not in lost
        return lost

    def _item(
        self, pair: Pair, trial: PhaseRunner, item: Item, oracle: Oracle, deadline: float | None
    ) -> None:
        """A subject that keeps dying or hanging on one thing gets the item again without it."""
        tally, hazards = trial.tally, self._hazards[pair]
        cases, found = tally.cases, len(tally.differences)
        for hazard in hazards:
            item = hazard.removed_from(item)
            tally.gaps[hazard.gap] = None
        try:
            trial.run(item, deadline)
        except GaveUp as error:
            kind = Case("", getattr(item, "special", False), getattr(item, "wrap", False))
            failures = [
                Difference(kind.saying(text), failure, tally.phase) for text, failure in error.failures
            ]
            tally.differences += failures
            if len(hazards) == _MOST_HAZARDS or not (
                learnt := hazard_behind(failures, trial.session, oracle.reference)
            ):
                raise
            hazards.append(learnt)
            tally.cases, tally.differences[found:] = cases, failures
            self._item(pair, trial, item, oracle, deadline)

    def _give_up(self, pair: Pair, error: SubjectError) -> None:
        """Once is enough, however many lanes it fails in."""
        if not (self._run.stop.is_set() or (pair.has_problem and pair.subject.spec in self._run.abandoned)):
            self._run.abandoned.add(pair.subject.spec)
            pair.gaps.append(problem(str(error)))
