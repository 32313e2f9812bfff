"""Caches plans on disk. A large model's plans take seconds to derive, and so does a run of the reference."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass

from equivalence.cache import Entry
from equivalence.formats.fingerprint import fingerprint
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.plan import Plan

_STORED_FROM_ENTRIES = 10_000


@dataclass(frozen=True)
class Stored:
    """A phase's `plan` function, with its plans cached for large models. The phase must read no fixture.

    With `by_seed`, it may read the seed, and its plans are cached for every model.
    """

    plan: Callable[[ModelFacts], Plan]
    by_seed: bool = False

    def __call__(self, facts: ModelFacts) -> Plan:
        if not (self.by_seed or is_large(facts)):
            return self.plan(facts)
        loaded: Plan = pickle.loads(self.content(facts))
        return loaded

    def content(self, facts: ModelFacts) -> bytes:
        """The pickled plan. If the cache lacks it, it is derived and stored."""
        return self.entry(facts).content(lambda: _pickled(self.plan(facts)))

    def entry(self, facts: ModelFacts) -> Entry:
        """The plan's place in the cache."""
        plan, seed = self.plan, facts.seed if self.by_seed else None
        key = f"{plan.__module__}.{plan.__qualname__} {facts.depth.name} {seed} {fingerprint(facts.model)}"
        return Entry("models", ".plan", key.encode(), plan.__module__, __name__)


def is_large(facts: ModelFacts) -> bool:
    """Whether the model's plans take long enough to derive that they are cached."""
    return facts.depth is Depth.EXHAUSTIVE and len(facts.model.vocabulary) >= _STORED_FROM_ENTRIES


def _pickled(plan: Plan) -> bytes:
    """The plan with its hash, which would take as long to compute again as the plan takes to load."""
    _ = plan.hash
    return pickle.dumps(plan)
