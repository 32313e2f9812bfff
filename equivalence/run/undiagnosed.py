"""What a run that was stopped can still say about the pairs that it did not diagnose."""

from collections.abc import Iterator, Sequence

from equivalence.compare.difference import Difference
from equivalence.core.answer import Failure
from equivalence.core.verdict import Gap, GapKind, Topic, problem
from equivalence.inputs.spelling.escapes import spell
from equivalence.report.records import Finding
from equivalence.report.replay import replay_command
from equivalence.run.early import unexplained
from equivalence.run.results import Diagnosed, PairResults, Result, sample_of
from equivalence.run.shared import Run

_EXAMPLES = 3
_LONGEST_EXAMPLE = 2000


def what_is_known(
    run: Run, results: PairResults, early: Sequence[Finding], waiting: Sequence[Difference]
) -> Iterator[Result]:
    """Yields the pair's early findings or, if it has none, its smallest differences as a problem.

    A difference that was not diagnosed is no finding, because a known difference might have accepted it.
    """
    if results.diagnosed or results.findings or not results.loaded:
        return
    if early:
        detail = "The findings come from a sample of the differences, so there may be more, and their counts are low."
        yield Diagnosed(findings=early, gaps=[Gap(GapKind.LIMIT, Topic.STOPPED, detail)])
        return
    found = [*waiting, *(each for phase in results.phases.values() for each in sample_of(phase.differences))]
    short = [difference for difference in found if len(difference.case.input) <= _LONGEST_EXAMPLE]
    smallest = sorted(unexplained(run, results, short), key=lambda difference: difference.case.size())
    if lines := list(dict.fromkeys(_described(run, results, each) for each in smallest if each.case.text)):
        pair = results.pair
        heading = f"The smallest undiagnosed differences of {pair.subject.spec} on {pair.model_name}:"
        yield problem("\n".join([heading, *lines[:_EXAMPLES]]), Topic.STOPPED)


def _described(run: Run, results: PairResults, difference: Difference) -> str:
    """One line with the command that shows a difference, or with the start of its text if that is long."""
    pair, case = results.pair, difference.case
    how = f" ({difference.actual.kind})" if isinstance(difference.actual, Failure) else ""
    spelling, whole = spell(case.text, 200, ascii_only=True)
    if not (whole and pair.subject.concurrent):
        return f"{spelling}{'' if whole else '...'}{how}"
    oracle = run.oracle.spec if run.oracle else None
    return replay_command(
        pair.model_args, pair.subject.spec, case.text, oracle=oracle, special=case.special, wrap=case.wrap
    )
