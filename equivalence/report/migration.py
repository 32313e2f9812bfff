"""Gives a report that was written before `gaps` existed the gaps that its other fields describe."""

from collections.abc import Iterator

from msgspec.structs import replace

from equivalence.core.verdict import Gap, GapKind, Topic, problem
from equivalence.inputs.phases import CORPUS
from equivalence.report.records import Cell, Report


def with_gaps(report: Report) -> Report:
    """Returns the report with `gaps` filled in. Only its `problems` become problems, so its exit status stays."""
    gaps = [*map(problem, report.problems)]
    for cell in report.cells:
        gaps += (replace(gap, model=cell.model, subject=cell.subject) for gap in _of_cell(cell))
    return replace(report, gaps=gaps)


def _of_cell(cell: Cell) -> Iterator[Gap]:
    # A cell lists its phases if the subject loaded the model.
    if not cell.ran and not cell.phases:
        yield Gap(GapKind.CHOSEN, Topic.MODEL, cell.reason or "")
    for run in cell.phases:
        yield from (
            Gap(GapKind.CHOSEN, Topic.OTHER, detail, detail, phase=run.phase) for detail in run.left_out
        )
        if run.phase == CORPUS and not run.coverage.get("tokens compared"):
            yield Gap(GapKind.CHOSEN, Topic.NO_CASES, "The corpus gave no tokens to compare.", phase=CORPUS)
