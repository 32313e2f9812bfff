"""Turning one pair's differences into findings, after replaying the user's known differences."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from equivalence.errors import SubjectError
from equivalence.faults.faulty import Faulty, same
from equivalence.gate.diagnose import MAX_LISTED, Diagnosis
from equivalence.gate.difference import Cause, Difference
from equivalence.gate.findings import Sides, finding_of
from equivalence.gate.known import Known, shipped_known
from equivalence.gate.known_update import Accepted
from equivalence.gate.lane import Run, Sessions
from equivalence.gate.pair import Pair
from equivalence.gate.report import Stale
from equivalence.gate.suspect import Suspect
from equivalence.subjects import Failure, Identity, Session, Subject, Unsupported


@dataclass
class Ledger:
    """The user's known differences, and what this run would change about them."""

    entries: Sequence[Known]
    specs: Sequence[str]
    stale: list[Known] = field(default_factory=list)
    accepted: list[Accepted] = field(default_factory=list)


def _replay(entry: Known, suspect: Suspect, oracle: Faulty) -> tuple[list[Difference], str | None]:
    """The entry's differences as they are today, and what has become of the entry if it no longer holds."""
    cases = [observation.case for observation in entry.observations]
    differences, gone, changed = [], 0, 0
    for observation, actual in zip(entry.observations, suspect.ask(cases), strict=True):
        wrong = isinstance(actual, Failure) or actual != oracle.answers([observation.case])[0]
        if wrong and suspect.disputed(observation.case, actual):
            differences.append(Difference(observation.case, actual, "known"))
            changed += not any(same(actual, output) for output in observation.outputs)
        else:
            gone += not entry.varies
    if gone == len(cases):
        return differences, "is gone"
    if changed:
        return differences, "has changed: its input gives another wrong output"
    return differences, f"has changed: {gone} of its {len(cases)} inputs are now right" if gone else None


class Judge:
    def __init__(self, run: Run, pair: Pair, ledger: Ledger, model_args: Sequence[str]) -> None:
        self._run = run
        self._pair = pair
        self._ledger = ledger
        self._model_args = model_args
        self._fast = pair.subject.engine != "fast"

    def _entries(self, entries: Sequence[Known], subject: Subject, identity: Identity) -> list[Known]:
        return [
            e for e in entries if e.is_about(self._pair.model_name, subject, identity, self._ledger.specs)
        ]

    def _session(self, sessions: Sessions, subject: Subject) -> Session:
        if isinstance(loaded := sessions.load(subject, self._pair.material.model), Unsupported):
            raise SubjectError(f"{subject.spec} refuses a model that it had loaded: {loaded.reason}")
        return sessions.of(subject)

    def judge(self) -> None:
        pair = self._pair
        assert pair.identity
        if pair.hopeless:
            # How far the other lanes had come is a matter of timing.
            pair.tallies = {pair.phases[0]: pair.tallies[pair.phases[0]]}
        own = self._entries(self._ledger.entries, pair.subject, pair.identity)
        tallies = [pair.tallies[phase] for phase in pair.phases if phase in pair.tallies]
        if own or any(tally.differences or tally.oracle_differences for tally in tallies):
            with Sessions() as sessions:
                session = self._session(sessions, pair.subject)
                rival = self._session(sessions, self._run.oracle) if self._run.oracle else None
                reference = pair.material.reference
                self._side(
                    Suspect(session, reference, rival),
                    [difference for tally in tallies for difference in tally.differences],
                    [entry for entry in own if not entry.in_oracle],
                    self._entries(shipped_known(), pair.subject, pair.identity),
                    in_oracle=False,
                )
                if rival and self._run.oracle and pair.oracle_identity:
                    self._side(
                        Suspect(rival, reference, session),
                        [difference for tally in tallies for difference in tally.oracle_differences],
                        [entry for entry in own if entry.in_oracle],
                        self._entries(shipped_known(), self._run.oracle, pair.oracle_identity),
                        in_oracle=True,
                    )
        pair.judged = True

    def _side(
        self,
        suspect: Suspect,
        differences: list[Difference],
        own: Sequence[Known],
        shipped: Sequence[Known],
        *,
        in_oracle: bool,
    ) -> None:
        pair, options = self._pair, self._run.options
        oracle = Faulty(pair.material.model, fast=self._fast)
        holding = []
        for entry in own:
            replayed, what = _replay(entry, suspect, oracle)
            differences += replayed
            if what is None:
                holding.append(entry)
                continue
            self._ledger.stale.append(entry)
            if not options.update_known:
                text = entry.observations[0].case.text
                pair.stale.append(
                    Stale(
                        model=pair.model_name,
                        subject=pair.subject.spec,
                        cause=entry.cause,
                        text=text,
                        what=what,
                    )
                )
        diagnosis = Diagnosis(pair.material, suspect, [*holding, *shipped], fast=self._fast)
        sides = Sides(oracle, suspect, in_oracle, self._run.oracle.spec if self._run.oracle else None)
        diagnosis.run(differences, briefly=pair.hopeless)
        if pair.corpus:
            pair.corpus.diagnose_the_rest(diagnosis, in_oracle=in_oracle)
        for cause in diagnosis.causes:
            failed = isinstance(cause.smallest.actual, Failure)
            # Between two builds, other ids are news even if the package knows why.
            rivalled = self._run.oracle or (options.digests and pair.corpus and cause in pair.corpus.touched)
            known = cause.known is not None and (cause.known.index is not None or failed or not rivalled)
            if not known and options.update_known:
                known = self._accept(diagnosis, cause, in_oracle)
            if in_oracle and failed and not known:
                assert isinstance(cause.smallest.actual, Failure)
                text, message = cause.smallest.case.text, cause.smallest.actual.message
                pair.problems[
                    f"The oracle failed on {text[:80]!a} and {len(cause.differences) - 1:,} more: {message}"
                ] = None
            else:
                finding = finding_of(cause, pair, sides, self._model_args, known=known)
                pair.findings.append(pair.corpus.completed(finding, cause) if pair.corpus else finding)

    def _accept(self, diagnosis: Diagnosis, cause: Cause, in_oracle: bool) -> bool:
        pair = self._pair
        assert pair.identity
        if observations := diagnosis.observations(cause):
            name = None if pair.subject.engine else pair.identity.name or None
            self._ledger.accepted.append(
                Accepted(
                    pair.model_name,
                    pair.subject.spec,
                    name,
                    in_oracle,
                    cause.stage,
                    cause.fault,
                    observations,
                )
            )
        else:
            pair.problems[
                f"A {cause.stage} difference of {pair.subject.spec} was not accepted: only one that always gives the "
                f"same output, and has a named cause or at most {MAX_LISTED:,} inputs, can be."
            ] = None
        return bool(observations)
