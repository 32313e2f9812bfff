from collections import defaultdict

import pytest

from equivalence import check
from equivalence.commands import check as run
from equivalence.diagnose import accepting
from equivalence.formats.fingerprint import fingerprint
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases import PHASES, Phase
from equivalence.inputs.plan import Batch, Plan
from tests.fakes.ports import MODEL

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


@pytest.fixture
def known(tmp_path):
    return tmp_path / "known.toml"


@pytest.fixture
def gate(known, monkeypatch):
    """Checks a subject on these texts only, as a later release's generator might."""
    monkeypatch.setattr(accepting, "_FURTHER_SEEDS", 0)

    def run_gate(encode, *texts, model=MODEL, **options):
        def subject(text):
            return encode(text)

        monkeypatch.setitem(PHASES, "vocabulary", Phase(lambda _: Plan([Batch(texts)])))
        return check(model, subject, phases="vocabulary", known=known, **options)

    return run_gate


@pytest.fixture
def findings(monkeypatch):
    """Checks a subject on these texts only."""

    def run(subject, texts, model=MODEL):
        monkeypatch.setitem(PHASES, "vocabulary", Phase(lambda _: Plan([Batch(texts)])))
        report = check(model, subject, phases="vocabulary")
        assert report.exit_status == 1
        return report.findings

    return run
