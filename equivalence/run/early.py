"""Diagnoses samples of the differences while the phases are still running.

That lets a run print its findings as they are confirmed, and stop at the first. It has no effect on the report of a
run that goes on to its end, which diagnoses all the differences afresh and so does not depend on timing.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from equivalence.compare.difference import Difference
from equivalence.diagnose.fault_hypothesis import FaultHypothesis
from equivalence.errors import EquivalenceError, SubjectError
from equivalence.faults import catalogue
from equivalence.faults.fault import Applied
from equivalence.faults.simulation import Simulation
from equivalence.report.records import Finding
from equivalence.run.diagnosing import diagnose_sample, is_surely_new
from equivalence.run.pair import Pair
from equivalence.run.results import PairResults, PhaseResult, sample_of
from equivalence.run.shared import Collector, Run

# A run that only prints its findings starts to look for them after this long, since a shorter one needs no preview.
_QUIET_SECONDS = 1.5
_SECONDS_FOR_A_SAMPLE = 10.0
# After a sample, the next waits this many times as long as it took, so that the phases keep most of the machine.
_PAUSE = 4


class StopEarly(Exception):
    """The run has a new finding, and has been told not to go on. The message says why."""


class EarlyDiagnosis:
    """Finds the first findings of one run. Only the thread that started the run uses it."""

    def __init__(self, run: Run, collector: Collector, *, models_named: bool) -> None:
        self._run = run
        self._collector = collector
        options = run.options
        self._may_stop = options.fail_fast or options.budget is not None
        self._wanted = (self._may_stop or bool(options.on_finding)) and not options.update_known
        # The embedded models have many known differences, which would take long to diagnose twice.
        self._skips_doubtful = not (models_named or self._may_stop)
        self._next_turn = 0.0 if options.fail_fast else _QUIET_SECONDS
        # By the pair's number.
        self.findings: dict[int, list[Finding]] = defaultdict(list)

    def take_turn(self, pairs: Sequence[Pair]) -> None:
        """Diagnoses one pair's latest differences, if it is time to. Raises `StopEarly` if the run should end."""
        clock = self._run.clock
        self._collector.collect()
        if self._wanted and clock.elapsed >= self._next_turn:
            for pair in pairs:
                if sample := self._collector.take_sample(pair):
                    began = clock.elapsed
                    self._diagnose(self._collector.results_of(pair), sample)
                    self._next_turn = clock.elapsed + _PAUSE * (clock.elapsed - began)
                    break
        self.stop_if_asked()

    def stop_if_asked(self) -> None:
        """Raises `StopEarly` if there is a finding, and either `fail_fast` is set or the budget is spent."""
        if any(self.findings.values()):
            if self._run.options.fail_fast:
                raise StopEarly("--fail-fast stopped the run at its first finding.")
            if self._run.clock.is_over:
                raise StopEarly("The budget ran out, so the run stopped at the findings that it had.")

    def _diagnose(self, results: PairResults, sample: Sequence[PhaseResult]) -> None:
        run, pair = self._run, results.pair
        if self._skips_doubtful and not is_surely_new(run, results, sample):
            return
        found = self.findings[pair.number]
        faults = [catalogue.applied(f.cause, f.parameters) for f in found if f.cause in catalogue.CATALOGUE]
        sample = [
            replace(part, differences=unexplained(run, results, part.differences, faults)) for part in sample
        ]
        if not any(part.differences or part.oracle_differences for part in sample):
            return
        sample += _with_known_causes(run, results)
        if run.options.fail_fast:
            # The run is likely to end here, so the diagnosis gets the whole machine.
            run.go_on.clear()
        try:
            seconds = min(run.clock.seconds_for_diagnosis(), _SECONDS_FOR_A_SAMPLE)
            findings = diagnose_sample(run, results, sample, seconds)
        except SubjectError:
            # The diagnosis at the end of the run will meet the same error, and report it.
            return
        finally:
            run.go_on.set()
        for finding in findings:
            if not finding.known and _kind(finding) not in map(_kind, found):
                found.append(finding)
                if run.options.on_finding:
                    run.options.on_finding(finding)


def unexplained(
    run: Run, results: PairResults, differences: Sequence[Difference], faults: Sequence[Applied] = ()
) -> list[Difference]:
    """The differences that neither these faults nor those of a known difference give. No subject is asked."""
    pair, loaded, left = results.pair, results.loaded, list(differences)
    assert loaded
    entries = run.entries(pair, loaded.identity)
    known = [fault for entry in entries for fault in entry.faults]
    together = [fault for fault in known if fault.fault.applies_to(pair.facts.model)]
    for chosen in (*([fault] for fault in (*known, *faults)), faults, together * (len(together) > 1)):
        if left and chosen and all(each.fault.applies_to(pair.facts.model) for each in chosen):
            try:
                explained = set(
                    FaultHypothesis(Simulation(pair.facts.model, chosen, fast=False)).reproduced(left)
                )
            except (EquivalenceError, LookupError, ValueError, ArithmeticError):
                # The fault has no meaning for this model, or an entry's parameters make no sense.
                continue
            left = [difference for difference in left if difference not in explained]
    return left


def _with_known_causes(run: Run, results: PairResults) -> Iterator[PhaseResult]:
    """Yields some of each phase's differences that known faults give.

    From those a diagnosis learns which of the faults the subject has. It would otherwise take a difference that needs
    two of them for a new one.
    """
    samples = {
        name: [each for each in sample_of(phase.differences) if not each.failure]
        for name, phase in results.phases.items()
    }
    left = set(unexplained(run, results, [each for some in samples.values() for each in some]))
    for name, some in samples.items():
        yield PhaseResult(name, differences=[each for each in some if each not in left])


def _kind(finding: Finding) -> tuple[object, ...]:
    """What two findings share if they are taken to be the same one."""
    return finding.in_oracle, finding.stage, finding.cause, finding.parameters.get("hashes")
