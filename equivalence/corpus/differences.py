"""Takes one pair's corpus differences through a diagnosis, a page at a time, and counts what each cause touches."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from equivalence.compare.difference import Difference
from equivalence.corpus.journal import Journal, side_of
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.diagnosis import Diagnosis
from equivalence.inputs.phases import CORPUS
from equivalence.report.records import Touched

# Once they are counted, a cause keeps this many of its differences, against which later faults are tried.
_KEPT = 200


@dataclass(frozen=True)
class CorpusDifferences:
    """The differences that the journal holds for one subject, and for the oracle against that subject."""

    journal: Journal
    subject: int
    files: Sequence[Path]
    # To accept a difference that has no named cause, every input of it must be listed.
    keeps_unnamed: bool

    def first_page(self, *, in_oracle: bool) -> list[Difference]:
        """The shortest differences. They are diagnosed together with those of the other phases."""
        return next(self.journal.pages(side_of(self.subject, in_oracle)), [])

    def diagnose_the_rest(self, diagnosis: Diagnosis, *, in_oracle: bool) -> dict[Cause, Touched]:
        """Gives the other pages to a diagnosis that has had the first. Returns what each cause touches."""
        side, counted = side_of(self.subject, in_oracle), dict[Cause, int]()
        self._count(diagnosis, side, counted)
        for page in islice(self.journal.pages(side), 1, None):
            diagnosis.run(page)
            self._count(diagnosis, side, counted)
        return {
            diagnosis.causes[number]: Touched(
                documents=extent.documents,
                tokens=extent.tokens,
                file=self.files[extent.file].as_posix(),
                line=extent.line,
            )
            for number, extent in self.journal.extents(side).items()
        }

    def _count(self, diagnosis: Diagnosis, side: int, counted: dict[Cause, int]) -> None:
        """Records each new difference's cause in the journal, and drops most of them from memory."""
        for number, cause in enumerate(diagnosis.causes):
            new = cause.differences[counted.get(cause, 0) :]
            self.journal.attribute(side, number, (each for each in new if each.phase == CORPUS))
            if cause.fault or cause.known or not self.keeps_unnamed:
                cause.differences = [
                    each
                    for index, each in enumerate(cause.differences)
                    if index < _KEPT or each.phase != CORPUS
                ]
            counted[cause] = len(cause.differences)
