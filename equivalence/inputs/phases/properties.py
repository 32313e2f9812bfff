"""`properties`: texts that Hypothesis draws from the model's own classes and tokens."""

from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.plan import Plan, batches


def plan(facts: ModelFacts) -> Plan:
    from equivalence.inputs.strategies import draw_texts

    texts = draw_texts(facts.model, facts.seed, 2000 if facts.depth >= Depth.THOROUGH else 300)
    return Plan([*batches(texts, observe=True), *batches(texts[::4], special=True)])
