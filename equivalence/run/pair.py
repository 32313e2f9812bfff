"""One model against one subject: everything that a run learns about the two."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from equivalence.core.verdict import Gap, GapKind, Topic, problem
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.report.records import Finding, Stale
from equivalence.run.phase_runner import Tally
from equivalence.subjects import Identity, Subject

if TYPE_CHECKING:
    from equivalence.corpus.differences import Evidence


@dataclass(eq=False)
class Pair:
    facts: ModelFacts
    subject: Subject
    # The phases to run; and on the embedded matrix, the heavy ones that another model stands in for.
    phases: list[str]
    shared: list[str] = field(default_factory=list)
    identity: Identity | None = None
    oracle_identity: Identity | None = None
    # Why the pair does not run at all.
    refusal: Gap | None = None
    tallies: dict[str, Tally] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    stale: list[Stale] = field(default_factory=list)
    corpus: "Evidence | None" = None
    # Its ids are not those of the stored digests, and no text that shows it can be named.
    departs_from_stored: bool = False
    judged: bool = False
    # Nearly every id is wrong, as under another vocabulary.
    hopeless: bool = False

    @property
    def model_name(self) -> str:
        return self.facts.model.name

    @property
    def has_problem(self) -> bool:
        gaps = [*self.gaps, *(gap for tally in self.tallies.values() for gap in tally.gaps)]
        return any(gap.kind is GapKind.PROBLEM for gap in gaps)

    def refuse(self, kind: GapKind, reason: str) -> None:
        """Records that a process did not load the model. That is a problem if another process did load it."""
        if self.identity is None:
            self.refusal = Gap(kind, Topic.MODEL, reason)
        elif not self.has_problem:
            self.gaps.append(problem(f"{self.subject.spec} did not finish {self.model_name}: {reason}"))
