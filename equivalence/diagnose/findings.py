"""Writing a cause down as a finding: both outputs, the diff, and the command that replays it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from equivalence.compare.difference import REPLAY, Cause, Difference
from equivalence.core.case import Case, Op, Output
from equivalence.core.stage import Stage
from equivalence.diagnose.diff import explain
from equivalence.diagnose.probe import SubjectProbe
from equivalence.faults.fault import Hook
from equivalence.faults.simulation import Simulation
from equivalence.inputs.phases import CORPUS, PHASES
from equivalence.report.records import Diff, Example, Finding
from equivalence.report.replay import replay_command
from equivalence.run.pair import Pair
from equivalence.shell import command_line
from equivalence.subjects import Failure
from equivalence.unicode.charset import CharSet

_EXAMPLES = 5

_UNEXPLAINED = {
    Stage.SPECIAL: "The subject gives other special or added tokens.",
    Stage.NORMALIZE: "The subject's tokens spell another text.",
    Stage.SPLIT: "The subject cuts the text into other pieces.",
    Stage.MERGE: "The subject turns a piece into other ids.",
    Stage.DECODE: "The subject decodes the right ids to another text.",
    Stage.LOST_TEXT: "Part of the text is missing from the subject's tokens.",
    Stage.STATE: "The subject answers this text otherwise {how} than in a fresh process.",
    Stage.ERROR: "The subject gives an error where ids are expected.",
    Stage.CRASH: "The subject's process dies.",
    Stage.TIMEOUT: "The subject does not answer.",
}


@dataclass(frozen=True)
class Sides:
    """The suspect is the subject, or with `in_oracle` the subject that `--oracle` names."""

    reference: Simulation
    suspect: SubjectProbe
    in_oracle: bool
    oracle_spec: str | None

    def outputs(self, case: Case, suspects: Output | None = None) -> tuple[Output, Output]:
        """The oracle's output and the subject's."""
        suspects = self.suspect.ask([case])[0] if suspects is None else suspects
        others = self.suspect.ask_rival(case)
        others = self.reference.answers([case])[0] if others is None else others
        return (suspects, others) if self.in_oracle else (others, suspects)

    def ids(self, difference: Difference) -> tuple[list[int] | Failure, list[int] | Failure]:
        case = replace(difference.case, op=Op.ENCODE)
        given = difference.actual if case == difference.case or difference.failure else None
        expected, actual = self.outputs(case, given)
        return _as_ids(expected), _as_ids(actual)


def _as_ids(output: Output) -> list[int] | Failure:
    return output if isinstance(output, Failure) else [int(token_id) for token_id in output]


def _or_none(ids: list[int] | Failure) -> list[int] | None:
    return None if isinstance(ids, Failure) else ids


def _as_pieces(output: Output) -> list[str] | None:
    return list(map(str, output)) if isinstance(output, list) else None


def _diff(
    smallest: Difference, pair: Pair, sides: Sides, expected: list[int] | Failure, actual: list[int] | Failure
) -> Diff:
    case = smallest.case
    pieces: Sequence[list[str] | None] = (None, None)
    identities = (pair.identity, pair.oracle_identity or pair.identity)
    shows_pieces = all(identity and "split" in identity.features for identity in identities)
    if shows_pieces and not case.special and not smallest.failure:
        pieces = list(map(_as_pieces, sides.outputs(Case(case.text, op=Op.SPLIT))))
    reference = pair.facts.reference
    decoded: tuple[str | Failure | None, str | Failure | None] = (None, None)
    if case.op is Op.DECODE:
        right, wrong = (
            text if isinstance(text, str | Failure) else None for text in sides.outputs(case, smallest.actual)
        )
        decoded = (right, wrong)
    return explain(
        reference,
        case.text,
        expected,
        actual,
        special=case.special,
        expected_pieces=pieces[0],
        pieces=pieces[1],
        decoded=decoded,
    )


def _example(difference: Difference, sides: Sides) -> Example:
    case, (expected, actual) = difference.case, sides.ids(difference)
    return Example(
        text=case.text,
        special=case.special,
        wrap=case.wrap,
        expected=_or_none(expected),
        actual=_or_none(actual),
    )


def finding_of(cause: Cause, pair: Pair, sides: Sides, model_args: Sequence[str], *, known: bool) -> Finding:
    smallest, applied, spec = cause.smallest, cause.fault, pair.subject.spec
    case = smallest.case
    expected, actual = sides.ids(smallest)
    found = [difference for difference in cause.differences if difference.phase != REPLAY]
    if cause.stage is Stage.STATE:
        # `diff` puts one text to a fresh process, which would show nothing.
        oracle = ["--oracle", sides.oracle_spec] if sides.oracle_spec else []
        phase = ["--phase", smallest.phase] if smallest.phase in (*PHASES, CORPUS) else []
        replay = command_line(["equivalence", "check", *model_args, "--against", spec, *oracle, *phase])
    else:
        replay = replay_command(
            model_args, spec, case.text, oracle=sides.oracle_spec, special=case.special, wrap=case.wrap
        )
    characters = "".join(difference.character for difference in found)
    # A fault of any other kind may touch a few of the sweep's cases by chance.
    of_characters = 3 * len(characters) >= len(found) or (applied and applied.fault.hook is Hook.CLASSES)
    unexplained = _UNEXPLAINED[cause.stage].format(
        how=smallest.how
        or ("in a request of several texts" if smallest.only_in_bulk else "after other texts")
    )
    return Finding(
        model=pair.model_name,
        subject=spec,
        stage=cause.stage,
        cause=applied.fault.name if applied else None,
        parameters=dict(applied.parameters) if applied else {},
        known=known,
        in_oracle=sides.in_oracle,
        reason=cause.known.reason or None if cause.known else None,
        text=case.text,
        special=case.special,
        wrap=case.wrap,
        after=list(cause.after),
        expected=_or_none(expected),
        actual=_or_none(actual),
        count=max(len(found), 1),
        phases=sorted({difference.phase for difference in found}),
        explanation=applied.explanation
        if applied
        else f"{unexplained} No fault in the catalogue reproduces it.",
        fix=applied.fault.fix if applied else None,
        link=applied.fault.link if applied else None,
        code_points=CharSet.of(characters).labels() if of_characters else [],
        examples=[_example(example, sides) for example in cause.examples[:_EXAMPLES]],
        diff=_diff(smallest, pair, sides, expected, actual),
        # A callable has no spelling on a command line.
        replay=replay if pair.subject.concurrent else "",
    )
