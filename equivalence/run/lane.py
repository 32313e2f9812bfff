"""Runs some phases of some models against every subject, in one thread.

A lane has one fresh process for each subject, and its work goes through that process in a fixed order. So what a
subject has seen before a case never depends on how many lanes run at once, and neither does the verdict.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from zlib import crc32

from equivalence.compare.oracle import Oracle
from equivalence.compare.renumbered import allowing_for_numbering
from equivalence.compare.tokenizer import SubjectTokenizer
from equivalence.core.verdict import problem
from equivalence.errors import SubjectError
from equivalence.inputs.phases import plan_of
from equivalence.inputs.plan import Item
from equivalence.known.entries import Known
from equivalence.run.fatal_inputs import FatalInput, fatal_input_behind
from equivalence.run.other_files import with_other_files
from equivalence.run.pair import Pair
from equivalence.run.phase_runner import PhaseRunner
from equivalence.run.results import Abandoned, PhaseResult, WrongEverywhere, added_up
from equivalence.run.sessions import Sessions
from equivalence.run.shared import Run
from equivalence.run.wrong_everywhere import ADVICE, is_wrong_everywhere
from equivalence.subjects import GaveUp

# Finding each one costs about as much time as the supervisor allows for a subject's failures.
_MOST_FATAL_INPUTS = 3


@dataclass(eq=False)
class _Running:
    """A pair whose subject has loaded the model in this lane."""

    pair: Pair
    subject: SubjectTokenizer
    # The known differences that may excuse it, the user's and the shipped ones.
    known: Sequence[Known]
    fatal_inputs: list[FatalInput] = field(default_factory=list)
    stopped: bool = False


class Lane:
    """Runs the given phases of some models, in order. `rows` has one list of pairs for each model."""

    def __init__(self, run: Run, rows: Sequence[Sequence[Pair]], phases: Sequence[str]) -> None:
        self._run = run
        wanted = ([pair for pair in row if set(pair.phases) & set(phases)] for row in rows)
        self._rows = [row for row in wanted if row]
        self._phases = [[name for name in phases if any(name in p.phases for p in row)] for row in self._rows]
        self.steps = sum(map(len, self._phases))

    def run(self, seconds: float | None) -> Iterator[bool]:
        """Sends the results to the run, and yields True after each item. `seconds` is its part of the budget."""
        deadline = None if seconds is None else time.monotonic() + seconds
        steps_left = self.steps
        with Sessions() as sessions:
            for row, phases in zip(self._rows, self._phases, strict=True):
                if self._run.stop.is_set():
                    return
                running, oracle = self._start(sessions, row)
                for phase in phases:
                    if members := [one for one in running if phase in one.pair.phases and self._goes_on(one)]:
                        yield from self._run_phase(phase, members, oracle, _share_of(deadline, steps_left))
                    steps_left -= 1
                    self._run.step_done(f"{row[0].model_name}: {phase}")

    def _start(self, sessions: Sessions, row: Sequence[Pair]) -> tuple[list[_Running], Oracle]:
        """Loads one model. Returns the pairs that can run, and their oracle."""
        run, facts = self._run, row[0].facts
        loaded = sessions.load(run, row)
        # The fast path must not supply the expected ids for a subject that runs it too.
        fast = not any(pair.subject.shares_fast_path for pair in row)
        oracle = Oracle(
            facts.model, fast=fast, session=sessions.of(run.oracle) if run.oracle and loaded else None
        )
        running = [
            _Running(
                pair,
                allowing_for_numbering(
                    SubjectTokenizer(sessions.of(pair.subject), facts.reference, oracle.reference), oracle
                ),
                run.entries(pair, each.identity),
            )
            for pair, each in loaded.items()
        ]
        return running, oracle

    def _goes_on(self, one: _Running) -> bool:
        """Whether the pair gets further work. While the run is paused, this waits."""
        run = self._run
        run.go_on.wait()
        return not (one.stopped or run.stop.is_set() or run.wrong_everywhere[one.pair.number].is_set())

    def _run_phase(
        self, phase: str, members: Sequence[_Running], oracle: Oracle, deadline: float | None
    ) -> Iterator[bool]:
        options = self._run.options
        plan = plan_of(phase, members[0].pair.facts, named=options.names_phase(phase))
        sides = [self._run.oracle, *(one.pair.subject for one in members)]
        plan = with_other_files(plan, phase, oracle.model, sides)
        index, count = options.shard or (1, 1)
        # Shards add their figures up, so only the first one reports those of the plan.
        coverage = plan.coverage if index == 1 else {}
        start = PhaseResult(phase, coverage=coverage, inputs=plan.hash, gaps=plan.gaps)
        runners, results = {}, {}
        for one in members:
            # The entry that ships for every subject accepts one error at the largest size, which hides nothing.
            excusable = options.update_known or any(entry.subject != "*" for entry in one.known)
            runners[one] = PhaseRunner(phase, oracle, one.subject, excusable=excusable)
            results[one] = [start]
            self._run.send(one.pair, start)
        # Each phase of each model starts at another shard, so that small phases spread out.
        offset = crc32(f"{oracle.model.name} {phase}".encode(errors="replace"))
        items = plan.items[(index + offset) % count :: count]
        for position, item in enumerate(items):
            item_deadline = _share_of(deadline, len(items) - position)
            for turn, one in enumerate(members):
                if self._goes_on(one):
                    own_deadline = _share_of(item_deadline, len(members) - turn)
                    results[one] += self._run_item(one, runners[one], item, oracle, own_deadline)
                    if phase == one.pair.phases[0] and not one.stopped:
                        self._stop_if_wrong_everywhere(one, added_up(results[one]), oracle)
                else:
                    one.stopped = True
            oracle.forget()
            yield True
        for one in members:
            self._run.send(one.pair, PhaseResult(phase, finished=not one.stopped))

    def _run_item(
        self, one: _Running, runner: PhaseRunner, item: Item, oracle: Oracle, deadline: float | None
    ) -> list[PhaseResult]:
        """Runs one item. If the subject keeps dying or hanging on one thing, runs the item again without it."""
        for fatal in one.fatal_inputs:
            item = fatal.removed_from(item)
        result, error = runner.run(item, deadline)
        result = replace(result, gaps=[*(fatal.gap for fatal in one.fatal_inputs), *result.gaps])
        failures = [difference for difference in result.differences if difference.failure]
        if isinstance(error, GaveUp) and failures and len(one.fatal_inputs) < _MOST_FATAL_INPUTS:
            try:
                if found := fatal_input_behind(failures, one.subject, oracle.reference):
                    one.fatal_inputs.append(found)
                    self._run.send(one.pair, result := PhaseResult(result.phase, differences=failures))
                    return [result, *self._run_item(one, runner, item, oracle, deadline)]
            except SubjectError as later:
                error = later
        self._run.send(one.pair, result)
        if error:
            one.stopped = True
            if not self._run.stop.is_set():
                self._run.abandoned[one.pair.subject.spec].set()
                self._run.send(one.pair, Abandoned(problem(str(error))))
        return [result]

    def _stop_if_wrong_everywhere(self, one: _Running, so_far: PhaseResult, oracle: Oracle) -> None:
        accepted = [entry.faults[0] for entry in one.known if entry.faults and not entry.shipped]
        if is_wrong_everywhere(so_far, oracle.reference, accepted):
            self._run.wrong_everywhere[one.pair.number].set()
            self._run.send(one.pair, WrongEverywhere(problem(ADVICE.format(subject=one.pair.subject.spec))))


def _share_of(deadline: float | None, shares: int) -> float | None:
    """The end of the first of `shares` equal parts of the time that is left."""
    now = time.monotonic()
    return None if deadline is None else now + (deadline - now) / shares
