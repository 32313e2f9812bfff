"""Judges the findings about a subject whose fault is known, and writes the results up."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cache
from typing import NamedTuple

from equivalence.compare.difference import Difference
from equivalence.core.answer import same
from equivalence.core.case import Case, Encode, PreTokenize
from equivalence.core.stage import FAILURES, Stage
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.effect import Damage, effect_of
from equivalence.diagnose.experiment import Experiment
from equivalence.diagnose.found_trigger import Found, wrong_cuts
from equivalence.faults.fault import Applied
from equivalence.faults.simulation import Simulation
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases import PHASES
from equivalence.inputs.plan import Batch
from equivalence.report.records import Finding
from equivalence.triggers.instances import near_misses
from equivalence.triggers.spelling import from_values

# The diagnosis never sees texts of this seed.
_SEED = 977
_MOST_TEXTS = 1500
# These change several stages at once. A cause that names one of their parts is judged as a cause only.
_OF_SEVERAL_STAGES = ("several-old-rules", "bert-tables-of-unicode-15")
_INSTANCES_WRONG, _NEAR_MISSES_RIGHT = 0.9, 0.8
_TRIGGER_TARGET, _ONE_FINDING_TARGET = 0.95, 0.9


class Explained(NamedTuple):
    """How one fault was explained. Each list has an item for each finding, or for each that is wrong."""

    fault: str
    stages: list[str]
    causes: list[str | None]
    triggers: list[str]
    false_causes: list[str]
    false_stages: list[str]
    # Why a trigger does not separate failing inputs from near misses.
    weak_triggers: list[str]


def judge(fault: Applied, facts: ModelFacts, findings: Mapping[Cause, Finding]) -> Explained:
    """Compares each finding with what the subject's real fault does."""
    truth, every = Simulation(facts.model, [fault], fast=False), list(findings.values())
    alike = _acts_alike(list(findings), truth, facts)
    return Explained(
        fault.fault.name,
        [finding.stage for finding in every],
        [finding.cause for finding in every],
        [finding.trigger for finding in every],
        [
            f"{f.cause} on {text!a}"
            for c, f in findings.items()
            if (text := _mispredicted(c, findings, truth, facts)) is not None
        ],
        [
            finding.stage
            for cause, finding in findings.items()
            if not (alike or _stage_holds(cause, fault, truth))
        ],
        [why for cause, finding in findings.items() if (why := _weakness(cause, finding, every, truth))],
    )


@cache
def _unseen_texts(facts: ModelFacts) -> list[str]:
    unseen = copy(facts)
    unseen.seed = _SEED
    batches = (item for item in PHASES["properties"].plan(unseen).items if isinstance(item, Batch))
    return [text for batch in batches for text in batch.texts if len(text) < 300]


def _mispredicted(
    cause: Cause, findings: Mapping[Cause, Finding], truth: Simulation, facts: ModelFacts
) -> str | None:
    """An input whose answer the named cause changes, and the subject's fault does not change in that way."""
    if not cause.fault:
        return None
    named = [each.fault for each in findings if each.fault]
    everything, others = (
        truth.with_faults(faults) for faults in (named, [f for f in named if f is not cause.fault])
    )
    partial = cause.fault.fault.generic or not all(each.fault for each in findings)
    texts = _unseen_texts(facts)
    cases = [cause.fault.fault.witness.case, truth.faults[0].fault.witness.case]
    cases = [case for case in cases if type(case.op) is type(cause.smallest.case.op)]
    if cause.smallest.case.is_text and cause.stage is not Stage.STATE:
        cases += map(cause.smallest.case.with_text, texts[:: 1 + len(texts) // _MOST_TEXTS])
    for case in cases:
        predicted, without, actual = (side.answer(case) for side in (everything, others, truth))
        # Beside an unexplained finding or an open list of characters, an answer that neither gives proves nothing.
        if not (same(predicted, without) or same(predicted, actual)) and (
            same(actual, without) or not partial
        ):
            return str(case.input)
    return None


def _acts_alike(causes: Sequence[Cause], truth: Simulation, facts: ModelFacts) -> bool:
    """Whether the one cause is a fault that no unseen text tells from the real one, on this model."""
    if len(causes) != 1 or not (fault := causes[0].fault) or fault.stage is truth.faults[0].stage:
        return False
    cases = [
        truth.faults[0].fault.witness.case,
        *map(causes[0].smallest.case.with_text, _unseen_texts(facts)),
    ]
    return not fault.fault.generic and all(
        map(same, truth.with_faults([fault]).answers(cases), truth.answers(cases))
    )


def _stage_holds(cause: Cause, fault: Applied, truth: Simulation) -> bool:
    """Whether the stage is the fault's own, or unknown, or something that is seen and not inferred."""
    smallest = cause.smallest
    if cause.stage in (fault.stage, Stage.UNKNOWN, smallest.failure):
        return True
    if cause.fault and fault.fault.name in _OF_SEVERAL_STAGES:
        return True
    if cause.stage is Stage.LOST_TEXT:
        expected = truth.with_faults(()).answer(smallest.case)
        return effect_of(truth.correct, expected, smallest.actual) is Damage.TEXT_LOST
    of_tokens = isinstance(smallest.case.op, Encode | PreTokenize)
    return (
        not of_tokens
        and cause.stage in (Stage.DECODE, Stage.STREAM, Stage.OFFSETS)
        and fault.stage not in FAILURES
    )


def _weakness(cause: Cause, finding: Finding, findings: Sequence[Finding], truth: Simulation) -> str:
    """Why the finding's first trigger does not separate failing inputs from near misses. Empty if it does."""
    if cause.stage is Stage.STATE:
        case, right = cause.smallest.case, truth.with_faults(()).answer(cause.smallest.case)
        alone, later = (
            truth.with_faults(truth.faults).answers([*map(case.with_text, before), case])[-1]
            for before in ((), cause.after)
        )
        return "" if same(alone, right) and not same(later, right) else "the texts do not show it"
    if finding.trigger_forms:
        instances, misses = _tried_again(cause.smallest.case, finding, findings, truth)
    elif trial := finding.trigger_trial:
        instances, misses = (trial.wrong, trial.instances), (trial.right, trial.near_misses)
    else:
        return "it has none"
    if not instances[1] or instances[0] < _INSTANCES_WRONG * instances[1]:
        return "{} of {} instances are wrong".format(*instances)
    return (
        "{} of {} near misses are right".format(*misses) if misses[0] < _NEAR_MISSES_RIGHT * misses[1] else ""
    )


def _tried_again(
    smallest: Case, finding: Finding, findings: Sequence[Finding], truth: Simulation
) -> tuple[tuple[int, int], tuple[int, int]]:
    """How many fresh instances are wrong and how many near misses are right, each with the number tried."""
    model, first = truth.correct.model, finding.trigger_forms[0]
    trigger, case = from_values(first.trigger).under(model), smallest.with_text(first.text)
    if (parts := next(trigger.matches(case.text), None)) is None:
        return (0, 0), (0, 0)
    experiment = Experiment(Difference(case, truth.answer(case), ""), truth.with_faults(()), truth)
    experiment.outcomes(["".join(parts)])
    instances = Found(trigger, parts, wrong_cuts(experiment, parts)).random_outcomes(experiment, _SEED)
    triggers = [from_values(form.trigger).under(model) for each in findings for form in each.trigger_forms]
    misses = [text for text in near_misses(trigger, parts) if not any(t.is_in(text) for t in triggers)]
    return (sum(instances), len(instances)), (experiment.outcomes(misses).count(False), len(misses))


def _counts(results: Sequence[Explained]) -> dict[str, int]:
    return {
        "false": sum(bool(each.false_causes or each.false_stages) for each in results),
        "trigger": sum(bool(each.stages and not each.weak_triggers) for each in results),
        "one": sum(len(each.stages) == 1 for each in results),
    }


def shortfalls(results: Sequence[Explained]) -> list[str]:
    """A sentence for each target that is missed."""
    counts, total = _counts(results), len(results)
    sentences = {
        f"{counts['false']} faults got a false cause or stage.": counts["false"],
        f"Only {counts['trigger']} of {total} triggers separate.": counts["trigger"]
        < _TRIGGER_TARGET * total,
        f"Only {counts['one']} of {total} faults gave one finding.": counts["one"]
        < _ONE_FINDING_TARGET * total,
    }
    return [sentence for sentence, missed in sentences.items() if missed]


def markdown(results: Sequence[Explained]) -> str:
    """The page reports/explanation.md."""
    counts, total = _counts(results), len(results)
    figures = {
        "A false cause or stage": (counts["false"], "none"),
        "Triggers that separate": (counts["trigger"], f"{_TRIGGER_TARGET:.0%}"),
        "Exactly one finding": (counts["one"], f"{_ONE_FINDING_TARGET:.0%}"),
        "A stage stated for every finding": (
            sum(Stage.UNKNOWN not in r.stages and bool(r.stages) for r in results),
            "",
        ),
        "Explained by other faults of the catalogue": (
            sum(bool(r.causes) and all(r.causes) for r in results),
            "",
        ),
    }
    misses = [(each.fault, "; ".join(_misses(each))) for each in results if _misses(each)]
    lines = [
        _INTRODUCTION.format(verdict=" ".join(shortfalls(results)) or "All are met."),
        f"| Of {total} faults | Faults | Share | Target |\n|---|--:|--:|--:|",
        *(
            f"| {name} | {count} | {count / total:.1%} | {target} |"
            for name, (count, target) in figures.items()
        ),
        "\n## Where it falls short\n\n| Fault | What went wrong |\n|---|---|",
        *(f"| {fault} | {what} |" for fault, what in misses),
    ]
    return "\n".join(lines) + "\n"


def _misses(result: Explained) -> list[str]:
    shown = [cause or f"unnamed ({stage})" for cause, stage in zip(result.causes, result.stages, strict=True)]
    return [
        *(f"false cause `` {cause} ``".replace("|", r"\|") for cause in result.false_causes),
        *(f"false stage {stage}" for stage in result.false_stages),
        *(f"trigger: {why}" for why in result.weak_triggers),
        *([f"{len(shown)} findings: {', '.join(shown)}"] if len(shown) != 1 else []),
    ]


_INTRODUCTION = """\
# Explanation

The diagnosis was improved against these same faults, so expect it to do less well on faults unlike them.

How `equivalence check` explains a fault that its catalogue does not have. Each fault is left out in turn, and runs
as a subject on a small embedded model, in the cheapest phase that catches it. `nox -s power` writes this page, and so
does `python -m tools.power.explanation`. The targets are in the table. {verdict}

- **A cause is false** if it changes the answer to a text of an unseen seed, or to a witness, otherwise than the fault
  does. Another name for the same behaviour is not false. Where a finding is unexplained, or says that its list of
  characters is incomplete, a text on which the subject is wrong in yet another way does not count against it.
- **A stage is false** unless it is the fault's own or `unknown`. What is seen and not inferred also counts as true: a
  failure, a wrong decoding, or `lost-text` where the tokens do lack text. So does the stage of a specific fault that
  no unseen text tells from the real one, and that of a named part of the two faults that change several stages.
- **A trigger separates** if the subject is wrong on 90% of its fresh instances, and right on 80% of its near misses.
  The first trigger of every finding must. An instance does not count if the vocabulary has no token across the
  wrong cut, so that no ids could show it. A trigger may be narrower than the fault. For a fault of state it is one
  row of texts, and for a sequence of ids the diagnosis's own trial is used.
"""
