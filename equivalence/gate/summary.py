"""Adding a run's pairs up into its report."""

import platform
import shlex
from collections.abc import Sequence
from importlib.metadata import version

from equivalence.faults.stage import Stage
from equivalence.formats.fingerprint import fingerprint
from equivalence.gate.options import Options
from equivalence.gate.pair import Pair
from equivalence.gate.report import (
    NO_CASES,
    Cell,
    CorpusDigest,
    Finding,
    ModelInfo,
    PhaseRun,
    Report,
    SubjectInfo,
    Verdict,
)
from equivalence.gate.trial import Tally
from equivalence.inputs.phases import CORPUS, PHASES
from equivalence.subjects import Identity, Subject

_SHARED = "Run on other embedded models that have the same stages."


def _phase_run(tally: Tally) -> PhaseRun:
    left_out = list(tally.left_out)
    if tally.over_budget:
        left_out.append(f"{tally.over_budget:,} cases did not fit in the budget.")
    if not tally.finished:
        left_out.append("The phase did not finish.")
    # A plan's figures describe all of it.
    whole = tally.finished and not tally.over_budget
    coverage = {name: count for name, count in tally.coverage.items() if whole or name.endswith("compared")}
    return PhaseRun(
        phase=tally.phase,
        cases=tally.cases,
        seconds=round(tally.seconds, 3),
        coverage=coverage,
        left_out=left_out,
        notes=list(tally.notes),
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
        idle = pair.judged and not pair.problems
        no_cases = NO_CASES if pair.phases else _SHARED
        reason = pair.refusal or (no_cases if idle else "The run ended before it had a verdict.")
        return Cell(
            model=model,
            subject=subject,
            ids=Verdict.NOT_RUN,
            reason=reason,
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
    refused = [pair for pair in pairs if pair.refusal and not pair.problems]
    if models_named and subjects_named:
        return [f"{pair.subject.spec} did not run {pair.model_name}: {pair.refusal}" for pair in refused]
    if models_named:
        idle = {pair.model_name for pair in pairs} - {pair.model_name for pair in pairs if not pair.refusal}
        return [f"No subject ran {name}. Name one that can with --against." for name in sorted(idle)]
    idle = {pair.subject.spec for pair in refused} - {
        pair.subject.spec for pair in pairs if pair not in refused
    }
    return [
        f"{spec} refused every embedded model. If its vocabularies are built in, name one: "
        + shlex.join(["equivalence", "check", "cl100k_base", "--against", spec])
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


def _without_cases(pairs: Sequence[Pair], cells: Sequence[Cell]) -> list[str]:
    return [
        f"The chosen phases have no case for {cell.subject} under {cell.model}."
        for pair, cell in zip(pairs, cells, strict=True)
        if pair.judged and not cell.cases
    ]


def _info(spec: str, identities: Sequence[Identity | None]) -> SubjectInfo:
    known = [identity for identity in identities if identity]
    if not known:
        return SubjectInfo(spec=spec)
    features = sorted({feature for identity in known for feature in identity.features})
    return SubjectInfo(spec=spec, name=known[0].name, version=known[0].version, features=features)


def summarize(
    pairs: Sequence[Pair],
    options: Options,
    oracle: Subject | None,
    *,
    models_named: bool,
    subjects_named: bool,
    complete: bool,
    seconds: float,
    digests: Sequence[CorpusDigest] = (),
) -> Report:
    own_version = version("tokenizer-equivalence")
    cells = list(map(_cell, pairs))
    models = {pair.model_name: pair.material.model for pair in pairs}
    findings = [finding for pair in pairs for finding in pair.findings]
    stale = [entry for pair in pairs for entry in pair.stale]
    problems = [problem for pair in pairs for problem in pair.problems]
    problems += _unchecked(pairs, models_named=models_named, subjects_named=subjects_named)
    problems += _unfinished(pairs, complete=complete and not problems)
    if models_named and not options.shard and not problems:
        problems += _without_cases(pairs, cells)
    outdated = stale or any(not finding.known for finding in findings)
    return Report(
        version=own_version,
        python=platform.python_version(),
        seed=options.seed,
        oracle=_info(oracle.spec, [pair.oracle_identity for pair in pairs])
        if oracle
        else SubjectInfo(spec="reference", name="reference", version=own_version),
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
                entries=len(model.bpe.vocabulary),
                notes=list(model.origin.notes),
            )
            for name, model in models.items()
        ],
        subjects=[
            _info(spec, [pair.identity for pair in pairs if pair.subject.spec == spec])
            for spec in dict.fromkeys(pair.subject.spec for pair in pairs)
        ],
        cells=cells,
        findings=findings,
        stale=stale,
        update_command=shlex.join([*options.command, "--update-known"])
        if outdated and options.known and options.command
        else None,
        problems=list(dict.fromkeys(problems)),
        digests=list(digests),
    )
