"""Finds the named faults that later evidence has put in doubt, so that they can be withdrawn."""

from collections import Counter
from collections.abc import Mapping, Sequence

from equivalence.compare.difference import Difference
from equivalence.core.answer import Answer, same
from equivalence.core.stage import Stage
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.effect import Damage
from equivalence.diagnose.form import Form
from equivalence.faults.catalogue import CATALOGUE, PATTERN_FAULTS
from equivalence.faults.catalogue.failures import character_fails
from equivalence.faults.catalogue.patterns import wrong_pattern
from equivalence.faults.fault import Applied
from equivalence.faults.simulation import Simulation
from equivalence.triggers.trigger import Unit, length

# So many faults of one pattern, of added tokens or with fitted parameters are taken for one wider fault.
_MANY = 3


def guesses_among(causes: Sequence[Cause]) -> dict[Cause, Applied]:
    """The causes that were named from the catalogue, each with its fault."""
    return {c: c.fault for c in causes if c.fault and not c.known and c.fault.fault.name in CATALOGUE}


def doubted_faults(causes: Sequence[Cause], forms: Sequence[Form], simulation: Simulation) -> set[str]:
    """The names of the faults to withdraw. `forms` are what the faults of `simulation` leave unexplained."""
    guesses = guesses_among(causes)
    recut = [form for form in forms if form.effect is Damage.SAME_TEXT]
    of_pattern = [guess for guess in guesses.values() if guess.fault.name in PATTERN_FAULTS]
    vague = sum(guess.fault.generic for guess in of_pattern) + any(f.stage is Stage.SPLIT for f in recut)
    specific = sum(not guess.fault.generic for guess in of_pattern)
    if of_pattern and (vague > 1 or vague + specific >= _MANY):
        return set(PATTERN_FAULTS)
    doubted = _repeated(list(guesses.values())) | _short_lists(guesses, forms)
    doubted |= _narrower(guesses, forms, simulation)
    fitted = [guess.fault.name for guess in guesses.values() if guess.fault.generic]
    if len(fitted) >= _MANY:
        doubted.update(fitted)
    if vague + specific > 1:
        # This fault names the whole pattern, so nothing else may be wrong with the pattern.
        doubted |= {guess.fault.name for guess in of_pattern if guess.fault is wrong_pattern}
    loose = [guess for guess in guesses.values() if guess.fault.generic or guess in of_pattern]
    for place, (cause, guess) in enumerate(guesses.items(), 1):
        if guess not in simulation.faults or not (guess in loose or guess.stage is Stage.MERGE):
            continue
        # A fault is doubted if it changes the answer to a text that another fault or a trigger had to explain.
        later = [each.smallest for each, fault in list(guesses.items())[place:] if fault in loose]
        cases = [each.case for each in (*(form.smallest for form in forms), *later) if not each.failure]
        so_far = simulation.faults[: simulation.faults.index(guess) + 1]
        answers = (simulation.with_faults(faults).answers(cases) for faults in (so_far, so_far[:-1]))
        mispredicted = bool(cases) and not all(map(same, *answers))
        # Entries or characters that were fitted to a few differences may be a part of a wider fault.
        within = any(
            form.trigger.is_in(cause.smallest.case.text) for form in forms if not form.smallest.failure
        ) or _is_part_of_another(cause, list(guesses)[place:])
        # Wrong merges can look like wrong cuts, and wrong cuts like wrong merges.
        wider = within or (guess.stage in (Stage.SPLIT, Stage.MERGE) and recut)
        # Two faults of merging cannot be told from one wider fault that gives the answers of both.
        merges_otherwise = guess.stage is Stage.MERGE and any(f.stage is not Stage.SPLIT for f in recut)
        if mispredicted or merges_otherwise or (guess.fault.generic and wider):
            doubted.add(guess.fault.name)
    return doubted


def _narrower(guesses: Mapping[Cause, Applied], forms: Sequence[Form], simulation: Simulation) -> set[str]:
    """The faults that leave a difference like their own unexplained.

    That is one with the same right and wrong ids or, for a fault that cuts long texts, one that needs as long a text.
    """
    left = [form.smallest for form in forms if isinstance(form.smallest.actual, list)]
    correct = simulation.with_faults(())

    def right(difference: Difference) -> Answer:
        return correct.answer(difference.case)

    def is_alike(cause: Cause, guess: Applied, other: Difference) -> bool:
        size = guess.parameters.get("size") if guess.stage is Stage.SPLIT else None
        as_long = size is not None and length(other.case.text, Unit.BYTES) > size
        return as_long or (other.actual == cause.smallest.actual and right(other) == right(cause.smallest))

    return {g.fault.name for cause, g in guesses.items() if any(is_alike(cause, g, other) for other in left)}


def _is_part_of_another(cause: Cause, others: Sequence[Cause]) -> bool:
    """Whether the cause's smallest text is inside that of another fault of splitting or merging."""
    texts = (other.smallest.case.text for other in others if other.stage in (Stage.SPLIT, Stage.MERGE))
    return any(cause.smallest.case.text in text for text in texts)


def _repeated(guesses: Sequence[Applied]) -> set[str]:
    """The faults that were needed again and again, each time for other added tokens or other dropped characters."""
    counts = Counter(guess.fault for guess in guesses if guess.stage in (Stage.SPECIAL, Stage.LOST_TEXT))
    return {fault.name for fault, count in counts.items() if count >= (2 if fault.generic else _MANY)}


def _short_lists(guesses: Mapping[Cause, Applied], forms: Sequence[Form]) -> set[str]:
    """The fault that lists the characters on which the subject fails, if it fails alike on another character."""
    failing = {form.smallest.failure for form in forms if len(form.smallest.case.text) == 1}
    return {
        g.fault.name for cause, g in guesses.items() if g.fault is character_fails and cause.stage in failing
    }
