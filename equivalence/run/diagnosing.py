"""Turns one pair's differences into findings, and checks that the user's known differences still hold."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from msgspec.structs import replace as replace_fields

from equivalence.compare.difference import KNOWN
from equivalence.compare.tokenizer import SubjectTokenizer
from equivalence.core.answer import Failure
from equivalence.core.stage import Stage
from equivalence.core.verdict import Gap, GapKind, Topic, problem
from equivalence.diagnose.accepting import entries_for
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.diagnosis import Diagnosis
from equivalence.diagnose.findings import Target, finding_of
from equivalence.diagnose.known_entries import Recheck, predecessors, recheck
from equivalence.diagnose.probe import OutOfTime, SubjectProbe
from equivalence.errors import SubjectError
from equivalence.faults.simulation import Simulation
from equivalence.inputs.phases import CORPUS
from equivalence.known.entries import Known
from equivalence.known.update import Accepted
from equivalence.report.records import Finding, Stale, Touched
from equivalence.run.clock import LONGEST_DIAGNOSIS_SECONDS
from equivalence.run.ordinary_lines import audited_differences, lines_changed
from equivalence.run.pair import Pair
from equivalence.run.results import Diagnosed, Loaded, PairResults, PhaseResult, WrongEverywhere
from equivalence.run.sessions import Sessions
from equivalence.run.shared import Run
from equivalence.shell import command_line
from equivalence.subjects import Subject, Unsupported

_LATE = Gap(
    GapKind.LIMIT,
    Topic.STOPPED,
    "The diagnosis ran out of time, so some inputs are not the smallest, and some causes were not looked for.",
)


def load_for_diagnosis(run: Run, pair: Pair, sessions: Sessions) -> None:
    """Starts the fresh process that `diagnose_pair` needs, if it is already known that it will need one."""
    spec = pair.subject.spec
    if (run.differs[pair.number].is_set() or run.options.audit.lines) and not run.abandoned[spec].is_set():
        # The diagnosis tries again, and reports the error.
        with suppress(SubjectError):
            sessions.of(pair.subject).load(pair.facts.model)


def diagnose_pair(run: Run, results: PairResults, sessions: Sessions) -> None:
    """Sends the run the findings about the subject and, if the oracle is a subject too, those about the oracle.

    It closes `sessions`, whose processes must have answered no case yet.
    """
    pair = results.pair
    seconds = LONGEST_DIAGNOSIS_SECONDS if run.options.update_known else run.clock.seconds_for_diagnosis()
    try:
        with sessions:
            for part in _diagnose_both(run, results, seconds, sessions):
                run.send(pair, part)
        run.send(pair, Diagnosed(finished=True))
    except SubjectError as error:
        if not run.stop.is_set():
            run.send(pair, problem(str(error)))
    run.step_done(f"{pair.model_name}: diagnosing")


def diagnose_sample(
    run: Run, results: PairResults, sample: Sequence[PhaseResult], seconds: float
) -> list[Finding]:
    """The findings that some of a pair's differences give."""
    only_sample = PairResults(
        results.pair, [*results.of_kind(Loaded), *results.of_kind(WrongEverywhere), *sample]
    )
    with Sessions() as sessions:
        parts = _diagnose_both(run, only_sample, seconds, sessions)
        return [finding for part in parts for finding in part.findings]


def is_surely_new(run: Run, results: PairResults, parts: Iterable[PhaseResult]) -> bool:
    """Whether the subject has a difference of a sort for which it has no known difference: a failure, or an answer."""
    pair, loaded = results.pair, results.loaded
    assert loaded
    entries = run.entries(pair, loaded.identity)
    accepted = {isinstance(seen.outputs[0], Failure) for entry in entries for seen in entry.observations}
    return any(bool(each.failure) not in accepted for part in parts for each in part.differences)


def _diagnose_both(run: Run, results: PairResults, seconds: float, sessions: Sessions) -> Iterator[Diagnosed]:
    pair, loaded, deadline = results.pair, results.loaded, time.monotonic() + seconds
    assert loaded
    own = run.own_entries(pair, loaded.identity)
    differs = any(phase.differences or phase.oracle_differences for phase in results.phases.values())
    if not (own or differs or run.options.audit.lines):
        return

    def started(subject: Subject) -> SubjectTokenizer:
        session = sessions.of(subject)
        if isinstance(answer := session.identity or session.load(pair.facts.model), Unsupported):
            raise SubjectError(f"{subject.spec} refuses a model that it had loaded: {answer.reason}")
        return SubjectTokenizer(session, pair.facts.reference)

    subject, oracle = started(pair.subject), started(run.oracle) if run.oracle else None
    target = Target(
        facts=pair.facts,
        model_args=pair.model_args,
        subject=pair.subject,
        subject_name=loaded.identity.name,
        oracle_spec=run.oracle.spec if run.oracle else None,
        reference=Simulation(
            pair.facts.model,
            fast=not pair.subject.shares_fast_path,
            always_special="always_special" in subject.features,
        ),
        probe=SubjectProbe(subject, oracle),
    )
    shipped = run.shipped_entries(pair, pair.subject, loaded.identity)
    yield (first := _diagnose(run, results, target, own, shipped, deadline))
    if run.oracle and oracle and loaded.oracle_identity:
        target = replace(target, probe=SubjectProbe(oracle, subject), in_oracle=True)
        shipped = run.shipped_entries(pair, run.oracle, loaded.oracle_identity)
        results = PairResults(pair, [*results.results, first])
        yield _diagnose(run, results, target, own, shipped, deadline)


def _diagnose(
    run: Run,
    results: PairResults,
    target: Target,
    own: Sequence[Known],
    shipped: Sequence[Known],
    deadline: float,
) -> Diagnosed:
    """Diagnoses one of the two sides. It stops at the `deadline` only if the pair is certain to fail by then."""
    rechecks = [recheck(entry, target) for entry in own if entry.in_oracle == target.in_oracle]
    holding = [each.entry for each in rechecks if not each.change]
    diagnosis = Diagnosis(
        target.facts, target.reference, target.probe, [*holding, *shipped], brief=results.wrong_everywhere
    )
    differences = [
        difference
        for phase in results.phases.values()
        for difference in (phase.oracle_differences if target.in_oracle else phase.differences)
    ]
    differences += audited_differences(run.options.audit, target)
    surely_new = not target.in_oracle and is_surely_new(run, results, results.phases.values())

    def fails() -> bool:
        """Whether a difference has been examined in full, or need not be, and is not accepted."""
        return surely_new or any(cause.fault and not cause.known for cause in diagnosis.causes)

    def out_of_time() -> bool:
        return time.monotonic() > deadline + (0 if fails() else LONGEST_DIAGNOSIS_SECONDS)

    touched: Mapping[Cause, Touched] = {}
    with target.probe.limited(out_of_time), suppress(OutOfTime):
        diagnosis.run([*differences, *(difference for each in rechecks for difference in each.differences)])
        if results.corpus:
            touched = results.corpus.differences.diagnose_the_rest(diagnosis, in_oracle=target.in_oracle)
        diagnosis.run(diagnosis.other_failures())
    late = target.probe.ran_out_of_time
    if late and not (fails() and any(not cause.known for cause in diagnosis.causes)):
        raise SubjectError(f"The diagnosis of {target.subject.spec} on {target.model_name} ran out of time.")

    new = [cause for cause in diagnosis.causes if not _is_accepted(run, cause, touched, target)]
    stale = [each for each in (each.given(new) for each in rechecks) if each.change]
    gaps, entries = [*diagnosis.gaps, *[_LATE] * late], None
    if run.options.update_known:
        try:
            if results.has_problem or gaps:
                raise SubjectError("The run had a problem.")
            entries, new = entries_for(new, [*holding, *shipped], target), []
        except SubjectError as error:
            where = f"{target.subject.spec} under {target.model_name}"
            gaps.append(problem(f"The known differences of {where} were left as they were. {error}"))

    findings = {}
    for cause in dict.fromkeys([*diagnosis.causes, *(entries or ())]):
        if target.in_oracle and cause.smallest.failure and cause in new:
            gaps.append(_oracle_failure(cause))
        else:
            finding = finding_of(cause, target, diagnosis.hypothesis.simulation, known=cause not in new)
            finding = replace_fields(finding, lines=lines_changed(cause, run.options.audit.lines))
            findings[cause] = _in_corpus(run, finding, cause, touched[cause]) if cause in touched else finding
    updates = Diagnosed()
    if entries is not None:
        updates, stale = _updates(entries, stale, findings), []
    # Writing the findings asked the subject more. If nothing else fails the run, a failure there must.
    for failed in () if new else diagnosis.other_failures():
        assert isinstance(failed.actual, Failure)
        detail = (
            f"While it was being diagnosed, {target.subject.spec} failed on {ascii(failed.case.input)[:80]}"
        )
        gaps.append(problem(f"{detail}: {failed.actual.message}"))
    return replace(
        updates, findings=list(findings.values()), stale=[_stale(each, target) for each in stale], gaps=gaps
    )


def _is_accepted(run: Run, cause: Cause, touched: Mapping[Cause, Touched], target: Target) -> bool:
    """Whether a known difference accepts this cause.

    The user's entries always count. With `--oracle` or `--digests` the user is asking whether two builds agree,
    so the shipped entries accept only failures, and never different ids. They are about an engine's departures from
    its own file, so they never accept a case on which a subject's file differs from the model. They are about
    rare input, so they never accept a change to an audit's ordinary lines.
    """
    if not cause.known or (cause.known.shipped and lines_changed(cause, run.options.audit.lines)):
        return False
    if not cause.known.is_declared_by(target.facts.model):
        return False
    if cause.known.shipped and (file := target.subject.file) and not cause.smallest.failure:
        case = cause.smallest.case
        if not file.definition or Simulation(file.model).answer(case) != target.reference.answer(case):
            return False
    between_builds = run.oracle or (run.options.digests and cause in touched)
    return not (cause.known.shipped and between_builds and not cause.smallest.failure)


def _updates(
    entries: Mapping[Cause, Known], stale: Sequence[Recheck], findings: Mapping[Cause, Finding]
) -> Diagnosed:
    """What `--update-known` is to change. The entries of one pair change together."""
    accepted = [
        Accepted(replace(entry, when=findings[cause].trigger), predecessors(cause, stale))
        for cause, entry in entries.items()
    ]
    return Diagnosed(outdated=[each.entry for each in stale], accepted=accepted)


def _oracle_failure(cause: Cause) -> Gap:
    smallest = cause.smallest
    assert isinstance(smallest.actual, Failure)
    where = f"{smallest.case.text[:80]!a} and {max(len(cause.differences) - 1, 0):,} more"
    return problem(f"The oracle failed on {where}: {smallest.actual.message}")


def _stale(recheck: Recheck, target: Target) -> Stale:
    return Stale(
        model=target.model_name,
        subject=target.subject.spec,
        cause=recheck.entry.cause,
        text=recheck.entry.observations[0].case.text,
        what=recheck.change,
    )


def _in_corpus(run: Run, finding: Finding, cause: Cause, touched: Touched) -> Finding:
    """Adds to a finding how much of the corpus it touches. There, each document counts as one case."""
    replay = finding.replay
    if cause.stage is Stage.STATE and cause.smallest.phase == CORPUS:
        replay += " " + command_line(run.options.corpus_flags)
    return replace_fields(
        finding,
        corpus=touched,
        count=touched.documents + sum(d.phase not in (CORPUS, KNOWN) for d in cause.differences),
        phases=sorted({*finding.phases, CORPUS}),
        replay=replay,
    )
