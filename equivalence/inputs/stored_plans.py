"""Keeping the plans of a large model on disk: they take seconds to derive, and depend on nothing but the model."""

import pickle
from collections.abc import Callable

from equivalence.formats.fingerprint import fingerprint
from equivalence.formats.offer import cached, code_digest
from equivalence.inputs.material import Material
from equivalence.inputs.plan import Plan

_STORED_FROM_ENTRIES = 10_000


def stored(plan: Callable[[Material], Plan]) -> Callable[[Material], Plan]:
    """For a phase that reads neither the seed nor any fixture."""

    def from_disk(material: Material) -> Plan:
        model = material.model
        if not material.exhaustive or len(model.bpe.vocabulary) < _STORED_FROM_ENTRIES:
            return plan(material)
        key = f"{plan.__module__} {code_digest('inputs')} {fingerprint(model)}"
        loaded: Plan = pickle.loads(cached(key, ".plan", lambda: pickle.dumps(plan(material))).read_bytes())
        return loaded

    return from_disk
