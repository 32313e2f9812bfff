"""Taking one pair's stretches through a diagnosis, a page at a time, and counting what each cause touches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from equivalence.compare.difference import Cause, Difference
from equivalence.core.stage import Stage
from equivalence.corpus.journal import Journal, side_of
from equivalence.diagnose.diagnosis import Diagnosis
from equivalence.inputs.phases import CORPUS
from equivalence.report.records import Finding, Touched
from equivalence.run.options import Options
from equivalence.shell import command_line

# Once its stretches are counted, a cause keeps this many differences, against which later guesses are tried.
_KEPT = 200


@dataclass
class Evidence:
    journal: Journal
    subject: int
    files: Sequence[Path]
    options: Options
    _pages: dict[bool, Iterator[list[Difference]]] = field(default_factory=dict)
    touched: dict[Cause, Touched] = field(default_factory=dict)

    def first_page(self, *, in_oracle: bool) -> list[Difference]:
        """The shortest stretches. They are diagnosed together with the other phases' differences."""
        self._pages[in_oracle] = self.journal.pages(side_of(self.subject, in_oracle))
        return next(self._pages[in_oracle], [])

    def diagnose_the_rest(self, diagnosis: Diagnosis, *, in_oracle: bool) -> None:
        """For a diagnosis that has had the first page."""
        side, counted = side_of(self.subject, in_oracle), dict[Cause, int]()
        while True:
            for number, cause in enumerate(diagnosis.causes):
                old = counted.get(cause, 0)
                self.journal.attribute(
                    side, number, (d for d in cause.differences[old:] if d.phase == CORPUS)
                )
                # To accept a difference that has no name, every input of it must be listed.
                if cause.fault or cause.known or not self.options.update_known:
                    cause.differences = [
                        d for index, d in enumerate(cause.differences) if index < _KEPT or d.phase != CORPUS
                    ]
                counted[cause] = len(cause.differences)
            if not (page := next(self._pages[in_oracle], None)):
                break
            diagnosis.run(page)
        for number, extent in self.journal.extents(side).items():
            self.touched[diagnosis.causes[number]] = Touched(
                documents=extent.documents,
                tokens=extent.tokens,
                file=self.files[extent.file].as_posix(),
                line=extent.line,
            )

    def completed(self, finding: Finding, cause: Cause) -> Finding:
        """In the corpus, a case is a document."""
        if not (touched := self.touched.get(cause)):
            return finding
        replay = finding.replay
        if cause.stage is Stage.STATE and cause.smallest.phase == CORPUS:
            replay += " " + command_line(self.options.corpus_flags)
        return replace(
            finding,
            corpus=touched,
            count=touched.documents + sum(d.phase not in (CORPUS, "known") for d in cause.differences),
            phases=sorted({*finding.phases, CORPUS}),
            replay=replay,
        )
