"""Divides the work when all the embedded models are checked, so that similar models do not repeat slow phases."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace

from equivalence.inputs.depth import Depth
from equivalence.inputs.phases import PHASES
from equivalence.run.pair import Pair
from equivalence.run.sessions import Sessions
from equivalence.run.shared import Run

# These models get every phase, in more depth, because engines have hand-written lexers for their patterns.
FLAGSHIPS = ("cl100k", "o200k", "r50k")


def pairs_that_load(run: Run, column: Sequence[Pair]) -> list[Pair]:
    """Offers each model to one subject, and returns the pairs whose model it loads."""
    with Sessions() as sessions:
        return [pair for pair in column if sessions.load(run, [pair])]


def divided(rows: Sequence[Sequence[Pair]], columns: Collection[Sequence[Pair]]) -> list[list[Pair]]:
    """The same pairs with their final depth and phases. `columns` has the pairs that load, for each subject.

    The first model that a subject loads gets the sweep of all characters and the largest sizes.
    """
    firsts = [column[0] for column in columns if column]
    changed = {pair.number: pair for column in columns for pair in _without_repeats(column)}
    final = []
    for row in rows:
        facts = row[0].facts.at_depth(Depth.EXHAUSTIVE) if set(row) & set(firsts) else row[0].facts
        final.append([replace(changed.get(pair.number, pair), facts=facts) for pair in row])
    return final


def _without_repeats(column: Sequence[Pair]) -> Iterator[Pair]:
    """Takes a slow phase from each pair whose model has nothing that the phase has not tested on earlier ones."""
    tested: dict[str, set[Hashable]] = {name: set() for name in PHASES}
    for pair in column:
        shared = []
        for name, phase in PHASES.items():
            if phase.tested_parts and name in pair.phases:
                parts = phase.tested_parts(pair.facts.model)
                if parts <= tested[name] and pair is not column[0] and pair.model_name not in FLAGSHIPS:
                    shared.append(name)
                tested[name] |= parts
        yield replace(
            pair, phases=tuple(name for name in pair.phases if name not in shared), shared=tuple(shared)
        )
