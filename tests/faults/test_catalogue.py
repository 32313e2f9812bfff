from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import pytest

from equivalence import load
from equivalence.core.answer import same
from equivalence.core.case import ENCODE, Case
from equivalence.core.stage import FAILURES, Stage
from equivalence.errors import EquivalenceError
from equivalence.faults import catalogue
from equivalence.faults.catalogue import CATALOGUE
from equivalence.faults.fault import Applied, Fault
from equivalence.faults.simulation import Simulation
from equivalence.files import SHIPPED


def model_of(witness):
    return load(SHIPPED / witness.model if "/" in witness.model else witness.model)


@pytest.mark.parametrize("name", CATALOGUE)
def test_each_fault_changes_the_output_on_its_witness(name):
    fault = CATALOGUE[name]
    witness = fault.witness
    model = model_of(witness)
    assert fault.applies_to(model)
    applied = catalogue.applied(name, witness.parameters)
    faulty = Simulation(model, [applied])
    for text in witness.after:
        faulty.answer(witness.case.with_text(text))
    assert not same(faulty.answer(witness.case), Simulation(model).answer(witness.case))
    assert applied.explained(model).endswith(".")
    assert applied.fix(model).endswith(".")


def test_every_released_name_is_still_a_fault():
    """Users' known-difference files name them."""
    released = Path(__file__).with_name("released-names.txt").read_text().split()
    assert len(released) == 138
    assert set(released) <= CATALOGUE.keys()


def test_every_fault_that_is_defined_is_in_the_catalogue():
    modules = [import_module(f"{catalogue.__name__}.{m.name}") for m in iter_modules(catalogue.__path__)]
    defined = {value for module in modules for value in vars(module).values() if isinstance(value, Fault)}
    assert defined == set(CATALOGUE.values())


@pytest.mark.parametrize(
    "name",
    ["tiny-merges", "tiny-scores", "tiny-unigram", "tiny-unigram-json", "tiny-wordpiece", "tiny-wordlevel"],
)
def test_a_fault_runs_on_every_algorithm_that_it_applies_to(name):
    model = load(name)
    for fault in (fault for fault in CATALOGUE.values() if fault.applies_to(model)):
        faulty = Simulation(model, [Applied(fault, fault.witness.parameters)], fast=False)
        for case in (fault.witness.case, Case("aaa abc\u2603")):
            faulty.answer(case)


def test_every_stage_has_a_fault():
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
    assert faulty.ask(ENCODE, texts) == [faulty.answer(Case(text)) for text in texts]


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


def test_a_true_or_false_parameter_is_put_into_words():
    endings = [
        catalogue.applied("line-ends-translated", {"lone": lone}).explanation for lone in (True, False)
    ]
    assert [ending.split(". ")[-1] for ending in endings] == ["So does a lone CR.", "A lone CR is kept."]
