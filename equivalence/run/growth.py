"""Predicts from a subject's times so far whether a longer text would take too long."""

import math
from collections.abc import Sequence

# A series stops where its next step is predicted to take longer than this. Time that grows faster than the text
# gets less, because every further series would pay it again.
_LINEAR_STEP_SECONDS = 20.0
_SUPERLINEAR_STEP_SECONDS = 3.0
_PATIENT_STEP_SECONDS = 120.0
_NOISE_SECONDS = 0.002
# No quadratic subject gets this far in the time allowed.
_LONG = 60_000


def too_slow(
    timings: Sequence[tuple[int, float]],
    size: int,
    texts: int,
    *,
    known_slow: bool = False,
    patient: bool = False,
) -> str | None:
    """If `texts` texts of this size are predicted to take too long, returns the growth so far, in words.

    `known_slow` is for a subject that other series have shown to be quadratic. `patient` is for the few texts
    that a subject should get even if it is slow.
    """
    if not timings:
        return None
    last_size, last_seconds = timings[-1]
    overhead = max(_NOISE_SECONDS, 4 * min(seconds for _, seconds in timings))
    # A busy machine makes one step look slow. True growth shows against every earlier step that is more than noise.
    exponents = [
        math.log(last_seconds / max(seconds, _NOISE_SECONDS)) / math.log(last_size / earlier_size)
        for earlier_size, seconds in timings[:-1]
        if last_seconds * texts > 25 * _NOISE_SECONDS
        and last_seconds > 2 * _NOISE_SECONDS
        and earlier_size * 2 <= last_size <= earlier_size * 17
        if seconds > overhead or earlier_size * 4 >= last_size
    ]
    # Among short texts a constant cost hides the growth, so there the latest span counts.
    exponent = max(min(exponents if last_size >= _LONG else exponents[-1:], default=1.0), 1.0)
    limit = _SUPERLINEAR_STEP_SECONDS / (8 if known_slow else 1) if exponent > 1.6 else _LINEAR_STEP_SECONDS
    if patient:
        limit = _SUPERLINEAR_STEP_SECONDS if exponent > 1.6 else _PATIENT_STEP_SECONDS
    if last_seconds * (size / last_size) ** min(exponent, 3) * texts <= limit:
        return None
    return f"it took {last_seconds:.1f} s, and time grows as length to the power {exponent:.1f}"
