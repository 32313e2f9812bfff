"""Compares two reports: what is new, changed or fixed, what is no longer checked, and what moved."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from equivalence.core.verdict import Gap, Topic, verdict
from equivalence.inputs.corpus import file_kind
from equivalence.inputs.phases import CORPUS, FIXTURES, PHASES
from equivalence.report.records import Cell, CorpusDigest, Finding, PhaseRun, Report, Verdict
from equivalence.report.shards import code_points

# The number of generated cases moves a little with the seed and with the model.
_TOLERATED_SHARE = 0.9
# The fields of a finding that make up its input. Different ids may decode to the same `text`.
_INPUT = ("text", "special", "wrap", "ids", "steps", "skip_special")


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
    """What changed between two runs. `report` is the new run, which did not ask about the `unchecked` findings."""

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
        return int(verdict(differs=self.regressed, cases=self.report.cases, gaps=self.report.all_gaps))


def compare(old: Report, new: Report) -> Regression:
    """Matches the findings of two runs, and lists what the new run no longer checks."""
    successors = _successors(old, new)
    cells = {(cell.model, cell.subject): cell for cell in new.cells}
    losses = {
        (cell.model, cell.subject): list(
            _losses(old, new, cell, cells.get((cell.model, successors.get(cell.subject, cell.subject))))
        )
        for cell in old.cells
    }
    result = Regression(
        new, list(_moves(old, new, successors)), [loss for lost in losses.values() for loss in lost]
    )

    def key(finding: Finding, subject: str) -> tuple[object, ...]:
        return finding.model, subject, finding.stage, finding.cause, finding.in_oracle

    unmatched, arrived = list(old.findings), list(new.findings)
    # Among findings of one cause, first pair those with the same text, then those that are both known or both new.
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
        again = cells.get((finding.model, successors.get(finding.subject, finding.subject)))
        if lost is not None and again and _asked_again(finding, lost, old, new, again):
            result.fixed.append(finding)
            continue
        result.unchecked.append(finding)
        if new.whole and not finding.known and not lost:
            what = "the texts that showed an earlier finding were not asked again"
            result.coverage_lost.append(Loss(finding.model, finding.subject, None, what))
    return result


def _fields(finding: Finding, names: tuple[str, ...]) -> tuple[object, ...]:
    return tuple(getattr(finding, name) for name in names)


def _successors(old: Report, new: Report) -> dict[str, str]:
    """Maps a subject's old spec to its new one, if that changed: `tiktoken==0.7.0` to `tiktoken`."""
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


def _same_model(old: Report, new: Report, model: str) -> bool:
    """Whether the model of this name has the same definition in both runs."""
    return len({info.sha256 for info in (*old.models, *new.models) if info.name == model}) <= 1


def _same_inputs(old: Report, new: Report, model: str) -> bool:
    """Whether both runs asked the same questions about this model, so that their counts can be compared."""
    runs = {(report.seed, report.version, report.shard, repr(report.settings)) for report in (old, new)}
    texts = [
        {(run.phase, run.inputs) for cell in report.cells if cell.model == model for run in cell.phases}
        for report in (old, new)
    ]
    same_texts = texts[0] == texts[1] and old.corpus == new.corpus
    return same_texts and len(runs) == 1 and _same_model(old, new, model)


def _change(old: Finding, new: Finding, *, same_inputs: bool) -> Change | None:
    """How a finding has changed, if it has. Counts and smallest inputs are compared only if the inputs are the same."""
    changes = []  # what, and whether it is for the worse
    if old.known != new.known:
        changes.append(("now accepted as known" if new.known else "no longer accepted as known", old.known))
    if old.parameters != new.parameters:
        changes.append((f"its parameters were {old.parameters} and are {new.parameters}", True))
    if _fields(old, _INPUT) == _fields(new, _INPUT):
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


def _losses(old_report: Report, new_report: Report, old: Cell, new: Cell | None) -> Iterator[Loss]:
    """What the old run checked of one pair, and the new run did not."""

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
    for feature in sorted(_features(old_report, old) - _features(new_report, new)):
        yield loss(None, f"the `{feature}` feature is no longer checked")
    runs = {run.phase: run for run in new.phases}
    for run in (run for run in old.phases if run.cases):
        again = runs.get(run.phase)
        if again is None or not again.cases:
            yield loss(run.phase, f"the {run.phase} phase is no longer run")
        elif omitted := _wider(_gaps(old_report, old, run), _gaps(new_report, new, again)):
            yield loss(run.phase, f"now left out of the {run.phase} phase: {' '.join(omitted)}")
        elif again.cases < run.cases * _TOLERATED_SHARE:
            yield loss(run.phase, f"the {run.phase} phase fell from {run.cases:,} cases to {again.cases:,}")
        else:
            for figure, share in (("tokens compared", _TOLERATED_SHARE), ("own fixtures", 1)):
                had, has = run.coverage.get(figure, 0), again.coverage.get(figure, 0)
                if has < had * share:
                    yield loss(run.phase, f"{figure} fell from {had:,} to {has:,}")


def _features(report: Report, cell: Cell) -> set[str]:
    """The features that the run could check of a pair. `digest` and `timing` only make a run quicker."""
    features = {
        feature for subject in report.subjects if subject.spec == cell.subject for feature in subject.features
    }
    if report.oracle.spec != "reference":
        features &= {*report.oracle.features, "batch", "pickle"}
    return features - {"digest", "timing"}


def _gaps(report: Report, cell: Cell, run: PhaseRun) -> list[Gap]:
    """The gaps of one phase, other than features and pieces, which are compared for the whole pair."""
    return [
        gap
        for gap in report.gaps
        if (gap.model, gap.subject, gap.phase) == (cell.model, cell.subject, run.phase)
        and gap.topic not in (Topic.FEATURE, Topic.PIECES)
    ]


def _wider(old: list[Gap], new: list[Gap]) -> list[str]:
    """The details of the new gaps that leave out more than an old one did."""

    def within(gap: Gap, earlier: Gap) -> bool:
        # How much fits in a budget varies from run to run, so that is judged by the phase's cases.
        as_much = gap.cases <= earlier.cases or gap.topic is Topic.BUDGET
        return gap.detail == earlier.detail or (
            (gap.topic, gap.name) == (earlier.topic, earlier.name) and as_much
        )

    return [gap.detail for gap in new if not any(within(gap, earlier) for earlier in old)]


def _asked_again(finding: Finding, losses: list[Loss], old: Report, new: Report, again: Cell) -> bool:
    """Whether every phase that showed the finding put the same texts to the same model and oracle again."""
    lost = {loss.phase for loss in losses}
    if None in lost or not new.whole or not _same_model(old, new, finding.model):
        return False
    if new.shard not in (None, old.shard) or old.oracle.spec != new.oracle.spec:
        return False
    before = next(
        cell for cell in old.cells if (cell.model, cell.subject) == (finding.model, finding.subject)
    )
    earlier = {run.phase: run for run in before.phases}
    repeated = {
        run.phase
        for run in again.phases
        if run.phase in earlier
        and run.phase not in lost
        and _same_texts(old, new, earlier[run.phase], run)
        and not any(gap.topic is Topic.BUDGET for gap in _gaps(new, again, run))
    }
    # A finding that no phase showed came from a known-difference file or from the diagnosis.
    if not (shown_by := earlier.keys() & finding.phases):
        return old.known_sha256 == new.known_sha256 and earlier.keys() <= repeated
    # Another seed draws other texts, which is no loss if other phases showed the finding too.
    return (shown_by - {name for name, phase in PHASES.items() if phase.seeded} or shown_by) <= repeated


def _same_texts(old: Report, new: Report, before: PhaseRun, after: PhaseRun) -> bool:
    if after.phase == CORPUS:
        had = {file.sha256 for file in old.corpus} or {digest.file_sha256 for digest in old.digests}
        has = {file.sha256 for file in new.corpus} or {digest.file_sha256 for digest in new.digests}
        same_field = old.settings.get("field") == new.settings.get("field")
        return same_field and bool(had) and None not in had and had <= has
    if before.inputs and after.inputs:
        return before.inputs == after.inputs
    # A report from before the texts were hashed has only its settings to go by.
    if (
        after.phase in PHASES
        and PHASES[after.phase].seeded
        and (old.seed, before.inputs) != (new.seed, after.inputs)
    ):
        return False
    same_fixtures = after.phase != FIXTURES or old.settings.get("fixtures") == new.settings.get("fixtures")
    return old.version == new.version and same_fixtures


def _moves(old: Report, new: Report, successors: dict[str, str]) -> Iterator[str]:
    """Returns a line for each version, setting or hash that differs between the runs."""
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
    digests = {_digest_key(d): d.ids_sha256 for d in new.digests}
    facts += [
        (f"the oracle's ids for {d.file} under {d.model}", d.ids_sha256[:12], digests[_digest_key(d)][:12])
        for d in old.digests
        if _digest_key(d) in digests
    ]
    return (f"{name}: {before} -> {after}" for name, before, after in facts if before != after)


def _digest_key(digest: CorpusDigest) -> tuple[str, str, bool]:
    """Two digests are of the same documents if this is equal. The same bytes give others as text than as records."""
    if digest.read_as:
        return digest.model, digest.file_sha256, digest.read_as == "text"
    # Release 0.1.0 did not say how it read a file, and read `.json` as text.
    return digest.model, digest.file_sha256, file_kind(Path(digest.file)) in ("text", "json")
