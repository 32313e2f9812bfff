"""The phases of a check. To add one, write a module here with a `plan` function, and list it in `PHASES`."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from enum import Enum, auto

from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases import (
    boundaries,
    characters,
    decoding,
    fixtures,
    normalizers,
    offsets,
    properties,
    sizes,
    specials,
    state,
    vocabulary,
)
from equivalence.inputs.phases.stored_plans import Stored
from equivalence.inputs.plan import Plan
from equivalence.model import Model


class PhaseGroup(Enum):
    """Phases that share one process of a subject. Groups run side by side, and start in this order."""

    GENERAL = auto()
    # The phases that go through every entry and every character.
    SWEEPS = auto()
    LONG_TEXTS = auto()


@dataclass(frozen=True)
class Phase:
    """One way to choose texts for a model, and how the run should schedule it."""

    plan: Callable[[ModelFacts], Plan]
    # Within a group, phases run in the order of `PHASES`.
    group: PhaseGroup = PhaseGroup.GENERAL
    # For a slow phase: the parts of a model that it tests. When all the embedded models are checked, the phase
    # skips a model whose parts it has already tested on others.
    tested_parts: Callable[[Model], set[Hashable]] | None = None
    # Whether the phase suits a model. On any other it has nothing to check, and is not run.
    applies_to: Callable[[Model], bool] = lambda _: True
    # Whether the seed chooses its texts.
    seeded: bool = False


# The one phase with no plan: its texts are the user's, and `equivalence.corpus` streams them.
CORPUS = "corpus"
FIXTURES = "fixtures"

PHASES = {
    FIXTURES: Phase(fixtures.plan),
    "properties": Phase(Stored(properties.plan, by_seed=True), seeded=True),
    "characters": Phase(
        Stored(characters.plan), group=PhaseGroup.SWEEPS, tested_parts=characters.tested_parts
    ),
    "boundaries": Phase(Stored(boundaries.plan), tested_parts=boundaries.tested_parts),
    "normalizers": Phase(
        Stored(normalizers.plan), tested_parts=normalizers.tested_parts, applies_to=normalizers.applies_to
    ),
    "vocabulary": Phase(Stored(vocabulary.plan), group=PhaseGroup.SWEEPS),
    "specials": Phase(specials.plan),
    "decoding": Phase(Stored(decoding.plan), tested_parts=decoding.tested_parts),
    "offsets": Phase(offsets.plan, tested_parts=offsets.tested_parts),
    "sizes": Phase(Stored(sizes.plan), group=PhaseGroup.LONG_TEXTS, tested_parts=sizes.tested_parts),
    "state": Phase(Stored(state.plan), tested_parts=state.tested_parts),
}


def plan_of(phase: str, facts: ModelFacts, *, named: bool) -> Plan:
    """A phase's plan for one model.

    A phase that the user did not choose (`named` is false) runs only because they gave fixtures, and has just
    those.
    """
    return PHASES[phase].plan(facts) if named else fixtures.own_plan(facts)
