"""Writes a cause down as a finding: both outputs, the diff, and the command that replays it."""

from collections.abc import Sequence
from dataclasses import dataclass

from equivalence.compare.difference import KNOWN, Difference
from equivalence.core.answer import Answer, Failure, ids_or_failure
from equivalence.core.case import Case, Encode, Offsets, PreTokenize, RoundTrip, Stream
from equivalence.core.stage import Stage
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.description import Description
from equivalence.diagnose.diff import build_diff, with_own_tokens
from equivalence.diagnose.effect import Damage
from equivalence.diagnose.output_diff import sequence_diff, with_offsets
from equivalence.diagnose.probe import SubjectProbe
from equivalence.faults.simulation import Simulation
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases import CORPUS, PHASES
from equivalence.report.records import Diff, Example, Finding, Side
from equivalence.report.replay import replay_command, sequence_replay_command
from equivalence.shell import command_line
from equivalence.subjects import Subject
from equivalence.triggers.wording import either

_EXAMPLES = 5
_SHORT = 32

_UNEXPLAINED = {
    Stage.SPECIAL: "The subject gives other special or added tokens.",
    Stage.NORMALIZE: "The subject's tokens spell another text.",
    Stage.SPLIT: "The subject cuts the text into other pieces.",
    Stage.MERGE: "The subject turns a piece into other ids.",
    Stage.DECODE: "The subject decodes the right ids to another text.",
    Stage.STREAM: "The subject's stream sends another text than the decoding of its ids, or sends it late.",
    Stage.OFFSETS: "The subject gives the right ids, and other offsets for them.",
    Stage.LOST_TEXT: "Part of the text is missing from the subject's tokens.",
    Stage.STATE: "The subject answers this text otherwise {how} than in a fresh process.",
    Stage.ERROR: "The subject gives an error where ids are expected.",
    Stage.CRASH: "The subject's process dies.",
    Stage.TIMEOUT: "The subject does not answer.",
    Stage.UNKNOWN: "The subject gives other tokens. The stage is unknown.",
}


@dataclass(frozen=True, kw_only=True)
class Target:
    """What is being diagnosed: one pair's subject or, with `in_oracle`, the subject that `--oracle` names."""

    facts: ModelFacts
    # The words that name the model on a command line.
    model_args: Sequence[str]
    # The pair's subject, and the name that it gave itself.
    subject: Subject
    subject_name: str
    oracle_spec: str | None
    reference: Simulation
    # Asks whichever of the two is being diagnosed.
    probe: SubjectProbe
    in_oracle: bool = False

    @property
    def model_name(self) -> str:
        return self.facts.model.name

    def answers(self, case: Case, own: Answer | None = None) -> tuple[Answer, Answer]:
        """The oracle's answer and the subject's. `own` is the diagnosed side's, if that is known already."""
        own = self.probe.ask([case])[0] if own is None else own
        other = self.probe.ask_other(case)
        other = self.reference.answers([case])[0] if other is None else other
        return (own, other) if self.in_oracle else (other, own)

    def text(self, case: Case) -> str:
        """The text of a case. That of a sequence of ids is its decoding."""
        return case.text if case.is_text else self.facts.reference.decode(case.ids, case.skip_special)

    def ids(self, difference: Difference) -> tuple[list[int] | Failure, list[int] | Failure]:
        """The oracle's ids and the subject's for a difference's text, whatever its operation was."""
        if not difference.case.is_text:
            return list(difference.case.ids), list(difference.case.ids)
        case = Case(difference.case.text, Encode(difference.case.special, difference.case.wrap))
        given = difference.actual if case == difference.case or difference.failure else None
        expected, actual = self.answers(case, given)
        return ids_or_failure(expected), ids_or_failure(actual)


def _or_none(ids: list[int] | Failure) -> list[int] | None:
    return None if isinstance(ids, Failure) else ids


def _diff(
    smallest: Difference, target: Target, expected: list[int] | Failure, actual: list[int] | Failure
) -> Diff:
    case, reference = smallest.case, target.facts.reference
    if not case.is_text:
        return sequence_diff(reference, case, *target.answers(case, smallest.actual))
    if isinstance(case.op, Offsets):
        return with_offsets(
            Diff(expected=Side(), actual=Side()), reference, case, *target.answers(case, smallest.actual)
        )
    shows_pieces = "split" in target.probe.features and not case.special and not smallest.failure
    return build_diff(
        target.facts.reference,
        case.text,
        expected,
        actual,
        special=case.special,
        pieces=target.answers(Case(case.text, PreTokenize())) if shows_pieces else (None, None),
        decoded=target.answers(case, smallest.actual) if isinstance(case.op, RoundTrip) else (None, None),
    )


def _example(difference: Difference, target: Target) -> Example:
    case, (expected, actual) = difference.case, target.ids(difference)
    return Example(
        text=target.text(case),
        special=case.special,
        wrap=case.wrap,
        expected=_or_none(expected),
        actual=_or_none(actual),
    )


def _unexplained(cause: Cause, target: Target) -> str:
    """What is known about a cause that has no fault."""
    smallest = cause.smallest
    how = smallest.how or ("in a request of several texts" if smallest.only_in_bulk else "after other texts")
    sentence = _UNEXPLAINED[cause.stage].format(how=how)
    # Wrong cuts that need a long text come from chunks, and say nothing about the pattern.
    ways = sum(len(form.smallest.case.text) <= _SHORT for form in cause.forms)
    if cause.stage is Stage.SPLIT and ways > 2:
        sentence = f"The subject uses another split: it cuts the text otherwise in at least {ways} ways."
    if cause.stage is Stage.UNKNOWN and cause.forms and cause.forms[0].effect is Damage.SAME_TEXT:
        sentence = "The subject's tokens spell the right text, and are other tokens. The stage is unknown."
    if cause.look_alikes:
        names = either([f"`{name}`" for name in cause.look_alikes])
        return f"{sentence} The cause may be {names}: on this model, no experiment tells them apart."
    if target.probe.ran_out_of_time:
        return f"{sentence} The diagnosis ran out of time."
    return f"{sentence} No fault in the catalogue predicts its answers, so the cause is unknown."


def finding_of(cause: Cause, target: Target, faults: Simulation, *, known: bool) -> Finding:
    """The finding for a cause. `faults` has all the subject's faults. `known` says that an entry accepts this one."""
    smallest, spec, model_args = cause.smallest, target.subject.spec, target.model_args
    applied = None if cause.look_alikes else cause.fault
    case = smallest.case
    expected, actual = target.ids(smallest)
    found = [difference for difference in cause.differences if difference.phase != KNOWN]
    if cause.stage is Stage.STATE:
        # `diff` puts one text to a fresh process, which would show nothing.
        oracle = ["--oracle", target.oracle_spec] if target.oracle_spec else []
        phase = ["--phase", smallest.phase] if smallest.phase in (*PHASES, CORPUS) else []
        phase += ["--seed", str(target.facts.seed)] * bool(target.facts.seed)
        replay = command_line(["equivalence", "check", *model_args, "--against", spec, *oracle, *phase])
    elif not case.is_text:
        replay = sequence_replay_command(model_args, spec, case, oracle=target.oracle_spec)
    else:
        replay = replay_command(
            model_args, spec, case.text, oracle=target.oracle_spec, special=case.special, wrap=case.wrap
        )
    description, model = Description(cause, faults, target.probe), target.facts.model
    characters, complete = description.characters()
    return Finding(
        model=target.model_name,
        subject=spec,
        stage=cause.stage,
        cause=applied.fault.name if applied else None,
        parameters=dict(applied.parameters) if applied else {},
        known=known,
        in_oracle=target.in_oracle,
        reason=cause.known.reason or None if cause.known else None,
        text=target.text(case),
        special=case.special,
        wrap=case.wrap,
        ids=None if case.is_text or isinstance(case.op, Stream) else list(case.ids),
        steps=list(map(list, case.steps)) if isinstance(case.op, Stream) else None,
        skip_special=case.skip_special,
        after=list(cause.after),
        expected=_or_none(expected),
        actual=_or_none(actual),
        count=max(len(found), 1),
        phases=sorted({difference.phase for difference in found}),
        explanation=applied.explained(model) if applied else _unexplained(cause, target),
        trigger=description.sentence(),
        trigger_forms=description.forms(),
        trigger_trial=description.trial(),
        ordinary_text=description.ordinary_text(),
        fix=applied.fix(model) if applied else None,
        link=applied.fault.link if applied else None,
        code_points=characters.labels(),
        code_points_complete=complete,
        examples=[_example(example, target) for example in cause.examples[:_EXAMPLES]],
        diff=with_own_tokens(_diff(smallest, target, expected, actual), target.subject),
        # A callable has no spelling on a command line.
        replay=replay if target.subject.concurrent else "",
    )
