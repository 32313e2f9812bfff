import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import pytest

from equivalence import Model, load
from equivalence.core.answer import same
from equivalence.core.case import ENCODE, Case
from equivalence.core.stage import FAILURES, Stage
from equivalence.errors import EquivalenceError
from equivalence.faults import catalogue
from equivalence.faults.catalogue import CATALOGUE
from equivalence.faults.fault import Applied, Fault
from equivalence.faults.simulation import Simulation
from equivalence.files import SHIPPED
from equivalence.model import Bpe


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
    assert applied.explanation.endswith(".")
    assert fault.fix


def test_every_released_name_is_still_a_fault():
    """Users' known-difference files name them."""
    released = Path(__file__).with_name("released-names.txt").read_text().split()
    assert len(released) == 138
    assert set(released) <= CATALOGUE.keys()


def test_every_fault_that_is_defined_is_in_the_catalogue():
    modules = [import_module(f"{catalogue.__name__}.{m.name}") for m in iter_modules(catalogue.__path__)]
    defined = {value for module in modules for value in vars(module).values() if isinstance(value, Fault)}
    assert defined == set(CATALOGUE.values())


def test_a_fault_that_reads_bpe_settings_applies_only_to_bpe(monkeypatch):
    callers, as_bpe = [], Model.as_bpe

    def recording(model):
        callers.append(sys._getframe(1).f_globals["__name__"])
        return as_bpe(model)

    monkeypatch.setattr(Model, "as_bpe", recording)
    other_algorithm = replace(load("cl100k"), algorithm=object())
    readers = set()
    for fault in CATALOGUE.values():
        witness, model = fault.witness, model_of(fault.witness)
        callers.clear()
        Simulation(model, [Applied(fault, witness.parameters)], fast=False).answer(witness.case)
        if any(caller.startswith((catalogue.__name__, "equivalence.model")) for caller in callers):
            readers.add(fault.name)
    excluded = {name for name, fault in CATALOGUE.items() if fault.only_for is Bpe}
    assert not any(CATALOGUE[name].applies_to(other_algorithm) for name in excluded)
    assert "ties-break-rightmost" in readers
    # These two are about BPE although they do not call `as_bpe`.
    assert excluded == readers | {"longest-match", "merges-stand-ins"}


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
