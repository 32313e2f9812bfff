"""`properties`: texts that Hypothesis draws from the model's own classes and tokens."""

from equivalence.inputs.material import Material
from equivalence.inputs.plan import Plan, batches


def plan(material: Material) -> Plan:
    from equivalence.inputs.strategies import draw_texts

    texts = draw_texts(material.model, material.seed, 2000 if material.thorough else 300)
    return Plan([*batches(texts, observe=True), *batches(texts[::4], special=True)])
