"""Renders a report as JUnit XML, which has a failure or an error exactly when the report does not pass."""

import io
from xml.etree import ElementTree

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from equivalence.render import describe, summary
from equivalence.render.terminal import finding_text
from equivalence.render.text import message_lines, printable, visible
from equivalence.report.records import Cell, Finding, Report, Verdict

Result = Error | Failure | Skipped


def junit_xml(report: Report) -> str:
    """Returns the content of junit.xml: a suite for each subject, with a case for each model and phase."""
    names = summary.short_names(report)
    suites = {spec: TestSuite(printable(spec)) for spec in names}
    new = [finding for finding in report.findings if not finding.known]
    placed = set()

    def failure(findings: list[Finding]) -> Result:
        message = "; ".join(f"{describe.title(f)} on {visible(f.text, limit=60)}" for f in findings)
        texts = (finding_text(f, names[report.oracle.spec], names[f.subject]) for f in findings)
        return _result(Failure, message, "\n\n".join(texts))

    for cell in report.cells:
        own = [finding for finding in new if (finding.model, finding.subject) == (cell.model, cell.subject)]
        if not cell.ran:
            suites[cell.subject].add_testcase(
                _case(cell, "not run", _result(Skipped, cell.reason or "not run"))
            )
        for run in cell.phases:
            found = [finding for finding in own if run.phase in finding.phases]
            placed |= set(map(id, found))
            skipped = None if run.cases else _result(Skipped, " ".join(run.left_out) or "no cases")
            case = _case(cell, run.phase, failure(found) if found else skipped)
            case.time = round(run.seconds, 3)
            details = [f"{run.cases} cases", *(f"Left out: {gap}" for gap in run.left_out), *run.notes]
            case.system_out = "\n".join(map(printable, details))
            suites[cell.subject].add_testcase(case)
    for finding in new:
        if id(finding) not in placed:
            suites[finding.subject].add_testcase(_case(finding, describe.title(finding), failure([finding])))

    document = JUnitXml("equivalence")
    for suite in (*suites.values(), _audit_suite(report), _run_suite(report)):
        if len(suite):
            document.add_testsuite(suite)
    document.update_statistics()  # type: ignore[no-untyped-call]
    content = io.BytesIO()
    document.write(content)
    root = ElementTree.fromstring(content.getvalue())
    # Jenkins' schema, junit-10.xsd, allows this total on a suite only, and no exponent in a time.
    del root.attrib["skipped"]
    for element in (root, *root):
        element.set("time", f"{float(element.attrib['time']):.3f}")
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def _audit_suite(report: Report) -> TestSuite:
    """Returns a case for each row of an audit that is no subject of its check: a proved file, or an untried engine."""
    suite = TestSuite("audit")
    for row in report.audit.rows if report.audit else ():
        if row.subject is None:
            case = TestCase(printable(row.way), classname="audit")
            case.result = [_result(Skipped, row.remark)] if row.verdict is Verdict.NOT_RUN else []
            suite.add_testcase(case)
    return suite


def _run_suite(report: Report) -> TestSuite:
    """Returns the suite about the run as a whole: whether known differences are stale, and whether all was checked."""
    stale = "\n".join([*map(summary.stale_sentence, report.stale), report.update_command or ""])
    problems = "\n".join([summary.last_line(report)[1], *report.problems])
    suite = TestSuite("run")
    for name, result in (
        ("known differences are current", _result(Failure, stale) if report.stale else None),
        ("everything was checked", None if report.whole else _result(Error, problems)),
    ):
        case = TestCase(name, classname="run")
        case.result = [] if result is None else [result]
        suite.add_testcase(case)
    return suite


def _case(pair: Cell | Finding, name: str, result: Result | None) -> TestCase:
    case = TestCase(printable(f"{pair.model}: {name}"), classname=printable(pair.subject))
    case.result = [] if result is None else [result]
    return case


def _result(kind: type[Result], message: str, text: str | None = None) -> Result:
    lines = message_lines(message, 200)
    result = kind(lines[0])
    result.text = text or "\n".join(lines)
    return result
