"""What every format says about a report: its verdict, its findings by cause, and what went unchecked."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from equivalence.core.stage import Stage
from equivalence.core.verdict import GapKind, Status, Topic
from equivalence.render.text import counted, listed, visible
from equivalence.report.records import Cell, Diff, Finding, PhaseRun, Report, Stale, Verdict
from equivalence.report.shards import join_phases

LONGEST_NAME = 20
VERDICT_WORDS = {
    Verdict.SAME: "same",
    Verdict.KNOWN: "known",
    Verdict.DIFFERENT: "DIFFER",
    Verdict.NOT_RUN: "-",
}

_TOPICS = {
    Topic.PHASES: "phases ({})",
    Topic.FEATURE: "features ({})",
    Topic.BUDGET: "cases over the budget",
    Topic.CHARACTERS: "some characters",
    Topic.LONG_TEXTS: "some long texts",
    Topic.FATAL_TEXTS: "texts that crash or hang the subject",
    Topic.PIECES: "some pieces",
    Topic.FIXTURES: "fixtures for other models",
    Topic.CORPUS: "part of the corpus",
    Topic.OTHER: "other checks",
}

_UNEXPLAINED = {
    Stage.SPECIAL: "added tokens are matched differently",
    Stage.NORMALIZE: "the text is normalized differently",
    Stage.SPLIT: "the text is split differently",
    Stage.MERGE: "a piece is merged differently",
    Stage.DECODE: "ids are decoded differently",
    Stage.LOST_TEXT: "text is lost",
    Stage.STATE: "the answer depends on how it is asked",
    Stage.ERROR: "the subject gives an error",
    Stage.CRASH: "the subject crashes",
    Stage.TIMEOUT: "the subject does not answer in time",
}


@dataclass(frozen=True)
class Remark:
    """One sentence about a run, such as why something was not checked, with everything that it applies to."""

    reason: str
    scope: str
    cells: list[Cell]


def last_line(report: Report) -> tuple[str, str]:
    """A word and the sentences that follow it. They name every limit of what the word vouches for."""
    new, known = (len(by_cause(report.findings, known=known)) for known in (False, True))
    ran = [cell for cell in report.cells if cell.cases]
    models, subjects = len({cell.model for cell in ran}), len({cell.subject for cell in ran})
    found = counted(new, "new difference") if new else "no new difference" if known else "no difference"
    if report.departs_from_stored and not new:
        found = "other ids than the stored ones"
    elif not new and any(not cell.ran for cell in ran):
        # A run that ends before its diagnosis may have seen differences.
        found = "no verdict"
    scope = f"{counted(models, 'model')}, {counted(subjects, 'subject')}"
    sentences = [
        f"{found} in {counted(report.cases, 'case')} ({scope})" + (f"; {known} known" if known else "")
    ]
    if not report.cases and not new:
        sentences = ["nothing was checked"]
    if report.stale:
        sentences.append(counted(len(report.stale), "known entry is stale", "known entries are stale"))
    if report.problems:
        sentences.append(f"{counted(len(report.problems), 'problem')} kept the run from checking everything")
    if not report.complete:
        sentences.append("The run is incomplete")
    if report.shard:
        sentences.append(f"This is only shard {report.shard}")
    if pairs := sum(not cell.ran for cell in report.cells):
        sentences.append(f"{counted(pairs, 'pair was', 'pairs were')} not run")
    if topics := _topics_left_out(report):
        sentences.append(f"Left out: {'; '.join(topics)}")
    return Status(report.exit_status).name, ". ".join(sentences) + "."


def _topics_left_out(report: Report) -> list[str]:
    """A few words for each topic on which the run has gaps that are not problems."""
    names = defaultdict(list)
    for gap in report.gaps:
        if gap.kind is not GapKind.PROBLEM and gap.topic in _TOPICS:
            names[gap.topic].append(gap.name)
    return [
        words.format(", ".join(sorted(set(names[topic]))))
        for topic, words in _TOPICS.items()
        if topic in names
    ]


def by_cause(findings: Iterable[Finding], *, known: bool) -> list[list[Finding]]:
    """The findings that differ only in their model, together. Each group starts with its smallest input."""
    groups = defaultdict(list)
    for finding in findings:
        if finding.known == known:
            detail = finding.reason if known else json.dumps(finding.parameters, sort_keys=True)
            what = finding.cause or (finding.reason if known else None) or ("", finding.text)
            groups[finding.subject, finding.stage, finding.in_oracle, what, detail].append(finding)
    return [sorted(group, key=lambda finding: len(finding.text)) for group in groups.values()]


def title(finding: Finding) -> str:
    return finding.cause or _UNEXPLAINED[finding.stage]


def settings(finding: Finding) -> str:
    """`cap=4`: the parameters of the cause."""
    shown = {name: json.dumps(value) for name, value in finding.parameters.items()}
    return ", ".join(f"{name}={value}" for name, value in shown.items() if len(value) <= 80)


def oracle_fault_sentence(finding: Finding, oracle: str) -> str:
    return (
        f"{oracle}, the oracle: it is the side that departs from the reference." if finding.in_oracle else ""
    )


def flags(special: bool, wrap: bool) -> str:
    modes = ["special tokens recognised"] * special + ["prefix and suffix added"] * wrap
    return f"({', '.join(modes)})" if modes else ""


def corpus_sentence(finding: Finding) -> str:
    if not (touched := finding.corpus):
        return ""
    amount = f"{counted(touched.documents, 'document')} and {counted(touched.tokens, 'token')}"
    return f"{amount}; first at {touched.file}:{touched.line}"


def stale_sentence(entry: Stale) -> str:
    where = f"{visible(entry.text, limit=60)} ({entry.subject} on {entry.model})"
    return f"{entry.cause or 'The entry'} on {where} {entry.what}"


def shows_pieces(diff: Diff, finding: Finding | None) -> bool:
    """Inferred cuts tell nothing if they are the same, and mislead if the cause is known to be in merging."""
    if finding and diff.actual.pieces_inferred:
        alike = (diff.expected.pieces, diff.expected.piece_sizes) == (
            diff.actual.pieces,
            diff.actual.piece_sizes,
        )
        if alike or (finding.cause and finding.stage == Stage.MERGE):
            return False
    return bool(diff.actual.pieces or (diff.expected.pieces and not diff.actual.pieces_inferred))


def shows_merges(diff: Diff, finding: Finding | None) -> bool:
    """In a finding, that a piece is looked up whole is worth saying only where merging is in question."""
    if finding is None:
        return bool(diff.trace or diff.looked_up)
    wanted = diff.trace or (diff.looked_up and finding.stage == Stage.MERGE)
    # The trace is held against the subject, so it says nothing about a fault of the oracle.
    return bool(wanted) and not finding.in_oracle and diff.expected.tokens != diff.actual.tokens


def short_names(report: Report) -> dict[str, str]:
    """A name for each subject that fits a column: its spec if that is short, else what it calls itself."""
    specs = [report.oracle.spec, *(cell.subject for cell in report.cells)]
    specs += [finding.subject for finding in report.findings]
    own = {subject.spec: subject.name for subject in (report.oracle, *report.subjects)}
    names: dict[str, str] = {}
    for number, spec in enumerate(dict.fromkeys(specs)):
        name = spec if len(spec) <= LONGEST_NAME else own.get(spec, "")
        taken = name != spec and (name in specs or name in names.values())
        names[spec] = name if 0 < len(name) <= LONGEST_NAME and not taken else f"subject {number}"
    return names


def matrix(report: Report) -> tuple[list[str], dict[str, dict[str, Cell]]]:
    """The subjects, and each model's cells by subject."""
    rows: dict[str, dict[str, Cell]] = defaultdict(dict)
    for cell in report.cells:
        rows[cell.model][cell.subject] = cell
    return list(dict.fromkeys(cell.subject for cell in report.cells)), rows


def worst_first(rows: dict[str, dict[str, Cell]]) -> list[tuple[str, dict[str, Cell]]]:
    """The rows of the matrix, with those that hold a new difference on top."""
    return sorted(
        rows.items(), key=lambda row: all(Verdict.DIFFERENT not in (c.ids, c.pieces) for c in row[1].values())
    )


def phase_totals(report: Report) -> dict[tuple[str, str], PhaseRun]:
    """By subject and phase, over all models."""
    runs = defaultdict(list)
    for cell in sorted(report.cells, key=lambda cell: cell.subject):
        for run in cell.phases:
            runs[cell.subject, run.phase].append(run)
    return {key: join_phases(group) for key, group in runs.items()}


def not_run(report: Report) -> list[Remark]:
    """The pairs that were not run, by reason."""
    skipped = (cell for cell in report.cells if not cell.ran)
    return _by_reason(report, (((cell.reason or "No reason was recorded."), cell) for cell in skipped))


def left_out(report: Report) -> list[Remark]:
    """What was left out of the pairs that did run, by reason. The last line covers the phases left out."""
    cells: dict[tuple[str | None, str | None], Cell] = {
        (cell.model, cell.subject): cell for cell in report.cells
    }
    gaps = [
        gap
        for gap in report.gaps
        if gap.kind is not GapKind.PROBLEM and gap.topic not in (Topic.MODEL, Topic.PHASES, Topic.NO_CASES)
    ]
    placed = (
        (gap.detail, cells[gap.model, gap.subject]) for gap in gaps if (gap.model, gap.subject) in cells
    )
    return [
        *(Remark(gap.detail, "the whole run", []) for gap in gaps if gap.model is None),
        *_by_reason(report, placed),
    ]


def notes(report: Report) -> list[Remark]:
    """What phases and models had to add, folded likewise."""
    pairs = ((note, cell) for cell in report.cells for run in cell.phases for note in _notes_of(run))
    models = defaultdict(list)
    for model in report.models:
        for note in model.notes:
            models[note].append(model.name)
    return [
        *(Remark(note, listed(names, 3), []) for note, names in models.items()),
        *_by_reason(report, pairs),
    ]


def _notes_of(run: PhaseRun) -> list[str]:
    """A corpus also gives its size, against which its findings' counts are read."""
    if "tokens compared" not in run.coverage:
        return run.notes
    documents, tokens = counted(run.cases, "document"), counted(run.coverage["tokens compared"], "token")
    return [f"Of the corpus, {documents} and {tokens} were compared.", *run.notes]


def _by_reason(report: Report, reasons: Iterable[tuple[str, Cell]]) -> list[Remark]:
    cells: dict[str, dict[tuple[str, str], Cell]] = defaultdict(dict)
    for reason, cell in reasons:
        cells[reason.removeprefix(f"{cell.model}: ")][cell.model, cell.subject] = cell
    names = short_names(report)
    remarks = []
    for reason, pairs in cells.items():
        models = defaultdict(list)
        for model, subject in pairs:
            models[subject].append(model)
        subjects = defaultdict(list)
        for subject, its_models in models.items():
            everything = len(its_models) == len(report.models) > 1
            subjects["every model" if everything else listed(its_models, 2)].append(names[subject])
        scope = "; ".join(f"{listed(who)} on {which}" for which, who in subjects.items())
        remarks.append(Remark(reason, scope, list(pairs.values())))
    return remarks
