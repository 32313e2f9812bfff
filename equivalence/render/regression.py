"""Renders the comparison of two reports, for a terminal and as Markdown."""

from collections.abc import Sequence

from more_itertools import map_reduce
from rich.text import Text

from equivalence.render import describe, markdown, summary
from equivalence.render.overview import STATUS_STYLES, bullets, section
from equivalence.render.terminal import current_layout, finding_sections, print_sections
from equivalence.render.text import counted, listed, visible
from equivalence.report.records import Finding
from equivalence.report.regression import Regression


def print_regression(regression: Regression) -> None:
    """Prints the new findings in full, then what else changed, and the verdict last."""
    layout = current_layout()
    word, sentence = _verdict(regression)
    print_sections(
        [
            *finding_sections(regression.report, regression.appeared, layout),
            *(section(heading, bullets(lines, layout)) for heading, lines in _lists(regression).items()),
            [Text.assemble((word, STATUS_STYLES[regression.exit_status]), ": ", layout.text(sentence))],
        ]
    )


def regression_markdown(regression: Regression) -> str:
    """Returns the comparison as Markdown, with the verdict first."""
    word, sentence = _verdict(regression)
    lists = (
        markdown.titled(heading, markdown.bullets(lines)) for heading, lines in _lists(regression).items()
    )
    findings = markdown.finding_blocks(regression.report, regression.appeared)
    return markdown.within_limit(
        [f"## Tokenizer equivalence: {word.lower()}", markdown.prose(sentence), *findings, *lists]
    )


def _verdict(regression: Regression) -> tuple[str, str]:
    groups = {
        "new": len(regression.appeared),
        "changed": len(regression.changed),
        "fixed": len(regression.fixed),
        "not checked again": len(regression.unchecked),
        "unchanged": len(regression.unchanged),
    }
    counts = ", ".join(f"{number:,} {name}" for name, number in groups.items() if number)
    sentences = [f"findings: {counts}" if counts else "no findings in either run"]
    if regression.coverage_lost:
        sentences.append(f"Coverage was lost in {counted(len(regression.coverage_lost), 'place')}")
    if regression.exit_status == 2:
        sentences.append("The new run did not check everything that it was asked to")
    elif not regression.regressed and not regression.report.passed:
        sentences.append("The new run still fails")
    return ("NO REGRESSION", "REGRESSION", "INCOMPLETE")[regression.exit_status], ". ".join(sentences) + "."


def _lists(regression: Regression) -> dict[str, list[str]]:
    """Returns the items under each heading."""
    changed = [
        f"{_line([change.new])}: {'; '.join(change.what)}" + " (a regression)" * change.worse
        for change in regression.changed
    ]
    return {
        "New, and accepted as known": _lines([finding for finding in regression.appeared if finding.known]),
        "Changed": changed,
        "Fixed": _lines(regression.fixed),
        "Not checked again, so not known to be fixed": _lines(regression.unchecked),
        "Unchanged": _lines(regression.unchanged),
        "Coverage lost": _coverage(regression),
        "Problems of the new run": regression.report.problems,
        "What moved": regression.moved,
    }


def _lines(findings: Sequence[Finding]) -> list[str]:
    return [_line(group) for known in (False, True) for group in summary.by_cause(findings, known=known)]


def _line(group: Sequence[Finding]) -> str:
    finding = group[0]
    where = f"{finding.subject} on {listed([other.model for other in group], 2)}" + ", known" * finding.known
    return f"{describe.title(finding)} on {visible(finding.text, limit=40)} ({where})"


def _coverage(regression: Regression) -> list[str]:
    losses = regression.coverage_lost
    models = map_reduce(losses, lambda loss: (loss.subject, loss.what), lambda loss: loss.model)
    return [f"{subject} on {listed(names, 2)}: {what}" for (subject, what), names in models.items()]
