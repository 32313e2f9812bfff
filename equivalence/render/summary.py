"""Sums up a whole run for every report format: the verdict, the findings by cause, and the gaps."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from equivalence.core.verdict import GapKind, Status, Topic
from equivalence.render.text import counted, last_part, listed, visible
from equivalence.report.records import (
    Cell,
    CorpusChange,
    Finding,
    PhaseRun,
    Report,
    Stale,
    Verdict,
)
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
    Topic.OFFSETS: "some offsets",
    Topic.FIXTURES: "fixtures for other models",
    Topic.ENGINE: "{}, which is not installed",
    Topic.PROOF: "a proof for {}",
    Topic.CORPUS: "part of the corpus",
    Topic.STOPPED: "whatever came after the early stop",
    Topic.OTHER: "other checks",
}


@dataclass(frozen=True)
class Remark:
    """One sentence about a run, such as why something was not checked. `scope` names the pairs in `cells`."""

    reason: str
    scope: str
    cells: list[Cell]


def last_line(report: Report) -> tuple[str, str]:
    """Returns the verdict, such as "PASSED", and the sentences after it, which say what was found and left out."""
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
    """Returns a few words for each topic on which the run has gaps that are not problems."""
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
    """Groups the known findings, or the new ones, that differ only in their model. Each group's smallest is first."""
    groups = defaultdict(list)
    for finding in findings:
        if finding.known == known:
            detail = finding.reason if known else json.dumps(finding.parameters, sort_keys=True)
            what = finding.cause or (finding.reason if known else None) or ("", finding.text)
            groups[finding.subject, finding.stage, finding.in_oracle, what, detail].append(finding)
    return [sorted(group, key=lambda finding: len(finding.text)) for group in groups.values()]


def documents_changed(change: CorpusChange) -> str:
    """Returns a clause such as "3 of 20 documents change"."""
    changed = change.documents_changed
    verb = "changes" if 1 in (changed, change.documents) else "change"
    return f"{changed:,} of {counted(change.documents, 'document')} {verb}"


def corpus_changes(report: Report) -> list[str]:
    """Returns a sentence for each pair that ran a corpus, saying how many of its documents differ."""
    names, sentences = short_names(report), []
    for cell in report.cells:
        if change := cell.corpus_change:
            where = f" ({names[cell.subject]} on {cell.model})" if len(report.cells) > 1 else ""
            sentences.append(f"In your corpus, {documents_changed(change)}{where}.")
    return sentences


def oracle_sentence(report: Report) -> str:
    """Returns what the subjects were compared with, in words that need no manual."""
    if report.oracle.spec == "reference":
        return "Compared with the reference, this tool's own plain implementation of each model."
    return (
        f"Compared with {report.oracle.identity}, the oracle. Where the two disagree, the reference, this tool's "
        "own plain implementation, says which of them is wrong."
    )


def model_size(report: Report, name: str) -> str:
    """Returns a model's number of entries, and says if it is one of the embedded miniatures."""
    for model in report.models:
        if model.name == name:
            return "embedded, " * model.embedded + counted(model.entries, "entry", "entries")
    return ""


def stale_sentence(entry: Stale) -> str:
    """Returns what has happened to a known difference that no longer matches."""
    where = f"{visible(entry.text, limit=60)} ({entry.subject} on {entry.model})"
    return f"{entry.cause or 'The entry'} on {where} {entry.what}"


def name_or_role(spec: str, role: str) -> str:
    """Returns a SUBJECT string if it fits a column, and otherwise its role, such as "oracle"."""
    return spec if len(spec) <= LONGEST_NAME else role


def short_names(report: Report) -> dict[str, str]:
    """Returns a name for each side that fits a column, with its version: "tokenizers 1.0.1".

    It is the SUBJECT string if that is short, else the subject's own name, else the end of the SUBJECT string.
    """
    specs = [report.oracle.spec, *(cell.subject for cell in report.cells)]
    specs += [finding.subject for finding in report.findings]
    infos = {subject.spec: subject for subject in (report.oracle, *report.subjects)}
    names: dict[str, str] = {}
    for spec in dict.fromkeys(specs):
        info = infos.get(spec)
        version = info.version[:LONGEST_NAME] if info and spec != "reference" else ""
        own = [info.name] if info and 0 < len(info.name) <= 2 * LONGEST_NAME else []
        choices = [spec] if len(spec) <= LONGEST_NAME else [*own, last_part(spec, LONGEST_NAME)]
        if own and version and own[0] not in spec and not spec.startswith(("py:", "cmd:")):
            # The subject is a file, and the version is that of the engine which runs it.
            choices, version = [last_part(spec, LONGEST_NAME)], f"({own[0]} {version})"
        versioned = [name if version in name else f"{name} {version}" for name in choices]
        numbered = f"{versioned[-1]} ({len(names) + 1})"
        names[spec] = next((name for name in versioned if name not in names.values()), numbered)
    return names


def matrix(report: Report) -> tuple[list[str], dict[str, dict[str, Cell]]]:
    """Returns the subjects, and each model's cells by subject."""
    rows: dict[str, dict[str, Cell]] = defaultdict(dict)
    for cell in report.cells:
        rows[cell.model][cell.subject] = cell
    return list(dict.fromkeys(cell.subject for cell in report.cells)), rows


def worst_first(rows: dict[str, dict[str, Cell]]) -> list[tuple[str, dict[str, Cell]]]:
    """Returns the rows of the matrix, with those that have a new difference first."""
    return sorted(
        rows.items(), key=lambda row: all(Verdict.DIFFERENT not in (c.ids, c.pieces) for c in row[1].values())
    )


def phase_totals(report: Report) -> dict[tuple[str, str], PhaseRun]:
    """Returns the totals of each subject and phase, summed over all models."""
    runs = defaultdict(list)
    for cell in sorted(report.cells, key=lambda cell: cell.subject):
        for run in cell.phases:
            runs[cell.subject, run.phase].append(run)
    return {key: join_phases(group) for key, group in runs.items()}


def not_run(report: Report, most: int = 2) -> list[Remark]:
    """Returns the pairs that were not run, grouped by reason. Each scope names about `most` models."""
    skipped = (cell for cell in report.cells if not cell.ran)
    return _by_reason(report, (((cell.reason or "No reason was recorded."), cell) for cell in skipped), most)


def left_out(report: Report) -> list[Remark]:
    """Returns what was left out of the pairs that did run, grouped by reason.

    Phases that `--phase` left out are not included, since the last line names them.
    """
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
    """Returns the notes of the models and the phases, each once."""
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
    """Returns a phase's notes. For the corpus they start with its size, to set its findings' counts against."""
    if "tokens compared" not in run.coverage:
        return run.notes
    documents, tokens = counted(run.cases, "document"), counted(run.coverage["tokens compared"], "token")
    return [f"Of the corpus, {documents} and {tokens} were compared.", *run.notes]


def _by_reason(report: Report, reasons: Iterable[tuple[str, Cell]], most: int = 2) -> list[Remark]:
    """Returns a remark for each distinct reason, with the subjects and models that it applies to."""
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
            subjects["every model" if everything else listed(its_models, most)].append(names[subject])
        scope = "; ".join(f"{listed(who)} on {which}" for which, who in subjects.items())
        remarks.append(Remark(reason, scope, list(pairs.values())))
    return remarks
