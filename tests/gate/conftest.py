from collections import defaultdict

import pytest

from equivalence.commands import check as run
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from tests.fakes import BYTES
from tests.fakes.ports import MODEL

PARTS = defaultdict(dict)


@pytest.fixture(autouse=True)
def shared_facts(monkeypatch):
    """Most of a short check goes on what is derived from the model, which is the same for every test."""

    def facts(model, **options):
        made = ModelFacts(model, **options)
        if made.depth is Depth.EXHAUSTIVE and model.name in (MODEL, BYTES.name):
            made.parts = PARTS[model.name]
        return made

    monkeypatch.setattr(run, "ModelFacts", facts)
