"""Joins the reports of one run's shards. Shards divide each phase's cases, so figures add up."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from more_itertools import map_reduce
from msgspec.structs import replace

from equivalence.core.verdict import Gap, GapKind, Topic, problem, problem_details
from equivalence.errors import EquivalenceError
from equivalence.report.corpus_change import joined
from equivalence.report.records import Cell, CorpusFile, Example, Finding, PhaseRun, Report, Verdict
from equivalence.unicode.charset import CharSet

Record = TypeVar("Record")

_WORST_LAST = [Verdict.NOT_RUN, Verdict.SAME, Verdict.KNOWN, Verdict.DIFFERENT]
_MOST_EXAMPLES = 5
_LABEL = re.compile(r"U\+[0-9A-F]{4,6}(-[0-9A-F]{4,6})?")


def merge_reports(reports: Sequence[Report]) -> Report:
    """The report of the whole run. A repeated or foreign shard is an error, and a missing one is a problem."""
    numbers, total = _shard_numbers(reports)
    reports = [report for _, report in sorted(zip(numbers, reports, strict=True), key=lambda pair: pair[0])]
    first = reports[0]
    _require_same_run(reports)
    gaps = _join_gaps(reports)
    if missing := total - len(numbers):
        some = [str(n) for n in range(1, min(total, len(numbers) + 10) + 1) if n not in numbers]
        gaps.append(problem(f"{missing} of {total} shards did not report: {', '.join(some)}."))
    refusals = {(gap.model, gap.subject): gap.detail for gap in gaps if gap.topic is Topic.MODEL}
    pairs = _grouped((cell for report in reports for cell in report.cells), lambda c: (c.model, c.subject))
    for cells in pairs:
        model, subject = cells[0].model, cells[0].subject
        if any(cell.ran for cell in cells) and (len(cells) < len(reports) or (model, subject) in refusals):
            gaps.append(problem(f"{subject} ran {model} in some shards only.", Topic.MODEL))
    # A subject that a shard could not start has no name there.
    subjects = _grouped((subject for report in reports for subject in report.subjects), lambda s: s.spec)
    by_cause = _grouped(((n, each) for n, report in enumerate(reports) for each in report.findings), _cause)
    findings = [group for same_cause in by_cause for group in _same_faults(same_cause)]
    return replace(
        first,
        shard=None,
        complete=not missing and all(report.complete for report in reports),
        seconds=max(report.seconds for report in reports),
        cases=sum(report.cases for report in reports),
        subjects=[max(group, key=lambda subject: subject.name) for group in subjects],
        cells=[_join_cells(cells, refusals.get((cells[0].model, cells[0].subject)), gaps) for cells in pairs],
        findings=[_join_findings(group) for group in findings],
        stale=_distinct(entry for report in reports for entry in report.stale),
        update_command=next((report.update_command for report in reports if report.update_command), None),
        gaps=gaps,
        problems=problem_details(gaps),
        corpus=[_best_known(files) for files in zip(*(report.corpus for report in reports), strict=True)],
        digests=_distinct(digest for report in reports for digest in report.digests),
    )


def join_phases(runs: Sequence[PhaseRun]) -> PhaseRun:
    """Adds up several runs of one phase."""
    coverage: Counter[str] = Counter()
    for run in runs:
        coverage.update(run.coverage)
    return PhaseRun(
        phase=runs[0].phase,
        cases=sum(run.cases for run in runs),
        seconds=sum(run.seconds for run in runs),
        coverage=dict(coverage),
        left_out=_distinct(reason for run in runs for reason in run.left_out),
        notes=_distinct(note for run in runs for note in run.notes),
        inputs=next((run.inputs for run in runs if run.inputs), None),
    )


def code_points(*findings: Finding) -> CharSet:
    """The set that the findings' `code_points` spell."""
    return CharSet.of_labels(
        label for each in findings for label in each.code_points if _LABEL.fullmatch(label)
    )


def _shard_numbers(reports: Sequence[Report]) -> tuple[list[int], int]:
    numbers, totals = [], set()
    for position, report in enumerate(reports, 1):
        shard = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", report.shard or "")
        if not shard or not 1 <= int(shard[1]) <= int(shard[2]):
            raise EquivalenceError(
                f"Report {position} is not a shard. Merge only reports of `check --shard I/N`."
            )
        if int(shard[1]) in numbers:
            raise EquivalenceError(f"Shard {report.shard} is given twice. Name each shard's report once.")
        numbers.append(int(shard[1]))
        totals.add(int(shard[2]))
    if len(totals) != 1:
        raise EquivalenceError(f"The shards are not of one run: they have the totals {sorted(totals)}.")
    return numbers, totals.pop()


def _require_same_run(reports: Sequence[Report]) -> None:
    """Raises an error if two shards disagree on a fact that both of them know."""
    seen: dict[str, tuple[Report, object]] = {}
    for report in reports:
        for name, value in _facts(report).items():
            first, expected = seen.setdefault(name, (report, value))
            if value != expected:
                raise EquivalenceError(
                    f"Shards {first.shard} and {report.shard} are not of one run: the {name} is {str(expected)[:300]} "
                    f"in one and {str(value)[:300]} in the other. Give every shard the same builds, the same files "
                    "and the same command, apart from --shard."
                )


def _facts(report: Report) -> dict[str, object]:
    """Everything that decides what a shard checks."""
    started = [subject for subject in (report.oracle, *report.subjects) if subject.name]
    runs = ((cell.model, run) for cell in report.cells for run in cell.phases if run.inputs)
    return {
        "version of equivalence": report.version,
        "seed": report.seed,
        "oracle": report.oracle.spec,
        "list of models": [model.name for model in report.models],
        "list of subjects": [subject.spec for subject in report.subjects],
        "set of options": report.settings,
        "hash of the known differences": report.known_sha256,
        "list of corpus files": [file.path for file in report.corpus],
        **{f"size of {file.path}": file.bytes for file in report.corpus},
        **{f"hash of {file.path}": file.sha256 for file in report.corpus if file.sha256},
        **{f"definition of {model.name}": model.sha256 for model in report.models},
        **{f"version of {subject.spec}": f"{subject.name} {subject.version}" for subject in started},
        **{f"list of features of {subject.spec}": subject.features for subject in started},
        **{f"build of {subject.spec}": subject.build for subject in started},
        **{f"hash of the {run.phase} phase's texts for {model}": run.inputs for model, run in runs},
    }


def _join_gaps(reports: Sequence[Report]) -> list[Gap]:
    """The gaps of every shard. A gap of no cases is dropped if another shard had cases, and is a problem otherwise."""
    counts = Counter(gap for report in reports for gap in set(report.gaps))
    gaps = []
    for gap in _distinct(gap for report in reports for gap in report.gaps):
        if gap.topic is not Topic.NO_CASES:
            gaps.append(gap)
        elif counts[gap] == len(reports):
            gaps.append(replace(gap, kind=GapKind.PROBLEM))
    return gaps


def _best_known(files: Sequence[CorpusFile]) -> CorpusFile:
    return next((file for file in files if file.sha256), files[0])


def _cause(found: tuple[int, Finding]) -> Hashable:
    """What two findings must share to be joined. An accepted one is never joined with a new one."""
    _, finding = found
    return (
        finding.model,
        finding.subject,
        finding.stage,
        finding.cause,
        str(finding.parameters.get("hashes")),
        finding.in_oracle,
        finding.known,
        finding.reason,
    )


def _confusions(finding: Finding) -> set[tuple[str, str]]:
    """For `misclassified`: the major category of some of its characters, each with the class that they were given."""
    moves = finding.parameters.get("taken_for")
    rows = moves.items() if isinstance(moves, dict) else ()
    labels = ((given, str(label)) for given, some in rows if isinstance(some, list) for label in some)
    firsts = (
        (given, next(iter(CharSet.of_labels([label])), ""))
        for given, label in labels
        if _LABEL.fullmatch(label)
    )
    return {(unicodedata.category(first)[0], given) for given, first in firsts if first}


def _same_faults(found: Sequence[tuple[int, Finding]]) -> list[list[Finding]]:
    """Groups the findings of one cause, given with their shards. Two that one shard told apart stay apart."""
    groups: list[dict[int, Finding]] = []
    for shard, finding in found:
        others = [each for number, each in found if number == shard and each is not finding]
        own = _confusions(finding)
        free = [
            g for g in groups if shard not in g and (not own or any(own & _confusions(f) for f in g.values()))
        ]
        # A group that is more like another finding of this shard is left for that one.
        fitting = [g for g in free if all(_likeness(finding, g) >= _likeness(other, g) for other in others)]
        if fitting:
            max(fitting, key=partial(_likeness, finding))[shard] = finding
        else:
            groups.append({shard: finding})
    return [list(group.values()) for group in groups]


def _likeness(finding: Finding, group: Mapping[int, Finding]) -> int:
    """How much a finding has in common with a group: triggers, and characters of their smallest inputs."""

    def shared(other: Finding) -> int:
        triggers = [form.trigger for form in other.trigger_forms]
        same_trigger = finding.trigger == other.trigger or any(
            f.trigger in triggers for f in finding.trigger_forms
        )
        return 100 * same_trigger + min(len(set(finding.text) & set(other.text)), 99)

    return max(map(shared, group.values()))


def _join_cells(cells: list[Cell], refusal: str | None, gaps: Sequence[Gap]) -> Cell:
    phases = _grouped((run for cell in cells for run in cell.phases), lambda run: run.phase)
    # The joined phases leave out only what the joined gaps say.
    details = {gap.detail for gap in gaps if gap.kind is not GapKind.PROBLEM}
    runs = map(join_phases, phases)
    return replace(
        cells[0],
        ids=max((cell.ids for cell in cells), key=_WORST_LAST.index),
        pieces=max((cell.pieces for cell in cells), key=_WORST_LAST.index),
        cases=sum(cell.cases for cell in cells),
        corpus_change=joined([cell.corpus_change for cell in cells if cell.corpus_change]),
        reason=refusal or (None if any(cell.ran for cell in cells) else cells[0].reason),
        phases=[replace(run, left_out=[text for text in run.left_out if text in details]) for run in runs],
    )


def _join_findings(findings: list[Finding]) -> Finding:
    smallest, *others = sorted(findings, key=lambda finding: (len(finding.text), finding.text))
    inputs = [
        Example(text=f.text, special=f.special, wrap=f.wrap, expected=f.expected, actual=f.actual)
        for f in others
    ]
    inputs += [example for finding in findings for example in finding.examples]
    examples = {example.text: example for example in inputs if example.text != smallest.text}
    corpus = None
    if touched := [finding.corpus for finding in findings if finding.corpus]:
        corpus = replace(
            min(touched, key=lambda place: (place.file, place.line)),
            documents=sum(place.documents for place in touched),
            tokens=sum(place.tokens for place in touched),
        )
    return replace(
        smallest,
        count=sum(finding.count for finding in findings),
        phases=_distinct(phase for finding in findings for phase in finding.phases),
        code_points=code_points(*findings).labels(),
        code_points_complete=all(finding.code_points_complete for finding in findings),
        examples=list(examples.values())[:_MOST_EXAMPLES],
        corpus=corpus,
    )


def _grouped(records: Iterable[Record], key: Callable[[Record], Hashable]) -> list[list[Record]]:
    return list(map_reduce(records, key).values())


def _distinct(records: Iterable[Record]) -> list[Record]:
    return list(dict.fromkeys(records))
