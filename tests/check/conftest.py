from collections import defaultdict

import pytest

from equivalence.commands import check as run
from equivalence.formats.fingerprint import fingerprint
from equivalence.inputs.derived.facts import ModelFacts

PARTS = defaultdict(dict)


@pytest.fixture(autouse=True)
def shared_facts(monkeypatch):
    """Shares what is derived from a model between the tests that use the very same definition.

    Deriving it takes about half the time of a short check. The tests outside this folder share nothing.
    """

    def facts(model, **options):
        made = ModelFacts(model, **options)
        made.parts = PARTS[fingerprint(model), made.depth]
        return made

    monkeypatch.setattr(run, "ModelFacts", facts)
