"""Measures how well faults are explained when the catalogue does not have them. Writes reports/explanation.md.

Each fault of the catalogue is left out of it in turn, and is run as a subject on its witness's embedded model.
`python -m tools.power.explanation [FAULT]...` runs this alone. With names, it prints the page for those faults
and writes none. A run that is stopped goes on where it was, unless the code has changed.
"""

import sys
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import cast
from unittest.mock import patch

from equivalence.code_digest import package_digest
from equivalence.compare.difference import Difference
from equivalence.compare.oracle import Oracle
from equivalence.compare.tokenizer import FailedCase, SubjectTokenizer
from equivalence.core.answer import Answer
from equivalence.core.case import Input, Operation, has_surrogates
from equivalence.diagnose.diagnosis import Diagnosis
from equivalence.diagnose.findings import Target, finding_of
from equivalence.diagnose.probe import SubjectProbe
from equivalence.faults.catalogue import CATALOGUE
from equivalence.faults.fault import Applied, Parameters
from equivalence.faults.simulation import Simulation
from equivalence.files import SHIPPED, file_sha256
from equivalence.formats import load
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases import PHASES
from equivalence.inputs.plan import Batch, Item, SizeSeries
from equivalence.run.phase_runner import PhaseRunner
from equivalence.subjects import resolve
from tools.power.explanation_judge import Explained, judge, markdown, shortfalls
from tools.power.store import ResultStore

_ROOT = Path(__file__).parents[2]
# Phases that are tried before the others, the cheapest first.
_CHEAPEST = ("fixtures", "specials", "state", "sizes", "properties")
_LONGEST_TEXT = 2000

# Parameters that a real fault could have, in place of a witness's tiny ones.
_PARAMETERS: dict[str, Parameters] = {
    "output-truncated": {"tokens": 64},
    "input-truncated": {"characters": 300},
    "cut-at-block-edge": {"size": 64},
    "cut-by-characters": {"size": 64},
    "long-piece-cut": {"size": 64},
    "long-piece-truncated": {"size": 64},
    "long-entries-missed": {"longest": 16},
    "id-overflow": {"bits": 10},
    "rank-overflow": {"bits": 10},
    "whitespace-run-overflow": {"length": 200, "how": "error"},
    "long-piece-fails": {"length": 200, "how": "error"},
    "character-fails": {"code_points": ["U+0000"], "how": "error"},
}


class SimulatedSubject:
    """The reference with one fault, in the place of a subject's process. It has the features that the fault needs."""

    busy_seconds = 0.0
    has_own_offsets = True

    def __init__(self, facts: ModelFacts, fault: Applied) -> None:
        witness = fault.fault.witness.case
        self.features = frozenset([*witness.op.features, *["surrogates"] * has_surrogates(witness.text)])
        self._fresh = partial(Simulation, facts.model, [fault])
        self.session = SimpleNamespace(restart=self._restart, definition=lambda: None)
        self._restart()

    def ask(self, op: Operation, inputs: Sequence[Input], **_: object) -> Sequence[Answer]:
        return self._simulation.ask(op, inputs)

    def take_failures(self) -> list[FailedCase]:
        return []

    def _restart(self) -> None:
        self._simulation = self._fresh()


@cache
def _facts(name: str) -> ModelFacts:
    return ModelFacts(load(SHIPPED / name if "/" in name else name), depth=Depth.QUICK)


@cache
def _oracle(name: str) -> Oracle:
    return Oracle(_facts(name).model)


def _items(facts: ModelFacts, phase: str) -> Iterator[Item]:
    for item in PHASES[phase].plan(facts).items:
        if isinstance(item, SizeSeries):
            sizes = (size for size in item.sizes if size <= _LONGEST_TEXT)
            yield Batch([text for size in sizes for text in item.texts_at(size)], item.special)
        else:
            yield item


def _differences(model: str, subject: SubjectTokenizer) -> list[Difference]:
    """The differences of the cheapest phase that has any."""
    facts = _facts(model)
    for phase in dict.fromkeys([*_CHEAPEST, *PHASES]):
        runner = PhaseRunner(phase, _oracle(model), subject, excusable=False)
        items = _items(facts, phase) if PHASES[phase].applies_to(facts.model) else ()
        if found := [difference for item in items for difference in runner.run(item, None)[0].differences]:
            return found
    return []


def explain(name: str, model: str | None = None) -> Explained:
    """Diagnoses a subject that has this fault, with the fault left out of the catalogue, and judges the findings.

    The model is that of the fault's witness, unless another is given.
    """
    witness = CATALOGUE[name].witness
    model = model or witness.model
    fault, facts = Applied(CATALOGUE[name], _PARAMETERS.get(name, witness.parameters)), _facts(model)
    subject = cast(SubjectTokenizer, SimulatedSubject(facts, fault))
    differences = _differences(model, subject)
    target = Target(
        facts=facts,
        model_args=[],
        subject=resolve("reference"),
        subject_name=name,
        oracle_spec=None,
        reference=_oracle(model).reference,
        probe=SubjectProbe(subject),
    )
    subject.session.restart()
    with patch.dict(CATALOGUE):
        del CATALOGUE[name]
        diagnosis = Diagnosis(facts, target.reference, target.probe, [], brief=False)
        diagnosis.run(differences)
        found = {
            c: finding_of(c, target, diagnosis.hypothesis.simulation, known=False) for c in diagnosis.causes
        }
    return judge(fault, facts, found)


def _explain_each(names: Sequence[str], store: ResultStore) -> list[Explained]:
    code = package_digest() + "".join(map(file_sha256, sorted(Path(__file__).parent.glob("explanation*.py"))))
    return [Explained(*store.get(("explanation", name, code), partial(explain, name))) for name in names]


def measure_explanation(store: ResultStore) -> list[str]:
    """Explains each fault, writes the report, and returns the targets that were missed."""
    results = _explain_each([*CATALOGUE], store)
    (_ROOT / "reports" / "explanation.md").write_text(markdown(results), encoding="utf-8", newline="\n")
    return shortfalls(results)


def main(names: Sequence[str]) -> int:
    """Returns the exit status: 1 if all the faults were run, and a target is missed."""
    if unknown := [name for name in names if name not in CATALOGUE]:
        sys.exit(f"No fault is named {unknown[0]!r}. `equivalence list faults` shows them.")
    kept = _ROOT / ".nox" / "power"
    kept.mkdir(parents=True, exist_ok=True)
    store = ResultStore(kept / "results.jsonl")
    if names:
        results = _explain_each(names, store)
        print(markdown(results), *(f"{r.fault}: {words}" for r in results for words in r.triggers), sep="\n")
        return 0
    missed = measure_explanation(store)
    print("Wrote reports/explanation.md.", *missed)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
