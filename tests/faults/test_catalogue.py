import pytest

from equivalence import load
from equivalence.core.case import Case
from equivalence.core.stage import FAILURES, Stage
from equivalence.errors import EquivalenceError
from equivalence.faults import catalogue
from equivalence.faults.catalogue import CATALOGUE
from equivalence.faults.fault import Applied
from equivalence.faults.simulation import Simulation, same
from equivalence.files import SHIPPED


@pytest.mark.parametrize("name", CATALOGUE)
def test_each_fault_changes_the_output_on_its_witness(name):
    fault = CATALOGUE[name]
    witness = fault.witness
    model = load(SHIPPED / witness.model if "/" in witness.model else witness.model)
    applied = catalogue.applied(name, witness.parameters)
    faulty = Simulation(model, [applied])
    for text in witness.after:
        faulty.answer(witness.case.saying(text))
    assert not same(faulty.answer(witness.case), Simulation(model).answer(witness.case))
    assert applied.explanation.endswith(".")
    assert fault.fix


def test_every_stage_has_a_fault():
    assert len(CATALOGUE) >= 60
    assert {fault.stage for fault in CATALOGUE.values()} >= set(Stage) - set(FAILURES[1:])


def test_faults_compose_in_either_order():
    faults = [Applied(CATALOGUE["javascript-whitespace"]), Applied(CATALOGUE["digit-cap"], {"most": 2})]
    model, case = load("cl100k"), Case("1000\ufeff's")
    outputs = [
        Simulation(model, chosen).answer(case) for chosen in (faults, faults[::-1], faults[:1], faults[1:])
    ]
    assert outputs[0] == outputs[1]
    assert outputs[0] not in outputs[2:]


def test_the_fast_path_gives_a_faulty_models_ids():
    faulty = Simulation(load("cl100k"), [Applied(CATALOGUE["ascii-letters"])])
    texts = ["\xe9's caf\xe9 " * 300, "a"]
    assert faulty.encode(texts) == [faulty.answer(Case(text)) for text in texts]


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("digit-caps", {}, "Did you mean 'digit-cap'"),
        ("digit-cap", {}, "look like"),
        ("digit-cap", {"most": "2"}, "look like"),
        ("long-s-not-folded", {"most": 2}, "look like"),
    ],
)
def test_a_misnamed_fault_or_parameter_is_refused(name, parameters, message):
    with pytest.raises(EquivalenceError, match=message):
        catalogue.applied(name, parameters)


@pytest.mark.parametrize(("table", "stage"), [("regex", "split"), ("normal_forms", "normalize")])
def test_a_unicode_version_is_placed_at_the_stage_that_reads_the_table(table, stage):
    assert catalogue.applied("unicode-version", {"table": table, "version": 9}).stage == stage
