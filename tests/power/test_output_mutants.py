import pytest

from equivalence import load
from equivalence.core.answer import Streamed, Text
from equivalence.core.case import Case, Decode, RoundTrip, Stream
from equivalence.faults.simulation import Simulation
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases.decoding import control_cases
from tools.power import output_mutants
from tools.power.code_mutants import code_mutants


def clamp(value, start):
    return max(value, start + 1)


def test_a_mutant_has_one_change_and_leaves_the_function_as_it_was():
    def results(mutant):
        with mutant.in_place():
            return clamp(0, 5)

    runnable = [mutant for mutant in code_mutants(clamp) if "'end'" not in mutant.name]
    assert sorted(map(results, runnable)) == [0, 4, 5, 7]
    assert clamp(0, 5) == 6


@pytest.mark.parametrize("op", [Decode(), Decode(skip_special=True), Stream()])
def test_the_unchanged_table_is_never_caught(op):
    model = load("cl100k")
    correct, by_table = Simulation(model), output_mutants._ChangedTable(output_mutants._UTF8)
    for case in [*control_cases(ModelFacts(model, depth=Depth.QUICK), op), Case("a\xe9", RoundTrip())]:
        answer = by_table(case, correct.reference)
        assert isinstance(answer, Streamed | Text) and answer == correct.answer(case)
