"""`equivalence.audit`: says whether a model gives the same tokens however it is loaded.

It lints each tokenizer file, proves each against the main one, and checks each engine that can read them. A file
that is not proved equal joins the check as a subject too, so that its differences become findings like any others.
"""

import dataclasses
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from os import PathLike, fspath
from typing import Any

from msgspec.structs import replace

from equivalence.commands.audit_engines import Loader, loaders
from equivalence.commands.audit_files import AuditedFile, AuditedFiles, audit_files
from equivalence.commands.check import Interrupted, check
from equivalence.core.case import Case, Encode
from equivalence.core.verdict import Gap, GapKind, Topic, problem, problem_details
from equivalence.formats.hub import asking_once
from equivalence.inputs.depth import Depth
from equivalence.inputs.ordinary_lines import by_script, corpus_lines, sample_lines
from equivalence.proof import ProofVerdict
from equivalence.report.records import Audit, AuditRow, Report, Verdict
from equivalence.run.options import AuditScope, Options
from equivalence.subjects import Subject, resolve
from equivalence.subjects.engines import ENGINES
from equivalence.subjects.model_file import ModelFile

_WORST_FIRST = (Verdict.DIFFERENT, Verdict.KNOWN, Verdict.SAME, Verdict.NOT_RUN)
# Two files can give the same ids with other pieces, and each format decodes by its own rules.
_BEYOND_IDS = ("split", "decode", "skip_special", "stream", "offsets")


@asking_once()
def audit(model: str | PathLike[str], subjects: str | Sequence[str] = (), **options: Any) -> Report:
    """Audits one model. `Report.audit` has the table, and the keywords are those of `check`.

    With `subjects`, those are checked in place of every engine that can read the model's files.
    """
    started, given = time.monotonic(), Options(**options)
    audited = audit_files(
        fspath(model), given.load_options, lambda name: given.progress(f"proving {name}", 0, 0)
    )
    lines = corpus_lines(given.corpus, given.field, audited.model) if given.corpus else sample_lines()
    named = [subjects] if isinstance(subjects, str) else list(dict.fromkeys(subjects))
    engines = [Loader(spec, spec) for spec in named] or loaders(audited)
    specs = [loader.spec for loader in engines if not loader.obstacle]
    files = [file for file in audited.files if _needs_checking(file)]
    # transformers runs its texts through tokenizers, which is checked in full beside it.
    wrappers = [] if named else [spec for spec in specs if spec.startswith("transformers")]
    examples = (file.proof.counterexample for file in files if file.proof)
    scope = AuditScope(
        lines=lines,
        counterexamples=[Case(each.text, Encode(each.special, each.wrap)) for each in examples if each],
        depths=dict.fromkeys(wrappers, Depth.THOROUGH) | dict.fromkeys(map(_spec_of, files), Depth.QUICK),
        optional=() if named else specs,
    )

    def finished(report: Report) -> Report:
        report = _with_table(report, audited, engines, by_script(lines))
        return replace(report, seconds=round(time.monotonic() - started, 3))

    try:
        # With no subject, `check` would run its own defaults. The reference stands in, and the audit cannot pass.
        everything: list[str | Subject] = [
            *(_engine_subject(each) for each in engines if not each.obstacle),
            *map(_file_subject, files),
        ]
        return finished(check(audited.spec, everything or ["reference"], audit=scope, **options))
    except Interrupted as interrupted:
        raise Interrupted(finished(interrupted.report)) from None


def _needs_checking(file: AuditedFile) -> bool:
    return file.proof is not None and file.proof.ids is not ProofVerdict.EQUAL


def _spec_of(file: AuditedFile) -> str:
    return f"reference on {file.spec}"


def _file_subject(file: AuditedFile) -> Subject:
    return Subject(
        _spec_of(file), ENGINES["reference"], file=ModelFile(file.spec, {}, file.model, _BEYOND_IDS)
    )


def _engine_subject(loader: Loader) -> str | Subject:
    """The subject for an engine. On a file with no place for added tokens or a template, it is not asked for them."""
    if not (loader.file and loader.file.partial):
        return loader.spec
    file = ModelFile(loader.file.spec, {}, loader.file.partial, ("special", "wrap", *_BEYOND_IDS))
    return dataclasses.replace(resolve(loader.spec), file=file)


def _with_table(
    report: Report, audited: AuditedFiles, engines: Sequence[Loader], lines: dict[str, int]
) -> Report:
    """The check's report, with the audit's rows and gaps."""
    rows = [*(_file_row(report, file) for file in audited.files), *(_engine_row(report, e) for e in engines)]
    rows.sort(key=lambda row: (_WORST_FIRST.index(row.verdict), -sum(row.lines.values())))
    gaps = [*report.gaps, *audited.gaps, *_gaps(report, audited, engines)]
    return replace(report, audit=Audit(lines=lines, rows=rows), gaps=gaps, problems=problem_details(gaps))


def _gaps(report: Report, audited: AuditedFiles, engines: Sequence[Loader]) -> Iterator[Gap]:
    for loader in engines:
        if loader.obstacle:
            why = (GapKind.CHOSEN, Topic.ENGINE) if loader.missing else (GapKind.INEXPRESSIBLE, Topic.MODEL)
            yield Gap(*why, loader.obstacle, loader.way, model=audited.model.name, subject=loader.spec)
    specs = {loader.spec for loader in engines}
    if not (report.problems or any(cell.cases for cell in report.cells if cell.subject in specs)):
        yield problem("No engine could load the model, so only its files were compared.", Topic.MODEL)
    for file in audited.files:
        if file.proof and file.proof.ids is ProofVerdict.UNDECIDED:
            detail = f"{file.names[0]} was tested and not proved: {file.proof.ids_reason}."
            yield Gap(GapKind.LIMIT, Topic.PROOF, detail, file.names[0])


def _file_row(report: Report, file: AuditedFile) -> AuditRow:
    way = file.names[0] + f" and {len(file.names) - 1} more like it" * (len(file.names) > 1)
    if _needs_checking(file):
        assert file.proof
        row = _checked_row(report, way, _spec_of(file))
        undecided = file.proof.ids is ProofVerdict.UNDECIDED and row.verdict is Verdict.SAME
        return replace(
            row, defects=file.defects, remark="Tested, and not proved." if undecided else row.remark
        )
    return AuditRow(
        way=way,
        verdict=Verdict.SAME if file.model else Verdict.NOT_RUN,
        remark=file.remark or "Proved for every text.",
        defects=file.defects,
    )


def _engine_row(report: Report, loader: Loader) -> AuditRow:
    if loader.obstacle:
        return AuditRow(way=loader.way, verdict=Verdict.NOT_RUN, remark=loader.obstacle)
    return _checked_row(report, loader.way, loader.spec)


def _checked_row(report: Report, way: str, spec: str) -> AuditRow:
    """The row of one subject of the check. One that did not finish, and shows no new difference, counts as not run."""
    cell = next(cell for cell in report.cells if cell.subject == spec)
    findings = [finding for finding in report.findings if finding.subject == spec]
    problems = problem_details(gap for gap in report.gaps if gap.subject == spec)
    if any(not finding.known for finding in findings):
        verdict = Verdict.DIFFERENT
    elif problems or not (cell.ran and report.complete):
        remark = (*problems, cell.reason or "")[0] if report.complete else "The audit was interrupted."
        return AuditRow(way=way, subject=spec, verdict=Verdict.NOT_RUN, remark=remark)
    else:
        verdict = Verdict.KNOWN if findings else Verdict.SAME
    lines = sum((Counter(finding.lines) for finding in findings), Counter[str]())
    return AuditRow(way=way, subject=spec, verdict=verdict, lines=dict(lines.most_common()))
