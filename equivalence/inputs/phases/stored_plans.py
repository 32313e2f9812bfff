"""Keeping the plans of a large model on disk: they take seconds to derive, and depend on nothing but the model."""

import pickle
from collections.abc import Callable

from equivalence.cache import Entry
from equivalence.formats.fingerprint import fingerprint
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.plan import Plan

_STORED_FROM_ENTRIES = 10_000


def stored(plan: Callable[[ModelFacts], Plan]) -> Callable[[ModelFacts], Plan]:
    """For a phase that reads neither the seed nor any fixture."""

    def from_disk(facts: ModelFacts) -> Plan:
        model = facts.model
        if facts.depth < Depth.EXHAUSTIVE or len(model.vocabulary) < _STORED_FROM_ENTRIES:
            return plan(facts)
        key = f"{plan.__module__}.{plan.__qualname__} {fingerprint(model)}"
        entry = Entry("models", ".plan", key.encode(), plan.__module__, __name__)
        loaded: Plan = pickle.loads(entry.content(lambda: pickle.dumps(plan(facts))))
        return loaded

    return from_disk
