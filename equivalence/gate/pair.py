"""One model against one subject: everything that a run learns about the two."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from equivalence.gate.report import Finding, Stale
from equivalence.gate.trial import Tally
from equivalence.inputs.material import Material
from equivalence.subjects import Identity, Subject

if TYPE_CHECKING:
    from equivalence.gate.corpus.evidence import Evidence


@dataclass(eq=False)
class Pair:
    material: Material
    subject: Subject
    # The phases to run; and on the embedded matrix, the heavy ones that another model stands in for.
    phases: list[str]
    shared: list[str] = field(default_factory=list)
    identity: Identity | None = None
    oracle_identity: Identity | None = None
    # Why the pair does not run at all.
    refusal: str | None = None
    tallies: dict[str, Tally] = field(default_factory=dict)
    problems: dict[str, None] = field(default_factory=dict)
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
        return self.material.model.name

    def refuse(self, reason: str) -> None:
        """Once one lane has run the pair, another's refusal leaves it unfinished, which is a problem."""
        if self.identity is None:
            self.refusal = reason
