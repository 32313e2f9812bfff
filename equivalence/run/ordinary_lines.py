"""Compares a subject on an audit's ordinary lines, and counts the lines that each cause changes."""

from collections.abc import Sequence

from equivalence.compare.difference import Difference
from equivalence.core.case import Case, Encode
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.findings import Target
from equivalence.inputs.ordinary_lines import by_script
from equivalence.run.options import AuditScope

# The phase of a difference on an ordinary line, and of one on a counterexample from `prove`.
LINES = "lines"
PROOF = "proof"


def audited_differences(scope: AuditScope, target: Target) -> list[Difference]:
    """The subject's differences on the ordinary lines, and on the counterexamples that it can be asked.

    A line is encoded as applications do it: with special tokens recognised and the template added, if the subject can.
    """
    probe = target.probe
    usual = Encode("special" in probe.features, "wrap" in probe.features)
    cases = [case for case in scope.counterexamples if probe.features.issuperset(case.op.features)]
    return [
        *probe.differences(
            [Case(line, usual) for line in dict.fromkeys(scope.lines)], target.reference, LINES
        ),
        *probe.differences(cases, target.reference, PROOF),
    ]


def lines_changed(cause: Cause, lines: Sequence[str]) -> dict[str, int]:
    """How many of the lines this cause changes, by script. A line with two causes counts for one of them."""
    changed = {difference.case.text for difference in cause.differences if difference.phase == LINES}
    return by_script(line for line in lines if line in changed)
