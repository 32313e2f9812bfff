"""Keeping the plans of a large model on disk: they take seconds to derive, and depend on nothing but the model."""

import pickle
from collections.abc import Callable

from equivalence.cache import Entry
from equivalence.formats.fingerprint import fingerprint
from equivalence.inputs.material import Material
from equivalence.inputs.plan import Plan

_STORED_FROM_ENTRIES = 10_000


def stored(plan: Callable[[Material], Plan]) -> Callable[[Material], Plan]:
    """For a phase that reads neither the seed nor any fixture."""

    def from_disk(material: Material) -> Plan:
        model = material.model
        if not material.exhaustive or len(model.bpe.vocabulary) < _STORED_FROM_ENTRIES:
            return plan(material)
        key = f"{plan.__module__}.{plan.__qualname__} {material.thorough} {fingerprint(model)}"
        entry = Entry("models", ".plan", key.encode(), plan.__module__, __name__)
        loaded: Plan = pickle.loads(entry.content(lambda: pickle.dumps(plan(material))))
        return loaded

    return from_disk
