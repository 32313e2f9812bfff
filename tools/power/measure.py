"""Measures which sources of texts catch each faulty subject."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from inspect import getsource

from equivalence.core.stage import Stage
from equivalence.faults.fault import Fault
from equivalence.formats import load
from equivalence.model import Model
from equivalence.proof import ProofVerdict, prove
from tools.power.sources import GENERATED, ModelSources
from tools.power.store import ResultStore
from tools.power.subject import FaultySubject, first_difference, only_splits_differ

_LIKELIEST = {
    Stage.NORMALIZE: ("normalizers",),
    Stage.STATE: ("state",),
    Stage.DECODE: ("decoding",),
    Stage.STREAM: ("decoding",),
    Stage.OFFSETS: ("offsets",),
    Stage.MERGE: ("specials", "state", "vocabulary"),
}


@dataclass
class Measurement:
    """Which sources caught one faulty subject, and how soon."""

    subject: FaultySubject
    # By source, the seconds to the first difference, or None if there is none. A source not run is absent.
    seconds: dict[str, float | None] = field(default_factory=dict)
    # What `prove` says of the ids, and its counterexample, if it was asked.
    verdict: str | None = None
    counterexample: str | None = None

    def caught_by(self, *sources: str) -> bool:
        """Whether any of these sources showed a difference."""
        return any(self.seconds.get(source) is not None for source in sources)

    @property
    def proved_equal(self) -> bool:
        """Whether `prove` showed that the change affects no text, so that it does not count as a fault."""
        return self.verdict == ProofVerdict.EQUAL


@cache
def _source_code(fault: Fault) -> str:
    return getsource(fault.change)


def identity(subject: FaultySubject) -> tuple[str, ...]:
    """Returns the key under which a subject's results are stored. It changes when the fault's code does."""
    parameters = re.sub(" at 0x[0-9a-fA-F]+", "", ascii(subject.applied.parameters))
    return subject.model, _source_code(subject.applied.fault), parameters, *sorted(subject.features)


def _same_pieces(model: Model, change: Callable[[Model], Model]) -> bool:
    """Whether the change is proved to leave all pieces, and so all ids, as they are. This is far quicker than ids."""
    mutant = change(model)
    right, wrong = (replace(load("regex:a"), pre_tokenizers=one.pre_tokenizers) for one in (model, mutant))
    return only_splits_differ(model, mutant) and prove(right, wrong).pieces is ProofVerdict.EQUAL


def _proved(model: Model, change: Callable[[Model], Model]) -> tuple[str, str | None]:
    proof = prove(model, change(model))
    return str(proof.ids), proof.text


def _likeliest_first(subject: FaultySubject) -> list[str]:
    """Returns the generated phases, with those most likely to catch the subject first. This only saves time."""
    likeliest = _LIKELIEST.get(subject.applied.fault.stage, ())
    if subject.affected_text and subject.applied.fault.stage is Stage.MERGE:
        likeliest = ("vocabulary",)
    return list(dict.fromkeys([*likeliest, *GENERATED]))


def measure(sources: ModelSources, store: ResultStore, subject: FaultySubject) -> Measurement:
    """Runs the subject on the sources. A mutant that no phase catches is given to `prove`."""
    result, key = Measurement(subject), identity(subject)

    def run(source: str) -> bool:
        def search() -> float | None:
            return first_difference(subject, sources.correct, sources.requests(source, subject.features))

        result.seconds[source] = store.get((*key, source, sources.digest(source)), search)
        return result.caught_by(source)

    def try_to_prove_equal(change: Callable[[Model], Model]) -> bool:
        if not run("boundaries") and store.get(
            (*key, "pieces"), partial(_same_pieces, sources.model, change)
        ):
            result.verdict = ProofVerdict.EQUAL
        elif not any(
            run(phase) for phase in order if phase == "boundaries" or phase not in subject.slow_phases
        ):
            proof = store.get((*key, "prove"), partial(_proved, sources.model, change))
            result.verdict, result.counterexample = proof
        return result.proved_equal

    order = sorted(_likeliest_first(subject), key=subject.slow_phases.__contains__)
    if subject.as_model and try_to_prove_equal(subject.as_model):
        return result
    any(map(run, order))
    for source in subject.sources:
        run(source)
    return result
