"""Finds the named faults that later evidence has put in doubt, so that they can be withdrawn."""

from collections.abc import Sequence

from equivalence.core.answer import same
from equivalence.core.stage import Stage
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.effect import Damage
from equivalence.diagnose.form import Form
from equivalence.faults.catalogue import CATALOGUE, PATTERN_FAULTS
from equivalence.faults.simulation import Simulation

# So many faults of one pattern are taken for another pattern.
_MANY = 3


def doubted_faults(causes: Sequence[Cause], forms: Sequence[Form], simulation: Simulation) -> set[str]:
    """The names of the faults to withdraw. `forms` are what the faults of `simulation` leave unexplained."""
    guesses = [c.fault for c in causes if c.fault and not c.known and c.fault.fault.name in CATALOGUE]
    recut = [form for form in forms if form.effect is Damage.SAME_TEXT]
    of_pattern = [guess for guess in guesses if guess.fault.name in PATTERN_FAULTS]
    vague = sum(guess.fault.generic for guess in of_pattern) + any(f.stage is Stage.SPLIT for f in recut)
    specific = sum(not guess.fault.generic for guess in of_pattern)
    if of_pattern and (vague > 1 or vague + specific >= _MANY):
        return set(PATTERN_FAULTS)
    doubted = set()
    for guess in (guess for guess in guesses if guess.fault.generic or guess in of_pattern):
        without = simulation.with_faults([other for other in simulation.faults if other is not guess])
        cases = [form.smallest.case for form in forms if not form.smallest.failure]
        mispredicted = not all(map(same, simulation.answers(cases), without.answers(cases)))
        # A list of entries that was fitted to a few differences may be a part of a wider fault.
        partial = guess.stage is Stage.MERGE and bool(recut)
        if mispredicted or partial:
            doubted.add(guess.fault.name)
    return doubted
