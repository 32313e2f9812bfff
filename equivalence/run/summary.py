"""Adds the results of a run's pairs up into its report."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass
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
from equivalence.run.results import Diagnosed, PairResults, PhaseResult, Refused
from equivalence.shell import command_line
from equivalence.subjects import Identity, Subject
from equivalence.subjects.builds import own_build

_SHARED = "Run on other embedded models that have the same stages."


@dataclass(frozen=True, kw_only=True)
class RunFacts:
    """What a report says about the run as a whole."""

    options: Options
    oracle: Subject | None
    # Whether the user named the models, or the subjects. If not, the defaults ran.
    models_named: bool
    subjects_named: bool
    # False if the run was interrupted.
    complete: bool
    # Why the run ended at its first findings, if it did.
    stopped: str | None
    seconds: float
    # The gaps that belong to no pair.
    gaps: Sequence[Gap]
    known_sha256: str | None
    digests: Sequence[CorpusDigest]
    corpus: Sequence[CorpusFile]


def summarize(pairs: Sequence[PairResults], run: RunFacts) -> Report:
    """The report of a run."""
    options, own_version = run.options, version("tokenizer-equivalence")
    cells = list(map(_cell, pairs))
    models = {each.pair.model_name: each.pair.facts.model for each in pairs}
    subjects = {each.pair.subject.spec: each.pair.subject for each in pairs}
    loads = [(each.pair.subject.spec, each.loaded) for each in pairs if each.loaded]
    findings = [finding for each in pairs for finding in each.findings]
    stale = [entry for each in pairs for part in each.of_kind(Diagnosed) for entry in part.stale]
    gaps = _all_gaps(pairs, run)
    outdated = stale or any(not finding.known for finding in findings)
    return Report(
        version=own_version,
        python=platform.python_version(),
        seed=options.seed,
        oracle=_info(run.oracle, [loaded.oracle_identity for _, loaded in loads])
        if run.oracle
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
        complete=run.complete,
        seconds=round(run.seconds, 3),
        cases=sum(cell.cases for cell in cells),
        models=[
            ModelInfo(
                name=name,
                sha256=fingerprint(model),
                entries=len(model.vocabulary),
                embedded=model.origin.embedded,
                notes=list(model.origin.notes),
            )
            for name, model in models.items()
        ],
        subjects=[
            _info(subject, [loaded.identity for of, loaded in loads if of == spec])
            for spec, subject in subjects.items()
        ],
        cells=cells,
        findings=findings,
        stale=stale,
        update_command=command_line([*options.command, "--update-known"])
        if outdated and options.known and options.command
        else None,
        gaps=gaps,
        problems=problem_details(gaps),
        corpus=list(run.corpus),
        known_sha256=run.known_sha256,
        digests=list(run.digests),
    )


def _info(subject: Subject, identities: Sequence[Identity | None]) -> SubjectInfo:
    known = [identity for identity in identities if identity]
    if not known:
        return SubjectInfo(spec=subject.spec)
    features = sorted({feature for identity in known for feature in identity.features})
    first = known[0]
    return SubjectInfo(
        spec=subject.spec, name=first.name, version=first.version, features=features, build=subject.build
    )


def _cell(results: PairResults) -> Cell:
    pair, findings, cases = results.pair, results.findings, results.cases
    model, subject = pair.model_name, pair.subject.spec
    phases = [
        PhaseRun(phase=phase, cases=0, notes=[_SHARED])
        if phase in pair.shared
        else _phase_run(results.phases.get(phase, PhaseResult(phase)))
        for phase in (*PHASES, CORPUS)
        if phase in pair.phases or phase in pair.shared
    ]
    if not findings and not (results.diagnosed and cases):
        idle = results.diagnosed and not results.has_problem
        no_cases = _SHARED if pair.shared and not pair.phases else "This run had no case for it."
        reason = no_cases if idle else "The run ended before it had a verdict."
        return Cell(
            model=model,
            subject=subject,
            ids=Verdict.NOT_RUN,
            reason=results.refusal.detail if results.refusal else reason,
            cases=cases,
            phases=phases if cases or idle else [],
        )
    observed = any(phase.coverage.get("pieces compared") for phase in results.phases.values())
    in_ids = [f for f in findings if f.stage is not Stage.SPLIT or f.expected != f.actual]
    pieces = _verdict(list(filter(_changes_pieces, findings))) if observed else Verdict.NOT_RUN
    ids = Verdict.DIFFERENT if results.corpus and results.corpus.departs_from_stored else _verdict(in_ids)
    change = results.corpus.change if results.corpus else None
    return Cell(
        model=model, subject=subject, ids=ids, pieces=pieces, cases=cases, phases=phases, corpus_change=change
    )


def _changes_pieces(finding: Finding) -> bool:
    """Whether the finding is about the split, or the subject showed other pieces for its input."""
    diff = finding.diff
    observed = diff and diff.actual.pieces and not diff.actual.pieces_inferred
    return finding.stage is Stage.SPLIT or bool(
        diff and observed and diff.actual.pieces != diff.expected.pieces
    )


def _verdict(findings: Sequence[Finding]) -> Verdict:
    if not findings:
        return Verdict.SAME
    return Verdict.KNOWN if all(finding.known for finding in findings) else Verdict.DIFFERENT


def _phase_run(result: PhaseResult) -> PhaseRun:
    gaps = _phase_gaps(result)
    # A plan's figures describe all of it, so they are left out if only a part ran.
    whole = result.finished and not any(gap.topic in (Topic.BUDGET, Topic.FATAL_TEXTS) for gap in gaps)
    return PhaseRun(
        phase=result.phase,
        cases=result.cases,
        seconds=round(result.seconds, 3),
        coverage={
            name: count for name, count in result.coverage.items() if whole or name.endswith("compared")
        },
        left_out=list(dict.fromkeys(gap.detail for gap in gaps if gap.kind is not GapKind.PROBLEM)),
        notes=list(result.notes),
        inputs=result.inputs,
    )


def _all_gaps(pairs: Sequence[PairResults], run: RunFacts) -> list[Gap]:
    gaps = [*run.gaps, *(gap for results in pairs for gap in _pair_gaps(results, run))]
    gaps += map(problem, _named_and_not_run(pairs, run))
    otherwise_whole = run.complete and not any(gap.kind is GapKind.PROBLEM for gap in gaps)
    if run.stopped:
        gaps.append(Gap(GapKind.CHOSEN, Topic.STOPPED, run.stopped))
    else:
        gaps += map(problem, _unfinished(pairs, otherwise_whole=otherwise_whole))
        own_cases = sum(phase.own_cases for each in pairs for phase in each.phases.values())
        if otherwise_whole and run.options.fixtures and not own_cases:
            gaps.append(_no_own_cases(run.options))
    if skipped := ", ".join(phase for phase in PHASES if not run.options.names_phase(phase)):
        gaps.append(Gap(GapKind.CHOSEN, Topic.PHASES, f"--phase left out these phases: {skipped}.", skipped))
    return list(dict.fromkeys(gaps))


def _no_own_cases(options: Options) -> Gap:
    """The gap of a run that compared none of the user's fixtures. Another shard may have compared them all."""
    detail = "None of your fixtures ran. Each needs a model or a feature that the subject or oracle lacks"
    if options.shard and options.shard[1] > 1:
        return Gap(GapKind.CHOSEN, Topic.NO_CASES, f"{detail}, or belongs to another shard.")
    return problem(f"{detail}.", Topic.FIXTURES)


def _pair_gaps(results: PairResults, run: RunFacts) -> list[Gap]:
    pair = results.pair
    gaps = [*results.gaps, *filter(None, [results.refusal])]
    gaps += (gap for phase in results.phases.values() for gap in _phase_gaps(phase))
    if run.models_named and results.diagnosed and not (results.has_problem or results.cases):
        detail = f"The chosen phases have no case for {pair.subject.spec} under {pair.model_name}."
        gaps.append(Gap(GapKind.CHOSEN if run.options.shard else GapKind.PROBLEM, Topic.NO_CASES, detail))
    return [replace(gap, model=pair.model_name, subject=pair.subject.spec) for gap in gaps]


def _phase_gaps(result: PhaseResult) -> list[Gap]:
    gaps = list(result.gaps)
    if result.over_budget:
        detail = f"{result.over_budget:,} cases did not fit in the budget."
        gaps.append(Gap(GapKind.CHOSEN, Topic.BUDGET, detail, cases=result.over_budget))
    if not result.finished:
        # Whatever stopped the phase is recorded as a problem of its own.
        gaps.append(Gap(GapKind.LIMIT, Topic.OTHER, "The phase did not finish.", "the rest of the phase"))
    return [replace(gap, phase=result.phase) for gap in gaps]


def _named_and_not_run(pairs: Sequence[PairResults], run: RunFacts) -> list[str]:
    """A sentence for each named model or subject that never ran. If both were named, every pair must run."""
    refused = {each.pair: each.refusal for each in pairs if each.refusal and not each.has_problem}
    if run.models_named and run.subjects_named:
        return [
            f"{pair.subject.spec} did not run {pair.model_name}: {gap.detail}"
            for pair, gap in refused.items()
            if pair.subject.spec not in run.options.audit.optional
        ]
    models = {each.pair.model_name for each in pairs}
    oracle_refused = {e.pair.model_name for e in pairs if any(r.by_oracle for r in e.of_kind(Refused))}
    if run.models_named:
        idle = models - {e.pair.model_name for e in pairs if not e.refusal}
        return [
            f"The oracle did not run {name}. Name one that can with --oracle."
            if name in oracle_refused
            else f"No subject ran {name}. Name one that can with --against."
            for name in sorted(idle)
        ]
    if oracle_refused == models:
        return [
            "The oracle refused every embedded model. If its vocabularies are built in, name one as MODEL."
        ]
    idle = {pair.subject.spec for pair in refused} - {
        e.pair.subject.spec for e in pairs if e.pair not in refused
    }
    return [
        f"{spec} refused every embedded model. If its vocabularies are built in, name one: "
        + command_line(["equivalence", "check", "cl100k_base", "--against", spec])
        for spec in sorted(idle)
    ]


def _unfinished(pairs: Sequence[PairResults], *, otherwise_whole: bool) -> list[str]:
    """Sentences for the work that was begun and not finished. A pair is named only if nothing else went wrong."""
    waiting = [phase for each in pairs if not each.diagnosed for phase in each.phases.values()]
    if count := sum(len(phase.differences) for phase in waiting):
        return [f"{count:,} differences were found and not diagnosed."]

    def finished(each: PairResults) -> bool:
        return each.diagnosed and all(
            name in each.phases and each.phases[name].finished for name in each.pair.phases
        )

    return [
        f"{each.pair.subject.spec} did not finish {each.pair.model_name}."
        for each in pairs
        if otherwise_whole and not each.refusal and not finished(each)
    ]
