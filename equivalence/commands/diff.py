"""Compares subjects with an oracle on a single text."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from msgspec.structs import replace as replace_struct

from equivalence import subjects
from equivalence.compare.features import unknown_features
from equivalence.compare.tokenizer import unobserved
from equivalence.core.verdict import Gap, GapKind, Topic, problem, verdict
from equivalence.diagnose.diff import explain
from equivalence.errors import SubjectError
from equivalence.model import Model
from equivalence.reference import Reference
from equivalence.report.records import Diff
from equivalence.subjects import Failure, Session, Subject, Unsupported, digest

DEFAULT_SUBJECTS = ("tiktoken", "tokenizers")


@dataclass(frozen=True)
class Outcome:
    """`compared` and `differing` hold "ids", "pieces" and "decoded text". `gap` says why nothing was."""

    subject: str
    version: str = ""
    compared: list[str] = field(default_factory=list)
    differing: list[str] = field(default_factory=list)
    diff: Diff | None = None
    gap: Gap | None = None
    # How it failed, if that is not in the diff.
    failure: str | None = None


@dataclass(frozen=True)
class Comparison:
    text: str
    special: bool
    wrap: bool
    oracle: str
    # The oracle's tokenization, as a diff with itself.
    alone: Diff
    outcomes: list[Outcome]

    @property
    def exit_status(self) -> int:
        outcomes = self.outcomes
        gaps = [outcome.gap for outcome in outcomes if outcome.gap]
        return int(
            verdict(differs=any(o.differing for o in outcomes), cases=len(outcomes) - len(gaps), gaps=gaps)
        )


@dataclass(frozen=True)
class _Answer:
    """None is what the tokenizer cannot show."""

    version: str
    ids: list[int] | Failure
    pieces: list[str] | Failure | None = None
    decoded: str | Failure | None = None
    # What went wrong when the ids were asked for in another way, by the name of that way.
    other_ways: dict[str, str] = field(default_factory=dict)


def compare_text(
    load_model: Callable[[], Model],
    text: str,
    against: Sequence[str] = (),
    *,
    oracle: str = "reference",
    special: bool = False,
    wrap: bool = False,
    timeout: float | None = None,
) -> Comparison:
    """Takes a function for the model so that the subjects can start while it loads."""
    specs = list(dict.fromkeys(against or (spec for spec in DEFAULT_SUBJECTS if spec != oracle)))
    resolved = [
        subjects.resolve(spec, timeout=timeout) for spec in specs + [oracle] * (oracle != "reference")
    ]
    with (
        subjects.process_group() as processes,
        ThreadPoolExecutor(len(resolved) + 1, initializer=processes.adopt_thread) as pool,
    ):
        try:
            loading = pool.submit(load_model)
            model = pool.submit(lambda: _runnable(loading.result()))
            asked = [pool.submit(_ask, subject, model, text, special, wrap) for subject in resolved]
            reference = Reference(model.result())
            ids = reference.encode(text, special, wrap)
            own = _Answer("", ids, reference.split(text, special), reference.decode(ids))
            answers = [future.result() for future in asked]
        except BaseException:
            processes.stop()
            raise
    expected = own if oracle == "reference" else answers.pop()
    if isinstance(expected, Gap):
        raise SubjectError(f"The oracle {oracle} could not run: {expected.detail}")
    failures = [
        out.message for out in (expected.ids, expected.pieces, expected.decoded) if isinstance(out, Failure)
    ]
    if failures := [*failures, *expected.other_ways.values()]:
        raise SubjectError(f"The oracle {oracle} failed on this text: {failures[0]}")

    def diff(actual: _Answer, differing: list[str]) -> Diff:
        # The vocabulary of a `regex:` model is only a means to see its cuts.
        cuts_suffice = loading.result().split_only and ("pieces" in differing or not differing)
        return explain(
            reference,
            text,
            [] if cuts_suffice else expected.ids,
            [] if cuts_suffice else actual.ids,
            special=special,
            pieces=actual.pieces if isinstance(actual.pieces, list) else None,
            expected_pieces=expected.pieces if isinstance(expected.pieces, list) else None,
            decoded=(expected.decoded, actual.decoded) if "decoded text" in differing else None,
        )

    def outcome(spec: str, actual: _Answer | Gap) -> Outcome:
        if isinstance(actual, Gap):
            return Outcome(spec, gap=replace_struct(actual, kind=GapKind.PROBLEM) if against else actual)
        pairs: dict[str, tuple[object, object]] = {
            "ids": (expected.ids, actual.ids),
            "pieces": (expected.pieces, actual.pieces),
            "decoded text": (expected.decoded, actual.decoded),
        }
        compared = [what for what, pair in pairs.items() if None not in pair or isinstance(pair[1], Failure)]
        differing = [what for what in compared if pairs[what][0] != pairs[what][1]]
        failures = list(actual.other_ways.values())
        if isinstance(actual.pieces, Failure):
            failures.insert(0, f"Asked for pieces ({actual.pieces.kind}): {actual.pieces.message}")
        return Outcome(
            spec,
            actual.version,
            [*compared, *actual.other_ways],
            [*differing, *actual.other_ways],
            diff(actual, differing) if differing else None,
            failure=failures[0] if failures else None,
        )

    outcomes = [outcome(spec, answer) for spec, answer in zip(specs, answers, strict=True)]
    return Comparison(text, special, wrap, oracle, diff(expected, []), outcomes)


def _runnable(model: Model) -> Model:
    if not model.split_only:
        return model
    from equivalence.run.matrix import with_vocabulary

    return with_vocabulary(model)


def _ask(subject: Subject, model: Future[Model], text: str, special: bool, wrap: bool) -> _Answer | Gap:
    surrogates = any("\ud800" <= character <= "\udfff" for character in set(text))
    needs = {"special": special, "wrap": wrap, "surrogates": surrogates}
    try:
        with subject.open() as session:
            identity = session.load(model.result())
            if isinstance(identity, Unsupported):
                return Gap(GapKind.INEXPRESSIBLE, Topic.MODEL, identity.reason)
            for gap in unknown_features(subject.spec, identity):
                if gap.kind is GapKind.PROBLEM:
                    return gap
            if lacking := [
                name for name, needed in needs.items() if needed and name not in identity.features
            ]:
                detail = f"It lacks the feature {lacking[0]!r}, which this text needs."
                return Gap(GapKind.CHOSEN, Topic.FEATURE, detail, lacking[0])
            [ids] = session.encode([text], special=special, wrap=wrap)
            if isinstance(ids, Failure):
                return _Answer(identity.version, ids)
            decoded = None
            if "decode" in identity.features:
                decoded = session.decode([Reference(model.result()).encode(text, special, wrap)])[0]
            # The protocol shows the pieces of ordinary text only.
            observed = None if special else session.split([text])
            pieces = observed[0] if isinstance(observed, list) and not unobserved(observed[0]) else None
            other_ways = _other_ways(session, text, ids, special, wrap)
            for failed in session.take_failures():
                if failed.input != text and isinstance(failed.input, str):
                    return problem(f"It failed on the ordinary text that times it: {failed.failure.message}")
            return _Answer(identity.version, ids, pieces, decoded, other_ways)
    except SubjectError as error:
        return problem(str(error))


def _other_ways(session: Session, text: str, ids: list[int], special: bool, wrap: bool) -> dict[str, str]:
    """Asks for the ids again in each other way that `check` does. Returns what went wrong, by the way's name."""
    ways: dict[str, tuple[object, Sequence[object]]] = {
        "ids in a request of two texts": (ids, session.encode([text] * 2, special=special, wrap=wrap))
    }
    if "batch" in session.features:
        ways["ids in a batch call"] = (ids, session.encode([text] * 2, special=special, wrap=wrap, threads=2))
    if "digest" in session.features and not wrap:
        ways["digest"] = (digest(ids), session.digests([text], special=special))
    return {
        way: f"Asked for the {way} ({answer.kind}): {answer.message}"
        if isinstance(answer, Failure)
        else f"Asked for the {way}, it gave {str(answer)[:200]}."
        for way, (expected, answers) in ways.items()
        for answer in answers
        if answer != expected
    }
