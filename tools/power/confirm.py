"""Confirms the measurement by running `check` itself, on correct subjects and on a sample of the faulty ones."""

import time
from collections.abc import Sequence
from functools import partial
from random import Random
from typing import NamedTuple

from equivalence.commands.check import check
from equivalence.core.answer import Failure, ids_or_failure
from equivalence.core.case import Case
from equivalence.faults.simulation import Simulation
from equivalence.inputs.phases import PHASES
from equivalence.model import Model
from tools.power.measure import Measurement, identity
from tools.power.sources import CL100K, GENERATED, GPT2, O200K, R50K, ModelSources
from tools.power.store import ResultStore
from tools.power.subject import FaultySubject, Group

CORRECT = {R50K: "tiktoken", O200K: "tiktoken", GPT2: "tokenizers"}

# How many of each group are checked, for each model.
_SAMPLE = {
    R50K: {Group.CATALOGUE: 2, Group.PATTERN: 1},
    CL100K: {Group.CATALOGUE: 7},
    GPT2: {Group.CATALOGUE: 1, Group.DROPPED: 1},
}
# The catalogue fault that a group's members are instances of.
_CAUSES = {Group.DROPPED: "entries-missing"}


class CheckSummary(NamedTuple):
    """The result of one `check`. `causes` has each new finding's cause, or None for one that has no name."""

    model: str
    subject: str
    phase: str
    # None where the catalogue has no name for the fault.
    right_cause: str | None
    causes: list[str | None]
    exit_status: int
    cases: int
    seconds: float


def check_correct(sources: ModelSources, store: ResultStore) -> CheckSummary:
    """Checks the model's real engine in every phase, to show that there is no false alarm."""
    subject = CORRECT[sources.name]

    def run() -> CheckSummary:
        report = check(sources.model, subject)
        causes = [finding.cause for finding in report.findings if not finding.known]
        return CheckSummary(
            sources.name,
            report.subjects[0].identity,
            "all",
            None,
            causes,
            report.exit_status,
            report.cases,
            0,
        )

    return CheckSummary(*store.get((sources.name, subject, *map(sources.digest, PHASES)), run))


def check_faulty(model: Model, subject: FaultySubject, phase: str) -> CheckSummary:
    """Checks a faulty subject in one phase. It is run as a function from text to ids, so it has no features."""
    faulty = Simulation(model, [subject.applied])

    def encode(text: str) -> list[int]:
        ids = ids_or_failure(faulty.answer(Case(text)))
        if isinstance(ids, Failure):
            raise RuntimeError("failed")
        return ids

    began = time.process_time()
    report = check(model, encode, phases=[phase])
    seconds = time.process_time() - began
    right = (
        None if subject.group is Group.INVENTED else _CAUSES.get(subject.group, subject.applied.fault.name)
    )
    causes = [finding.cause for finding in report.findings if not finding.known]
    return CheckSummary(
        subject.model, subject.name, phase, right, causes, report.exit_status, report.cases, seconds
    )


def check_sample(
    sources: ModelSources, store: ResultStore, results: Sequence[Measurement]
) -> list[CheckSummary]:
    """Checks a seeded sample of the caught faults, each in the cheapest generated phase that caught it."""
    checked = []
    for group, count in _SAMPLE.get(sources.name, {}).items():
        caught = [
            r
            for r in results
            if r.subject.group is group and r.caught_by(*GENERATED) and not r.subject.features
        ]
        for result in sorted(caught, key=lambda result: Random(result.subject.name).random())[:count]:
            phase = next(filter(result.caught_by, GENERATED))
            key = (*identity(result.subject), "check", sources.digest(phase))
            checked.append(
                CheckSummary(*store.get(key, partial(check_faulty, sources.model, result.subject, phase)))
            )
    return checked
