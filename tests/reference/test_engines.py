"""Each case in fixtures/engines holds for the real engines, and the gate calls each difference known."""

from contextlib import ExitStack

import pytest

from equivalence import formats, subjects
from equivalence.commands.check import check
from equivalence.core.answer import same
from equivalence.errors import ModelError, PatternError
from equivalence.faults.simulation import Simulation
from equivalence.files import SHIPPED
from equivalence.inputs.fixtures import Fixture, add_fixture
from equivalence.known.entries import shipped_known
from equivalence.model.releases import as_tokenizers_0_23
from tests.reference.engine_cases import ENGINES, engine_cases
from tools import differential

CASES = engine_cases()
SHORT = [case for case in CASES if len(case.text) < 100]


@pytest.fixture(scope="module")
def sessions():
    with ExitStack() as stack:
        yield {engine: stack.enter_context(subjects.resolve(spec).open()) for engine, spec in ENGINES.items()}


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.name}-{case.engine}")
def test_the_engine_gives_what_the_case_says_and_any_difference_is_stated(case, sessions, tmp_path):
    session, stated = sessions[case.engine], case.stated
    if "we_refuse" in stated:
        with pytest.raises(ModelError, match=stated["we_refuse"]):
            case.load(tmp_path)
        assert case.by_engine(session, case.unread(tmp_path)) in case.outputs
        return
    model = case.load(tmp_path)
    assert case.by_engine(session, model) in case.outputs
    if "refuses" in stated:
        assert case.engine != "new" or model.quirks, "a file that 1.0 refuses has the rules of 0.23"
    elif "not_run" in stated:
        assert stated["not_run"] not in session.load(model).features
    elif "unmasked" in stated:
        with pytest.raises(PatternError, match="case folding"):
            case.by_reference(as_tokenizers_0_23(model))
    elif "any_of" in stated:
        assert case.by_reference(model) in case.outputs
    elif "length" in stated:
        assert stated["length"] == len(case.text), "nothing merges, so each byte is a token"
    elif "fails" in stated:
        assert stated["known"]
    else:
        assert (case.outputs != [case.by_reference(model)]) == ("known" in stated)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_gate_calls_each_difference_known_and_names_it(engine, tmp_path, monkeypatch):
    # The phase's other texts would take a second under each of these models.
    monkeypatch.setattr("equivalence.inputs.phases.fixtures.load_fixtures", list)
    monkeypatch.setattr("equivalence.inputs.phases.fixtures._sample_lines", list)
    cases = [case for case in SHORT if case.engine == engine and "known" in case.stated]
    models = [case.load(tmp_path) for case in cases]
    for case, model in zip(cases, models, strict=True):
        fixture = Fixture(case.name, case.table["reason"], case.text, special=True, only=(model.name,))
        add_fixture(tmp_path / "cases.toml", fixture)
    report = check(models, ENGINES[engine], phases=["fixtures"], fixtures=[tmp_path / "cases.toml"])
    assert [(finding.model, finding.text) for finding in report.findings if not finding.known] == []
    found = {(finding.model, finding.cause) for finding in report.findings}
    steady = [
        (model.name, case.stated["known"])
        for case, model in zip(cases, models, strict=True)
        if "any_of" not in case.stated
    ]
    assert [pair for pair in steady if pair not in found] == []


@pytest.mark.parametrize(
    "entry", [entry for entry in shipped_known() if entry.subject != "*"], ids=lambda entry: entry.cause
)
def test_the_example_of_each_shipped_entry_is_what_its_fault_gives(entry):
    model = formats.load(SHIPPED / entry.model if "/" in entry.model else entry.model)
    case, (actual,) = entry.observations[0].case, entry.observations[0].outputs
    assert not same(Simulation(model).answer(case), actual)
    assert any(same(Simulation(model, [fault]).answer(case), actual) for fault in entry.faults)


@pytest.mark.parametrize(
    ("version", "applies"), [("0.22.2", True), ("0.23.0", False), ("1.0.1", False), ("", False)]
)
def test_an_entry_for_old_releases_excuses_no_later_one(version, applies):
    (entry,) = (entry for entry in shipped_known() if entry.cause == "added-token-decoded-as-written")
    identity = subjects.Identity("tokenizers", version, frozenset())
    assert entry.is_about("any", subjects.resolve("tokenizers"), identity, []) == applies


def test_tokenizers_0_22_has_a_known_difference_of_its_own():
    report = check("tiny-added", "tokenizers==0.22.2", phases=["specials"])
    assert report.passed and [f.cause for f in report.findings] == ["added-token-decoded-as-written"]


def test_random_pipelines_leave_no_unexplained_difference(tmp_path):
    tally = differential.run(1500, 0, tmp_path, shipped_known())
    assert tally.unexplained == []
    assert tally.counts["differences"] > 0


def test_random_pipelines_show_a_difference_that_is_no_longer_known(tmp_path):
    known = [
        entry for entry in shipped_known() if entry.cause not in ("declared-decoders", "several-old-rules")
    ]
    assert "RoundTrip" in differential.run(1000, 0, tmp_path, known).unexplained[0]
