"""Adding a run's pairs up into its report."""

import platform
from collections.abc import Sequence
from importlib.metadata import version

from msgspec.structs import replace

from equivalence.core.stage import Stage
from equivalence.core.verdict import Gap, GapKind, Topic, problem, problem_details
from equivalence.formats.fingerprint import fingerprint
from equivalence.inputs.phases import CORPUS, PHASES
from equivalence.report.records import (
    Cell,
    CorpusDigest,
    CorpusFile,
    Finding,
    ModelInfo,
    PhaseRun,
    Report,
    SubjectInfo,
    Verdict,
)
from equivalence.run.options import Options
from equivalence.run.pair import Pair
from equivalence.run.phase_runner import Tally
from equivalence.shell import command_line
from equivalence.subjects import Identity, Subject
from equivalence.subjects.builds import own_build

_SHARED = "Run on other embedded models that have the same stages."


def _phase_gaps(tally: Tally) -> list[Gap]:
    gaps = list(tally.gaps)
    if tally.over_budget:
        detail = f"{tally.over_budget:,} cases did not fit in the budget."
        gaps.append(Gap(GapKind.CHOSEN, Topic.BUDGET, detail, cases=tally.over_budget))
    if not tally.finished:
        # The reason is a problem of its own.
        gaps.append(Gap(GapKind.LIMIT, Topic.OTHER, "The phase did not finish.", "the rest of the phase"))
    return [replace(gap, phase=tally.phase) for gap in gaps]


def _phase_run(tally: Tally) -> PhaseRun:
    gaps = _phase_gaps(tally)
    left_out = list(dict.fromkeys(gap.detail for gap in gaps if gap.kind is not GapKind.PROBLEM))
    # A plan's figures describe all of it.
    whole = tally.finished and not any(gap.topic in (Topic.BUDGET, Topic.FATAL_TEXTS) for gap in gaps)
    coverage = {name: count for name, count in tally.coverage.items() if whole or name.endswith("compared")}
    return PhaseRun(
        phase=tally.phase,
        cases=tally.cases,
        seconds=round(tally.seconds, 3),
        coverage=coverage,
        left_out=left_out,
        notes=list(tally.notes),
        inputs=tally.inputs,
    )


def _verdict(findings: Sequence[Finding]) -> Verdict:
    if not findings:
        return Verdict.SAME
    return Verdict.KNOWN if all(finding.known for finding in findings) else Verdict.DIFFERENT


def _cell(pair: Pair) -> Cell:
    model, subject = pair.model_name, pair.subject.spec
    cases = sum(tally.cases for tally in pair.tallies.values())
    phases = [
        PhaseRun(phase=phase, cases=0, notes=[_SHARED])
        if phase in pair.shared
        else _phase_run(pair.tallies.get(phase, Tally(phase)))
        for phase in (*PHASES, CORPUS)
        if phase in pair.phases or phase in pair.shared
    ]
    if not pair.findings and (pair.refusal or not pair.judged or not cases):
        idle = pair.judged and not pair.has_problem
        no_cases = "This run had no case for it." if pair.phases else _SHARED
        reason = no_cases if idle else "The run ended before it had a verdict."
        return Cell(
            model=model,
            subject=subject,
            ids=Verdict.NOT_RUN,
            reason=pair.refusal.detail if pair.refusal else reason,
            cases=cases,
            phases=phases if cases or idle else [],
        )
    observed = any(tally.coverage["pieces compared"] for tally in pair.tallies.values())
    in_ids = [
        finding
        for finding in pair.findings
        if finding.stage is not Stage.SPLIT or finding.expected != finding.actual
    ]
    in_pieces = [finding for finding in pair.findings if finding.stage is Stage.SPLIT]
    pieces = _verdict(in_pieces) if observed else Verdict.NOT_RUN
    ids = Verdict.DIFFERENT if pair.departs_from_stored else _verdict(in_ids)
    return Cell(model=model, subject=subject, ids=ids, pieces=pieces, cases=cases, phases=phases)


def _unchecked(pairs: Sequence[Pair], *, models_named: bool, subjects_named: bool) -> list[str]:
    """What the user named must have run: each model, each subject, and with both named, each pair."""
    refused = [pair for pair in pairs if pair.refusal and not pair.has_problem]
    if models_named and subjects_named:
        return [
            f"{pair.subject.spec} did not run {pair.model_name}: {pair.refusal.detail}"
            for pair in refused
            if pair.refusal
        ]
    if models_named:
        idle = {pair.model_name for pair in pairs} - {pair.model_name for pair in pairs if not pair.refusal}
        return [f"No subject ran {name}. Name one that can with --against." for name in sorted(idle)]
    idle = {pair.subject.spec for pair in refused} - {
        pair.subject.spec for pair in pairs if pair not in refused
    }
    return [
        f"{spec} refused every embedded model. If its vocabularies are built in, name one: "
        + command_line(["equivalence", "check", "cl100k_base", "--against", spec])
        for spec in sorted(idle)
    ]


def _unfinished(pairs: Sequence[Pair], *, complete: bool) -> list[str]:
    """An interruption or another problem is reason enough, so a pair is blamed only in a `complete` run."""
    tallies = (tally for pair in pairs if not pair.judged for tally in pair.tallies.values())
    if waiting := sum(len(tally.differences) for tally in tallies):
        return [f"{waiting:,} differences were found and not diagnosed."]
    return [
        f"{pair.subject.spec} did not finish {pair.model_name}."
        for pair in pairs
        if complete and not pair.refusal
        if not (pair.judged and all(pair.tallies.get(phase, Tally(phase)).finished for phase in pair.phases))
    ]


def _gaps_of(pair: Pair, *, named: bool, sharded: bool) -> list[Gap]:
    gaps = [*pair.gaps, *filter(None, [pair.refusal])]
    gaps += (
        gap for phase in pair.phases if phase in pair.tallies for gap in _phase_gaps(pair.tallies[phase])
    )
    if named and pair.judged and not pair.has_problem and not any(t.cases for t in pair.tallies.values()):
        detail = f"The chosen phases have no case for {pair.subject.spec} under {pair.model_name}."
        gaps.append(Gap(GapKind.CHOSEN if sharded else GapKind.PROBLEM, Topic.NO_CASES, detail))
    return [replace(gap, model=pair.model_name, subject=pair.subject.spec) for gap in gaps]


def _info(subject: Subject, identities: Sequence[Identity | None]) -> SubjectInfo:
    known = [identity for identity in identities if identity]
    if not known:
        return SubjectInfo(spec=subject.spec)
    features = sorted({feature for identity in known for feature in identity.features})
    first = known[0]
    return SubjectInfo(
        spec=subject.spec, name=first.name, version=first.version, features=features, build=subject.build
    )


def summarize(
    pairs: Sequence[Pair],
    options: Options,
    oracle: Subject | None,
    *,
    models_named: bool,
    subjects_named: bool,
    complete: bool,
    seconds: float,
    run_gaps: Sequence[Gap],
    known_sha256: str | None,
    digests: Sequence[CorpusDigest],
    corpus: Sequence[CorpusFile],
) -> Report:
    own_version = version("tokenizer-equivalence")
    cells = list(map(_cell, pairs))
    models = {pair.model_name: pair.facts.model for pair in pairs}
    findings = [finding for pair in pairs for finding in pair.findings]
    stale = [entry for pair in pairs for entry in pair.stale]
    gaps = [*run_gaps]
    gaps += (gap for pair in pairs for gap in _gaps_of(pair, named=models_named, sharded=bool(options.shard)))
    gaps += map(problem, _unchecked(pairs, models_named=models_named, subjects_named=subjects_named))
    sound = complete and not any(gap.kind is GapKind.PROBLEM for gap in gaps)
    gaps += map(problem, _unfinished(pairs, complete=sound))
    if skipped := [phase for phase in PHASES if not options.names_phase(phase)]:
        detail = f"--phase left out these phases: {', '.join(skipped)}."
        gaps.append(Gap(GapKind.CHOSEN, Topic.PHASES, detail, ", ".join(skipped)))
    outdated = stale or any(not finding.known for finding in findings)
    return Report(
        version=own_version,
        python=platform.python_version(),
        seed=options.seed,
        oracle=_info(oracle, [pair.oracle_identity for pair in pairs])
        if oracle
        else SubjectInfo(spec="reference", name="reference", version=own_version, build=own_build()),
        shard="{}/{}".format(*options.shard) if options.shard else None,
        settings={
            "phases": options.chosen_phases,
            "fixtures": list(map(str, options.fixtures)),
            "budget": options.budget,
            "corpus": list(map(str, options.corpus)),
            "field": options.field,
            "digests": options.digests and str(options.digests),
        },
        complete=complete,
        seconds=round(seconds, 3),
        cases=sum(cell.cases for cell in cells),
        models=[
            ModelInfo(
                name=name,
                sha256=fingerprint(model),
                entries=len(model.vocabulary),
                notes=list(model.origin.notes),
            )
            for name, model in models.items()
        ],
        subjects=[
            _info(subject, [pair.identity for pair in pairs if pair.subject.spec == spec])
            for spec, subject in {pair.subject.spec: pair.subject for pair in pairs}.items()
        ],
        cells=cells,
        findings=findings,
        stale=stale,
        update_command=command_line([*options.command, "--update-known"])
        if outdated and options.known and options.command
        else None,
        gaps=list(dict.fromkeys(gaps)),
        problems=problem_details(gaps),
        corpus=list(corpus),
        known_sha256=known_sha256,
        digests=list(digests),
    )
