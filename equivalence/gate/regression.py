"""Compares two reports: what is new, changed or fixed, what is no longer checked, and what moved."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from equivalence.gate.report import Cell, Finding, Report, Verdict
from equivalence.gate.shards import code_points
from equivalence.inputs.phases import PHASES

# The number of generated cases moves a little with the seed and with the model.
_TOLERATED_SHARE = 0.9


@dataclass(frozen=True)
class Change:
    old: Finding
    new: Finding
    what: list[str]
    worse: bool


@dataclass(frozen=True)
class Loss:
    """Something that the old run checked and the new one did not. `phase` is None for a whole pair."""

    model: str
    subject: str
    phase: str | None
    what: str


@dataclass(frozen=True)
class Regression:
    """`report` is the new run. `unchecked` findings are absent from it only because it did not look."""

    report: Report
    moved: list[str]
    coverage_lost: list[Loss]
    appeared: list[Finding] = field(default_factory=list)
    changed: list[Change] = field(default_factory=list)
    unchanged: list[Finding] = field(default_factory=list)
    fixed: list[Finding] = field(default_factory=list)
    unchecked: list[Finding] = field(default_factory=list)

    @property
    def regressed(self) -> bool:
        worse = any(not finding.known for finding in self.appeared) or any(c.worse for c in self.changed)
        return worse or bool(self.coverage_lost)

    @property
    def exit_status(self) -> int:
        """0: nothing is worse. 1: a regression. 2: none was seen, but the new run is not whole."""
        return 1 if self.regressed else 0 if self.report.whole else 2


def compare(old: Report, new: Report) -> Regression:
    successors = _successors(old, new)
    cells = {(cell.model, cell.subject): cell for cell in new.cells}
    losses = {
        (cell.model, cell.subject): list(
            _losses(cell, cells.get((cell.model, successors.get(cell.subject, cell.subject))))
        )
        for cell in old.cells
    }
    result = Regression(
        new, list(_moves(old, new, successors)), [loss for lost in losses.values() for loss in lost]
    )

    def key(finding: Finding, subject: str) -> tuple[object, ...]:
        return finding.model, subject, finding.stage, finding.cause, finding.in_oracle

    unmatched, arrived = list(old.findings), list(new.findings)
    # The same input first, then the same standing, and only then the same cause alone.
    for alike in (("text", "known"), ("text",), ("known",), ()):
        waiting: dict[tuple[object, ...], list[Finding]] = {}
        for finding in unmatched:
            subject = successors.get(finding.subject, finding.subject)
            waiting.setdefault(key(finding, subject) + _fields(finding, alike), []).append(finding)
        findings, arrived = arrived, []
        for finding in findings:
            if not (candidates := waiting.get(key(finding, finding.subject) + _fields(finding, alike))):
                arrived.append(finding)
            elif change := _change(
                candidates.pop(0), finding, same_inputs=_same_inputs(old, new, finding.model)
            ):
                result.changed.append(change)
            else:
                result.unchanged.append(finding)
        unmatched = [finding for candidates in waiting.values() for finding in candidates]
    result.appeared.extend(arrived)
    for finding in unmatched:
        lost = losses.get((finding.model, finding.subject))
        checked = lost is not None and _checked_again(finding, lost, old, new)
        (result.fixed if checked else result.unchecked).append(finding)
    return result


def _fields(finding: Finding, names: tuple[str, ...]) -> tuple[object, ...]:
    return tuple(getattr(finding, name) for name in names)


def _successors(old: Report, new: Report) -> dict[str, str]:
    """Old specs to new ones, where a subject was named anew: `tiktoken==0.7.0`, then `tiktoken`."""
    gone, come = (
        [
            subject
            for subject in ours.subjects
            if subject.spec not in {other.spec for other in theirs.subjects}
        ]
        for ours, theirs in ((old, new), (new, old))
    )
    successors = {}
    for subject in gone:
        namesakes = [other for other in come if other.name == subject.name]
        if len(namesakes) == 1 and sum(other.name == subject.name for other in gone) == 1:
            successors[subject.spec] = namesakes[0].spec
    return successors


def _same_inputs(old: Report, new: Report, model: str) -> bool:
    hashes = {info.sha256 for info in (*old.models, *new.models) if info.name == model}
    runs = {(report.seed, report.version, report.shard, repr(report.settings)) for report in (old, new)}
    return len(hashes) <= 1 and len(runs) == 1


def _change(old: Finding, new: Finding, *, same_inputs: bool) -> Change | None:
    """Counts and smallest inputs can be held against each other only where both runs asked the same."""
    changes = []  # what, and whether it is for the worse
    if old.known != new.known:
        changes.append(("now accepted as known" if new.known else "no longer accepted as known", old.known))
    if old.parameters != new.parameters:
        changes.append((f"its parameters were {old.parameters} and are {new.parameters}", True))
    if (old.text, old.special, old.wrap) == (new.text, new.special, new.wrap):
        if (old.expected, old.actual) != (new.expected, new.actual):
            changes.append(("the ids are different again", True))
    elif same_inputs or new.cause is None:
        changes.append(("it has another smallest input", new.cause is None))
    before, after = code_points(old), code_points(new)
    if before != after:
        changes.append(
            (f"{len(after - before):,} more code points, {len(before - after):,} fewer", bool(after - before))
        )
    if same_inputs and old.count != new.count:
        changes.append((f"from {old.count:,} cases to {new.count:,}", new.count > old.count))
    worse = not new.known and any(worse for _, worse in changes)
    return Change(old, new, [what for what, _ in changes], worse) if changes else None


def _losses(old: Cell, new: Cell | None) -> Iterator[Loss]:
    def loss(phase: str | None, what: str) -> Loss:
        return Loss(old.model, old.subject, phase, what)

    if not old.ran:
        return
    if new is None or not new.ran:
        yield loss(None, "no longer run" + (f": {new.reason}" if new and new.reason else ""))
        return
    for name, before, after in (("ids", old.ids, new.ids), ("pieces", old.pieces, new.pieces)):
        if after == Verdict.NOT_RUN != before:
            yield loss(None, f"{name} are no longer compared")
    runs = {run.phase: run for run in new.phases}
    for run in (run for run in old.phases if run.cases):
        again = runs.get(run.phase)
        if again is None or not again.cases:
            yield loss(run.phase, f"the {run.phase} phase is no longer run")
        elif omitted := [reason for reason in again.left_out if reason not in run.left_out]:
            yield loss(run.phase, f"now left out of the {run.phase} phase: {' '.join(omitted)}")
        elif again.cases < run.cases * _TOLERATED_SHARE:
            yield loss(run.phase, f"the {run.phase} phase fell from {run.cases:,} cases to {again.cases:,}")


def _checked_again(finding: Finding, losses: list[Loss], old: Report, new: Report) -> bool:
    """Whether a phase that showed the finding asked the same texts again, of the same oracle."""
    lost = {loss.phase for loss in losses}
    if None in lost or not new.whole or old.shard != new.shard or old.oracle.spec != new.oracle.spec:
        return False
    # Other files than those that held its input may have been read.
    lost |= {name for name in ("fixtures", "corpus") if old.settings.get(name) != new.settings.get(name)}
    phases = set(finding.phases) - lost if finding.phases else set() if lost else {"any"}
    return bool(
        phases if old.seed == new.seed else phases - {name for name, phase in PHASES.items() if phase.seeded}
    )


def _moves(old: Report, new: Report, successors: dict[str, str]) -> Iterator[str]:
    facts = [
        ("equivalence", old.version, new.version),
        ("Python", old.python, new.python),
        ("the seed", str(old.seed), str(new.seed)),
        ("the shard", old.shard or "all", new.shard or "all"),
        ("the oracle", old.oracle.identity, new.oracle.identity),
    ]
    facts += [
        (f"the {name} setting", str(old.settings.get(name)), str(new.settings.get(name)))
        for name in old.settings | new.settings
    ]
    subjects = {subject.spec: subject for subject in new.subjects}
    for subject in old.subjects:
        if successor := subjects.get(successors.get(subject.spec, subject.spec)):
            facts.append((successor.spec, subject.identity, successor.identity))
    hashes = {model.name: model.sha256 for model in new.models}
    facts += [
        (f"the model {m.name}", m.sha256[:12], hashes[m.name][:12]) for m in old.models if m.name in hashes
    ]
    digests = {(d.model, d.file_sha256): d.ids_sha256 for d in new.digests}
    facts += [
        (
            f"the oracle's ids for {d.file} under {d.model}",
            d.ids_sha256[:12],
            digests[d.model, d.file_sha256][:12],
        )
        for d in old.digests
        if (d.model, d.file_sha256) in digests
    ]
    return (f"{name}: {before} -> {after}" for name, before, after in facts if before != after)
