"""`equivalence diff`: compares subjects with an oracle on a single text, or a single sequence of ids."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from msgspec.structs import replace

from equivalence.compare.comparison import compare
from equivalence.compare.features import missing_features, unknown_features
from equivalence.compare.oracle import Oracle
from equivalence.compare.tokenizer import StoredAnswers, SubjectTokenizer, Tokenizer
from equivalence.core.answer import Answer, Failure, ids_or_failure, not_probed
from equivalence.core.case import (
    Case,
    Decode,
    Offsets,
    PreTokenize,
    Stream,
    has_surrogates,
    with_special,
)
from equivalence.core.verdict import Gap, GapKind, Topic, problem, verdict
from equivalence.diagnose.diff import build_diff, with_own_tokens
from equivalence.diagnose.output_diff import sequence_diff, with_offsets
from equivalence.errors import EquivalenceError, SubjectError
from equivalence.model import Model
from equivalence.reference import Reference
from equivalence.report.records import Diff
from equivalence.subjects import Subject, Unsupported, default_subjects, process_group, resolve

IDS, PIECES, DECODED, OFFSETS, STREAM = "ids", "pieces", "decoded text", "offsets", "stream"


@dataclass(frozen=True)
class SubjectDiff:
    """How one subject compares. `compared` and `differing` name what was asked for, such as "ids" or "pieces"."""

    subject: str
    version: str = ""
    compared: list[str] = field(default_factory=list)
    differing: list[str] = field(default_factory=list)
    diff: Diff | None = None
    # Why nothing was compared.
    gap: Gap | None = None
    # How the subject failed, if the diff does not show it.
    failure: str | None = None


@dataclass(frozen=True)
class TextDiff:
    """What `diff` found."""

    # The text with how it was encoded, or the ids.
    case: Case
    oracle: str
    # The oracle's tokenization, as a diff with itself.
    alone: Diff
    outcomes: list[SubjectDiff]

    @property
    def exit_status(self) -> int:
        gaps = [outcome.gap for outcome in self.outcomes if outcome.gap]
        differs = any(outcome.differing for outcome in self.outcomes)
        return int(verdict(differs=differs, cases=len(self.outcomes) - len(gaps), gaps=gaps))


@dataclass(frozen=True)
class _Setting:
    """The model, and the cases to ask by the names of their answers."""

    reference: Reference
    # Whether the user gave only a split pattern. Its vocabulary is then made up, so that cuts show in the ids.
    split_only: bool
    # The first is the one that the user gave.
    cases: Mapping[str, Case]

    @property
    def first(self) -> tuple[str, Case]:
        return next(iter(self.cases.items()))


class _NeedsSpecial(Exception):
    """The text holds a special token, and one side always recognises those."""


@dataclass(frozen=True)
class _Answers:
    """One tokenizer's answers, by name. What it cannot show is missing."""

    version: str
    given: Mapping[str, Answer]
    differing: Sequence[str] = ()
    # What went wrong when the ids were asked for in another way, by the name of that way.
    other_ways: Mapping[str, str] = field(default_factory=dict)


def compare_case(
    load_model: Callable[[], Model],
    case: Case,
    against: Sequence[str] = (),
    *,
    oracle: str = "reference",
    timeout: float | None = None,
    load_options: Mapping[str, Any] | None = None,
) -> TextDiff:
    """Compares each subject with the oracle. The model is given as a function so that subjects start while it loads."""
    load_model = cache(load_model)
    specs = list(
        dict.fromkeys(against or (spec for spec in default_subjects([load_model()]) if spec != oracle))
    )
    subjects = [resolve(spec, timeout=timeout, load_options=load_options) for spec in specs]
    second = None if oracle == "reference" else resolve(oracle, timeout=timeout, load_options=load_options)
    try:
        return _compare_all(load_model, case, subjects, second, named=bool(against))
    except _NeedsSpecial:
        case = Case(case.input, with_special(case.op))
        return _compare_all(load_model, case, subjects, second, named=bool(against))


def _compare_all(
    load_model: Callable[[], Model],
    case: Case,
    subjects: Sequence[Subject],
    second: Subject | None,
    *,
    named: bool,
) -> TextDiff:
    oracle = second.spec if second else "reference"
    with (
        process_group() as processes,
        ThreadPoolExecutor(len(subjects) + 3, "", processes.adopt_thread) as pool,
    ):
        try:
            setting = pool.submit(lambda: _setting(load_model(), case))
            truth = pool.submit(lambda: _ask_reference(setting.result()))
            expected = pool.submit(_ask_oracle, second, setting, truth) if second else truth
            asked = [pool.submit(_ask_subject, subject, setting, expected) for subject in subjects]
            right, answers = expected.result(), [future.result() for future in asked]
        except BaseException:
            processes.stop()
            raise
    outcomes = []
    for subject, actual in zip(subjects, answers, strict=True):
        if isinstance(actual, Gap):
            outcomes.append(
                SubjectDiff(subject.spec, gap=replace(actual, kind=GapKind.PROBLEM) if named else actual)
            )
        else:
            outcomes.append(_outcome(subject, setting.result(), right, actual))
    return TextDiff(case, oracle, _diff(setting.result(), right, right, ()), outcomes)


def _setting(model: Model, case: Case) -> _Setting:
    if not case.is_text:
        return _sequence_setting(Reference(model), case)
    split_only, text, op = model.split_only, case.text, case.op
    if split_only:
        from equivalence.run.pattern_vocabulary import with_vocabulary

        model = with_vocabulary(model)
    reference = Reference(model)
    cases = {IDS: Case(text, op)} | ({} if op.special else {PIECES: Case(text, PreTokenize())})
    cases[DECODED] = Case(tuple(reference.encode(text, op.special, op.wrap)), Decode())
    if not (split_only or has_surrogates(text)):
        cases[OFFSETS] = Case(text, Offsets(op.special))
    return _Setting(reference, split_only, cases)


def _sequence_setting(reference: Reference, case: Case) -> _Setting:
    for token_id in case.ids:
        if reference.token_bytes(token_id) is None:
            raise EquivalenceError(f"{reference.model.name} has no id {token_id}. Give ids of this model.")
    return _Setting(reference, False, {STREAM if isinstance(case.op, Stream) else DECODED: case})


def _ask_reference(setting: _Setting) -> _Answers:
    oracle = Oracle(setting.reference.model, fast=False)
    answers = {name: oracle.ask(case.op, [case.input])[0] for name, case in setting.cases.items()}
    return _Answers("", {name: answer for name, answer in answers.items() if not not_probed(answer)})


def _ask_oracle(subject: Subject, setting: Future[_Setting], truth: Future[_Answers]) -> _Answers:
    """The answers of the subject that `--oracle` names. Any failure of it is an error."""
    answers = _ask_subject(subject, setting, truth)
    if isinstance(answers, Gap):
        raise SubjectError(f"The oracle {subject.spec} could not run: {answers.detail}")
    failures = [answer.message for answer in answers.given.values() if isinstance(answer, Failure)]
    if failures := [*failures, *answers.other_ways.values()]:
        raise SubjectError(f"The oracle {subject.spec} failed on this text: {failures[0]}")
    return answers


def _ask_subject(subject: Subject, loading: Future[_Setting], expected: Future[_Answers]) -> _Answers | Gap:
    try:
        with subject.open() as session:
            setting = loading.result()
            identity = session.load(setting.reference.model)
            if isinstance(identity, Unsupported):
                return Gap(GapKind.INEXPRESSIBLE, Topic.MODEL, identity.reason)
            for gap in unknown_features(subject.spec, identity):
                if gap.kind is GapKind.PROBLEM:
                    return gap
            tokenizer, (_, case) = SubjectTokenizer(session, setting.reference), setting.first
            pieces = setting.reference.pieces
            if "always_special" in identity.features and pieces(case.text, case.special) != pieces(
                case.text, True
            ):
                raise _NeedsSpecial
            return _compare_cases(tokenizer, identity.version, setting, expected.result())
    except SubjectError as error:
        return problem(str(error))


def _stored(answers: Mapping[Case, Answer]) -> StoredAnswers:
    """An oracle with these answers. It gives them with special tokens recognised too, for an `always_special` subject.

    That is right because such a subject is asked without `special` only about a text that holds no special token.
    """
    return StoredAnswers(
        {
            op: {case.input: answer}
            for case, answer in answers.items()
            for op in (case.op, with_special(case.op))
        }
    )


def _compare_cases(
    subject: SubjectTokenizer, version: str, setting: _Setting, expected: _Answers
) -> _Answers | Gap:
    cases, (first_name, first) = setting.cases, setting.first
    oracle = _stored({cases[name]: answer for name, answer in expected.given.items()})
    needs = [*first.op.features, *["surrogates"] * has_surrogates(first.text)]
    for gap in missing_features(needs, oracle, subject):
        what = "this text needs" if first.is_text else "these ids need"
        return replace(gap, detail=f"It lacks the feature {gap.name!r}, which {what}.")
    given, differing = dict[str, Answer](), list[str]()
    for name, case in cases.items():
        if isinstance(given.get(IDS), Failure):
            return _Answers(version, given, differing)
        if name in expected.given:
            comparison = compare(oracle, subject, case.op, [case.input])
            if comparison.compared:
                given[name] = (
                    comparison.mismatches[0].actual if comparison.mismatches else expected.given[name]
                )
                differing += [name] * len(comparison.mismatches)
        elif set(case.op.features) <= subject.features:
            # The oracle cannot show this, but a failure of the subject still counts.
            (answer,) = subject.ask(case.op, [case.input])
            if isinstance(answer, Failure) and not not_probed(answer):
                given[name] = answer
                differing.append(name)
    other_ways = _other_ways(_stored({first: given[IDS]}), subject, first) if first_name == IDS else {}
    for failed, failure in subject.take_failures():
        if all(failed.input != case.input for case in cases.values()):
            return problem(f"It failed on the ordinary text that times it: {failure.message}")
    return _Answers(version, given, differing, other_ways)


def _other_ways(first: Tokenizer, subject: SubjectTokenizer, case: Case) -> dict[str, str]:
    """Asks for the ids again in each other way that `check` does. Returns what went wrong, by the way's name."""
    ways = {"ids in a request of two texts": compare(first, subject, case.op, [case.input] * 2)}
    if "batch" in subject.features:
        ways["ids in a batch call"] = compare(first, subject, case.op, [case.input] * 2, threads=2)
    if "digest" in subject.features:
        ways["digest"] = compare(first, subject, case.op, [case.input], digests_first=True)
    return {
        way: f"Asked for the {way} ({actual.kind}): {actual.message}"
        if isinstance(actual, Failure)
        else f"Asked for the {way}, it gave {str(actual)[:200]}."
        for way, comparison in ways.items()
        for _, _, actual in comparison.mismatches
    }


def _outcome(subject: Subject, setting: _Setting, expected: _Answers, actual: _Answers) -> SubjectDiff:
    failures = list(actual.other_ways.values())
    if isinstance(pieces := actual.given.get(PIECES), Failure):
        failures.insert(0, f"Asked for pieces ({pieces.kind}): {pieces.message}")
    return SubjectDiff(
        subject.spec,
        actual.version,
        [*actual.given, *actual.other_ways],
        [*actual.differing, *actual.other_ways],
        with_own_tokens(_diff(setting, expected, actual, actual.differing), subject)
        if actual.differing
        else None,
        failure=failures[0] if failures else None,
    )


def _diff(setting: _Setting, expected: _Answers, actual: _Answers, differing: Sequence[str]) -> Diff:
    name, case = setting.first
    if not case.is_text:
        return sequence_diff(setting.reference, case, expected.given[name], actual.given[name])
    diff = _text_diff(setting, expected, actual, differing)
    if OFFSETS not in differing:
        return diff
    spans = expected.given.get(OFFSETS, []), actual.given[OFFSETS]
    return with_offsets(diff, setting.reference, setting.cases[OFFSETS], *spans)


def _text_diff(setting: _Setting, expected: _Answers, actual: _Answers, differing: Sequence[str]) -> Diff:
    cuts_suffice = setting.split_only and (PIECES in differing or not differing)
    right, wrong = ([] if cuts_suffice else ids_or_failure(side.given[IDS]) for side in (expected, actual))
    return build_diff(
        setting.reference,
        setting.cases[IDS].text,
        right,
        wrong,
        special=setting.cases[IDS].special,
        pieces=(expected.given.get(PIECES), actual.given.get(PIECES)),
        decoded=(expected.given.get(DECODED), actual.given[DECODED])
        if DECODED in differing
        else (None, None),
    )
