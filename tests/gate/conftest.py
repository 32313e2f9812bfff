from collections import defaultdict

import pytest

from equivalence.commands import check as run
from equivalence.inputs.material import Material
from tests.fakes import BYTES
from tests.fakes.ports import MODEL

PARTS = defaultdict(dict)


@pytest.fixture(autouse=True)
def shared_material(monkeypatch):
    """Most of a short check goes on what is derived from the model, which is the same for every test."""

    def material(model, **options):
        made = Material(model, **options)
        if made.thorough and model.name in (MODEL, BYTES.name):
            made.parts = PARTS[model.name]
        return made

    monkeypatch.setattr(run, "Material", material)
