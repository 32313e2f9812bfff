"""Recognises a subject that gets nearly every id wrong, so that a run does not spend minutes confirming it."""

from collections.abc import Sequence

from equivalence.faults.fault import Applied
from equivalence.faults.simulation import Simulation
from equivalence.run.results import PhaseResult

ADVICE = (
    "{subject} gets nearly every id wrong, so its remaining cases were not run. If its vocabulary is built in, "
    "name that one as the MODEL, and have the adapter answer `unsupported` to any other."
)


def is_wrong_everywhere(so_far: PhaseResult, reference: Simulation, accepted: Sequence[Applied]) -> bool:
    """Whether most texts differ, and lack most of the right ids even when the `accepted` faults are allowed for."""
    latest = [difference for difference in so_far.differences[-20:] if isinstance(difference.actual, list)]
    if len(latest) < 10 or len(so_far.differences) < 0.8 * so_far.cases:
        return False
    try:
        expected = reference.with_faults(accepted).answers([difference.case for difference in latest])
    except Exception:  # an entry's parameters make no sense, which the diagnosis will report
        return False
    right = total = 0
    for ids, difference in zip(expected, latest, strict=True):
        if isinstance(ids, list) and isinstance(difference.actual, list):
            right += len(set(ids).intersection(difference.actual))
            total += len(set(ids))
    return 2 * right < total
