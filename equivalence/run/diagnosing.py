"""Turning one pair's differences into findings, after replaying the user's known differences."""

from collections.abc import Sequence

from equivalence.compare.difference import DIAGNOSIS, Cause, Difference
from equivalence.compare.tokenizer import case_of
from equivalence.core.stage import Stage
from equivalence.core.verdict import problem
from equivalence.diagnose.diagnosis import Diagnosis
from equivalence.diagnose.findings import Sides, finding_of
from equivalence.diagnose.known_entries import Ledger, Replay, acceptance, replay
from equivalence.diagnose.probe import SubjectProbe
from equivalence.errors import SubjectError
from equivalence.faults.simulation import Simulation, failure_stage
from equivalence.known.entries import Known, shipped_known
from equivalence.report.records import Stale
from equivalence.run.lane import Run, Sessions
from equivalence.run.pair import Pair
from equivalence.subjects import FailedInput, Failure, Identity, Session, Subject, Unsupported


class Judge:
    def __init__(self, run: Run, pair: Pair, ledger: Ledger, model_args: Sequence[str]) -> None:
        self._run = run
        self._pair = pair
        self._ledger = ledger
        self._model_args = model_args
        self._failures: dict[Stage, FailedInput] = {}

    def _entries(self, entries: Sequence[Known], subject: Subject, identity: Identity) -> list[Known]:
        return [
            e for e in entries if e.is_about(self._pair.model_name, subject, identity, self._ledger.specs)
        ]

    def _session(self, sessions: Sessions, subject: Subject) -> Session:
        if isinstance(loaded := sessions.load(subject, self._pair.facts.model), Unsupported):
            raise SubjectError(f"{subject.spec} refuses a model that it had loaded: {loaded.reason}")
        return sessions.of(subject)

    def judge(self) -> None:
        pair, oracle = self._pair, self._run.oracle
        spec = oracle.spec if oracle else None
        assert pair.identity
        if pair.hopeless:
            # How far the other lanes had come is a matter of timing.
            pair.tallies = {pair.phases[0]: pair.tallies[pair.phases[0]]}
        own = self._entries(self._ledger.entries, pair.subject, pair.identity)
        tallies = [pair.tallies[phase] for phase in pair.phases if phase in pair.tallies]
        if own or any(tally.differences or tally.oracle_differences for tally in tallies):
            # The fast path is an oracle for everyone but itself.
            reference = Simulation(pair.facts.model, fast=not pair.subject.shares_fast_path)
            with Sessions() as sessions:
                session = self._session(sessions, pair.subject)
                rival = self._session(sessions, oracle) if oracle else None
                self._side(
                    Sides(reference, SubjectProbe(session, reference.correct, rival), False, spec),
                    [difference for tally in tallies for difference in tally.differences],
                    [entry for entry in own if not entry.in_oracle],
                    self._entries(shipped_known(), pair.subject, pair.identity),
                )
                if rival and oracle and pair.oracle_identity:
                    self._side(
                        Sides(reference, SubjectProbe(rival, reference.correct, session), True, spec),
                        [difference for tally in tallies for difference in tally.oracle_differences],
                        [entry for entry in own if entry.in_oracle],
                        self._entries(shipped_known(), oracle, pair.oracle_identity),
                    )
        pair.judged = True

    def _side(
        self, sides: Sides, differences: list[Difference], own: Sequence[Known], shipped: Sequence[Known]
    ) -> None:
        pair = self._pair
        replays = [replay(entry, sides.suspect, sides.reference) for entry in own]
        known = [*(replayed.entry for replayed in replays if not replayed.change), *shipped]
        diagnosis = Diagnosis(pair.facts, sides.reference, sides.suspect, known, brief=pair.hopeless)
        diagnosis.run(
            [*differences, *(d for replayed in replays for d in (*replayed.listed, *replayed.spread))]
        )
        if pair.corpus:
            pair.corpus.diagnose_the_rest(diagnosis, in_oracle=sides.in_oracle)
        diagnosis.run(
            [
                Difference(case, failed.failure, DIAGNOSIS)
                for failed in self._other_failures(sides, diagnosis)
                if (case := case_of(failed))
            ]
        )
        pair.gaps += diagnosis.gaps
        new = [cause for cause in diagnosis.causes if not self._is_known(cause)]
        for replayed in replays:
            if not replayed.change and any(map(replayed.leads_to, new)):
                replayed.change = "has changed: its cause does not give its output"
        stale = [replayed for replayed in replays if replayed.change]
        if self._run.options.update_known and self._accept(new, stale, diagnosis, sides):
            new, stale = [], []
        pair.stale += map(self._stale, stale)
        for cause in diagnosis.causes:
            self._report(cause, sides, known=cause not in new)
        self._other_failures(sides, diagnosis)
        shown = {cause.smallest.failure for cause in diagnosis.causes}
        for stage, failed in self._failures.items():
            if stage not in shown and not new:
                detail = (
                    f"While it was being diagnosed, {pair.subject.spec} failed on {ascii(failed.input)[:80]}"
                )
                pair.gaps.append(problem(f"{detail}: {failed.failure.message}"))
        self._failures.clear()

    def _other_failures(self, sides: Sides, diagnosis: Diagnosis) -> list[FailedInput]:
        """Of each kind of failure that the diagnosis has met and that no cause stands for, the first."""
        for failed in sides.suspect.take_failures():
            self._failures.setdefault(failure_stage(failed.failure), failed)
        shown = {cause.smallest.failure for cause in diagnosis.causes}
        return [failed for stage, failed in self._failures.items() if stage not in shown]

    def _is_known(self, cause: Cause) -> bool:
        """Between two builds, other ids are news even if the package knows why."""
        corpus = self._pair.corpus
        rivalled = self._run.oracle or (self._run.options.digests and corpus and cause in corpus.touched)
        return bool(cause.known and (cause.known.index is not None or cause.smallest.failure or not rivalled))

    def _accept(
        self, new: Sequence[Cause], stale: Sequence[Replay], diagnosis: Diagnosis, sides: Sides
    ) -> bool:
        """All or nothing: what a broken run finds must not replace entries and their reasons."""
        pair = self._pair
        try:
            if pair.has_problem:
                raise SubjectError("The run had a problem.")
            accepted = [acceptance(cause, stale, pair, diagnosis.theory, sides) for cause in new]
        except SubjectError as error:
            where = f"{pair.subject.spec} under {pair.model_name}"
            pair.gaps.append(problem(f"The known differences of {where} were left as they were. {error}"))
            return False
        self._ledger.stale += [replayed.entry for replayed in stale]
        self._ledger.accepted += accepted
        return True

    def _stale(self, replayed: Replay) -> Stale:
        return Stale(
            model=self._pair.model_name,
            subject=self._pair.subject.spec,
            cause=replayed.entry.cause,
            text=replayed.entry.observations[0].case.text,
            what=replayed.change,
        )

    def _report(self, cause: Cause, sides: Sides, *, known: bool) -> None:
        pair, smallest = self._pair, cause.smallest
        if sides.in_oracle and isinstance(smallest.actual, Failure) and not known:
            where = f"{smallest.case.text[:80]!a} and {max(len(cause.differences) - 1, 0):,} more"
            pair.gaps.append(problem(f"The oracle failed on {where}: {smallest.actual.message}"))
        else:
            finding = finding_of(cause, pair, sides, self._model_args, known=known)
            pair.findings.append(pair.corpus.completed(finding, cause) if pair.corpus else finding)
