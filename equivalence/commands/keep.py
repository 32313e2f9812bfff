"""Saves findings as fixtures, so that they are checked first from then on."""

from dataclasses import replace
from pathlib import Path

from equivalence.core.case import sequence_case
from equivalence.inputs.fixtures import Fixture, add_fixture
from equivalence.report.records import Finding, Report


def keep_as_fixtures(report: Report, path: Path) -> int:
    """Adds the new findings to a fixture file. Returns how many of them it did not have yet."""
    # Another oracle's ids need not be the reference's, which a fixture's are.
    by_reference = report.oracle.spec == "reference"
    new = (finding for finding in report.findings if not finding.known)
    return sum(add_fixture(path, _fixture(finding, by_reference=by_reference)) for finding in new)


def _fixture(finding: Finding, *, by_reference: bool) -> Fixture:
    named = Fixture(
        name=f"{finding.model}-{finding.cause or finding.stage}",
        reason=f"Found in {finding.subject}. {finding.explanation}",
        text="",
        link=finding.link,
    )
    if sequence := sequence_case(finding.ids, finding.steps, skip_special=finding.skip_special):
        return replace(named, sequence=sequence, decoded=finding.text, only=(finding.model,))
    ids = finding.expected
    return replace(
        named,
        text=finding.text,
        special=finding.special,
        wrap=finding.wrap,
        ids={finding.model: ids} if by_reference and ids and len(ids) < 200 else {},
        offsets=bool(finding.diff and finding.diff.excerpt),
    )
