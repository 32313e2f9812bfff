"""Caches plans on disk. A large model's plans take seconds to derive, and so does a run of the reference."""

import pickle
from collections.abc import Callable

from equivalence.cache import Entry
from equivalence.formats.fingerprint import fingerprint
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.plan import Plan

Planner = Callable[[ModelFacts], Plan]

_STORED_FROM_ENTRIES = 10_000


def stored(plan: Planner) -> Planner:
    """Caches a phase's plans for large models. The phase must read neither the seed nor any fixture."""

    def from_disk(facts: ModelFacts) -> Plan:
        if facts.depth < Depth.EXHAUSTIVE or len(facts.model.vocabulary) < _STORED_FROM_ENTRIES:
            return plan(facts)
        return _cached(plan, facts, seed=None)

    return from_disk


def stored_by_seed(plan: Planner) -> Planner:
    """Caches a phase's plans for every model and seed. The phase must read no fixture."""
    return lambda facts: _cached(plan, facts, facts.seed)


def _cached(plan: Planner, facts: ModelFacts, seed: int | None) -> Plan:
    key = f"{plan.__module__}.{plan.__qualname__} {facts.depth.name} {seed} {fingerprint(facts.model)}"
    entry = Entry("models", ".plan", key.encode(), plan.__module__, __name__)
    loaded: Plan = pickle.loads(entry.content(lambda: _pickled(plan(facts))))
    return loaded


def _pickled(plan: Plan) -> bytes:
    """The plan with its hash, which would take as long to compute again as the plan takes to load."""
    _ = plan.hash
    return pickle.dumps(plan)
