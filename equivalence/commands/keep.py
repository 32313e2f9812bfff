"""Saves findings as fixtures, so that they are checked first from then on."""

from pathlib import Path

from equivalence.inputs.fixtures import Fixture, add_fixture
from equivalence.report.records import Report


def keep_as_fixtures(report: Report, path: Path) -> int:
    """Adds the new findings to a fixture file. Returns how many of them it did not have yet."""
    # Another oracle's ids need not be the reference's, which a fixture's are.
    by_reference = report.oracle.spec == "reference"
    return sum(
        add_fixture(
            path,
            Fixture(
                name=f"{finding.model}-{finding.cause or finding.stage}",
                reason=f"Found in {finding.subject}. {finding.explanation}",
                text=finding.text,
                special=finding.special,
                wrap=finding.wrap,
                ids={finding.model: finding.expected}
                if by_reference and finding.expected and len(finding.expected) < 200
                else {},
                link=finding.link,
            ),
        )
        for finding in report.findings
        if not finding.known
    )
