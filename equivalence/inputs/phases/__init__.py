"""The phases of a check. A phase is a file with a `plan` function, and a line in `PHASES`."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from equivalence.inputs.material import Material
from equivalence.inputs.phases import (
    boundaries,
    characters,
    fixtures,
    properties,
    sizes,
    specials,
    state,
    vocabulary,
)
from equivalence.inputs.plan import Plan
from equivalence.inputs.stored_plans import stored
from equivalence.model import Model


@dataclass(frozen=True)
class Phase:
    plan: Callable[[Material], Plan]
    # Phases of one lane share a subject's process, in this order. Lanes run side by side.
    lane: int = 0
    # For a heavy phase, the stages of a model that it tests. The embedded matrix runs it once for each.
    stages: Callable[[Model], set[Hashable]] | None = None
    # Whether the seed chooses its texts.
    seeded: bool = False


# The one phase with no plan: its texts are the user's, and `gate.corpus` streams them.
CORPUS = "corpus"
FIXTURES = "fixtures"

PHASES = {
    FIXTURES: Phase(fixtures.plan),
    "properties": Phase(properties.plan, seeded=True),
    "characters": Phase(stored(characters.plan), lane=1, stages=characters.stages),
    "boundaries": Phase(stored(boundaries.plan), stages=boundaries.stages),
    "vocabulary": Phase(stored(vocabulary.plan), lane=2),
    "specials": Phase(specials.plan),
    "sizes": Phase(stored(sizes.plan), lane=2, stages=sizes.stages),
    "state": Phase(stored(state.plan), stages=state.stages),
}


def plan_of(phase: str, material: Material, *, named: bool) -> Plan:
    """A phase that the user did not name runs only for the sake of their own fixtures."""
    return PHASES[phase].plan(material) if named else fixtures.own_plan(material)
