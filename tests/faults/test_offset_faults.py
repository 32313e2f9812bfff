from equivalence import load
from equivalence.core.case import Case, Offsets
from equivalence.faults import catalogue
from equivalence.faults.simulation import Simulation


def test_the_overrun_fault_keeps_every_span_of_an_answer_that_has_another_number_of_tokens():
    simulation, case = Simulation(load("cl100k")), Case("a b", Offsets())
    longer = simulation.answer(Case("a b c", Offsets()))
    overrun = catalogue.applied("affix-bytes-overrun-offsets", {})
    assert overrun(longer, case, simulation.reference) == longer
