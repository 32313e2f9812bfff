"""Compares subjects with an oracle on a single text."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from msgspec.structs import replace

from equivalence import subjects
from equivalence.errors import SubjectError
from equivalence.gate.explain import explain
from equivalence.gate.report import Diff
from equivalence.model import Model
from equivalence.reference import Reference
from equivalence.subjects import Failure, Subject, Unsupported

DEFAULT_SUBJECTS = ("tiktoken", "tokenizers")


@dataclass(frozen=True)
class Outcome:
    """`compared` and `differing` hold "ids", "pieces" and "decoded text". `reason` says why nothing was."""

    subject: str
    version: str = ""
    compared: list[str] = field(default_factory=list)
    differing: list[str] = field(default_factory=list)
    diff: Diff | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Comparison:
    text: str
    special: bool
    wrap: bool
    oracle: str
    # The oracle's tokenization, as a diff with itself.
    alone: Diff
    outcomes: list[Outcome]
    # Whether the user chose the subjects, so that each of them must run.
    named: bool

    @property
    def exit_status(self) -> int:
        if any(outcome.differing for outcome in self.outcomes):
            return 1
        unchecked = [outcome.reason is not None for outcome in self.outcomes]
        return 2 if all(unchecked) or (self.named and any(unchecked)) else 0


@dataclass(frozen=True)
class _Answer:
    """None is what the tokenizer cannot show."""

    version: str
    ids: list[int] | Failure | None
    pieces: list[str] | Failure | None
    decoded: str | Failure | None

    @property
    def parts(self) -> dict[str, object]:
        return {"ids": self.ids, "pieces": self.pieces, "decoded text": self.decoded}

    @property
    def tokens(self) -> list[int] | Failure:
        """For a model without ids: none, or the failure of its split."""
        if self.ids is not None:
            return self.ids
        return self.pieces if isinstance(self.pieces, Failure) else []


def compare_text(
    load_model: Callable[[], Model],
    text: str,
    against: Sequence[str] = (),
    *,
    oracle: str = "reference",
    special: bool = False,
    wrap: bool = False,
) -> Comparison:
    """Takes a function for the model so that the subjects can start while it loads."""
    specs = list(dict.fromkeys(against or (spec for spec in DEFAULT_SUBJECTS if spec != oracle)))
    resolved = [subjects.resolve(spec) for spec in specs + [oracle] * (oracle != "reference")]
    with ThreadPoolExecutor(len(resolved) + 1) as pool:
        try:
            model = pool.submit(load_model)
            asked = [pool.submit(_ask, subject, model, text, special, wrap) for subject in resolved]
            reference = Reference(model.result())
            expected = (
                _ask_reference(reference, text, special, wrap)
                if oracle == "reference"
                else asked.pop().result()
            )
            answers = [future.result() for future in asked]
        except BaseException:
            subjects.stop_all()
            raise
    if isinstance(expected, Unsupported):
        raise SubjectError(f"The oracle {oracle} could not run: {expected.reason}")
    if isinstance(expected.tokens, Failure):
        raise SubjectError(f"The oracle {oracle} failed on this text: {expected.tokens.message}")

    def outcome(spec: str, answer: _Answer | Unsupported) -> Outcome:
        if isinstance(answer, Unsupported):
            return Outcome(spec, reason=answer.reason)
        ours, theirs = expected.parts, answer.parts
        if answer.ids != expected.ids:
            theirs["decoded text"] = None
        compared = [what for what in ours if ours[what] is not None and theirs[what] is not None]
        differing = [what for what in compared if ours[what] != theirs[what]]
        diff = _diff(reference, text, special, expected, answer, differing) if differing else None
        return Outcome(spec, answer.version, compared, differing, diff)

    outcomes = [outcome(spec, answer) for spec, answer in zip(specs, answers, strict=True)]
    alone = _diff(reference, text, special, expected, expected, [])
    return Comparison(text, special, wrap, oracle, alone, outcomes, named=bool(against))


def _ask_reference(reference: Reference, text: str, special: bool, wrap: bool) -> _Answer:
    pieces = reference.split(text, special)
    if reference.model.split_only:
        return _Answer("", None, pieces, None)
    ids = reference.encode(text, special, wrap)
    return _Answer("", ids, pieces, reference.decode(ids))


def _ask(
    subject: Subject, loading: Future[Model], text: str, special: bool, wrap: bool
) -> _Answer | Unsupported:
    surrogates = any("\ud800" <= character <= "\udfff" for character in set(text))
    needs = {"special": special, "wrap": wrap, "surrogates": surrogates}
    try:
        with subject.open() as session:
            model = loading.result()
            identity = session.load(model)
            if isinstance(identity, Unsupported):
                return identity
            if lacking := [
                name for name, needed in needs.items() if needed and name not in identity.features
            ]:
                return Unsupported(f"It lacks the feature {lacking[0]!r}, which this text needs.")
            if model.split_only:
                split = session.split([text])
                return (
                    split
                    if isinstance(split, Unsupported)
                    else _Answer(identity.version, None, split[0], None)
                )
            [ids] = session.encode([text], special=special, wrap=wrap)
            if isinstance(ids, Failure):
                return _Answer(identity.version, ids, None, None)
            decoded = session.decode([ids])[0] if "decode" in identity.features else None
            # The protocol shows the pieces of ordinary text only.
            observed = None if special else session.split([text])
            pieces = observed[0] if isinstance(observed, list) and isinstance(observed[0], list) else None
            return _Answer(identity.version, ids, pieces, decoded)
    except SubjectError as error:
        return Unsupported(str(error))


def _diff(
    reference: Reference, text: str, special: bool, expected: _Answer, actual: _Answer, differing: list[str]
) -> Diff:
    ours, theirs = (side.pieces if isinstance(side.pieces, list) else None for side in (expected, actual))
    diff = explain(
        reference, text, expected.tokens, actual.tokens, special=special, pieces=theirs, expected_pieces=ours
    )
    if "decoded text" not in differing:
        return diff
    left, right = (
        replace(side, failure=f"decoding: {decoded.message}")
        if isinstance(decoded, Failure)
        else replace(side, decoded=decoded)
        for side, decoded in ((diff.expected, expected.decoded), (diff.actual, actual.decoded))
    )
    return replace(diff, expected=left, actual=right)
