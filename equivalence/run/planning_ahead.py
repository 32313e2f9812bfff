"""Derives the plans of large models in a second process, since the lanes share one interpreter lock.

That process only fills the disk cache. A lane that needs a plan reads it from there, waits if it is being derived, or
else derives it itself. So a run's result does not depend on whether the process is quick, or works at all.
"""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from more_itertools import unique_everseen

from equivalence.collector import collector_paused
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases import PHASES
from equivalence.inputs.phases.stored_plans import Stored, is_large
from equivalence.run.pair import Pair
from equivalence.subjects import lifetime
from equivalence.subjects.process_session import picklable


@contextmanager
def planning_ahead(pairs: Sequence[Pair]) -> Iterator[None]:
    """During the block, a second process derives the pairs' plans that the cache lacks."""
    jobs = [
        (replace(pair.facts.model, algorithm=picklable(pair.facts.model.algorithm)), pair.facts.seed, plans)
        for pair in unique_everseen(pairs, lambda pair: pair.facts)
        if is_large(pair.facts) and len(plans := _missing_plans(pair)) > 1
    ]
    if not jobs:
        yield
        return
    with tempfile.TemporaryFile() as file:
        pickle.dump(jobs, file)
        file.seek(0)
        silent = subprocess.DEVNULL
        process = lifetime.spawn(
            [sys.executable, "-P", "-m", __name__], stdin=file, stdout=silent, stderr=silent
        )
    try:
        yield
    finally:
        lifetime.end(process)


def _missing_plans(pair: Pair) -> list[Stored]:
    """The pair's plans that the cache lacks. The first lane has the most of them, so its plans come first."""
    phases = sorted(
        (PHASES[name] for name in pair.phases if name in PHASES), key=lambda phase: phase.group.value
    )
    plans = (phase.plan for phase in phases)
    return [plan for plan in plans if isinstance(plan, Stored) and not plan.entry(pair.facts).exists()]


def _derive_plans() -> None:
    with collector_paused():
        for model, seed, plans in pickle.load(sys.stdin.buffer):
            facts = ModelFacts(model, seed=seed)
            for plan in plans:
                plan.content(facts)


if __name__ == "__main__":
    _derive_plans()
