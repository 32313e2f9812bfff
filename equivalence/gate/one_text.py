"""Compares subjects with an oracle on a single text."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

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
    ids: list[int] | Failure
    pieces: list[str] | None = None
    decoded: str | Failure | None = None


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
            loading = pool.submit(load_model)
            model = pool.submit(lambda: _runnable(loading.result()))
            asked = [pool.submit(_ask, subject, model, text, special, wrap) for subject in resolved]
            reference = Reference(model.result())
            ids = reference.encode(text, special, wrap)
            own = _Answer("", ids, reference.split(text, special), reference.decode(ids))
            answers = [future.result() for future in asked]
        except BaseException:
            subjects.stop_all()
            raise
    expected = own if oracle == "reference" else answers.pop()
    if isinstance(expected, Unsupported):
        raise SubjectError(f"The oracle {oracle} could not run: {expected.reason}")
    if isinstance(expected.ids, Failure):
        raise SubjectError(f"The oracle {oracle} failed on this text: {expected.ids.message}")

    def diff(actual: _Answer, differing: list[str]) -> Diff:
        # The vocabulary of a `regex:` model is only a means to see its cuts.
        cuts_suffice = loading.result().split_only and ("pieces" in differing or not differing)
        return explain(
            reference,
            text,
            [] if cuts_suffice else expected.ids,
            [] if cuts_suffice else actual.ids,
            special=special,
            pieces=actual.pieces,
            expected_pieces=expected.pieces,
            decoded=(expected.decoded, actual.decoded) if "decoded text" in differing else None,
        )

    def outcome(spec: str, actual: _Answer | Unsupported) -> Outcome:
        if isinstance(actual, Unsupported):
            return Outcome(spec, reason=actual.reason)
        pairs: dict[str, tuple[object, object]] = {
            "ids": (expected.ids, actual.ids),
            "pieces": (expected.pieces, actual.pieces),
        }
        if expected.ids == actual.ids and not loading.result().split_only:
            pairs["decoded text"] = (expected.decoded, actual.decoded)
        compared = [what for what, pair in pairs.items() if None not in pair]
        differing = [what for what in compared if pairs[what][0] != pairs[what][1]]
        return Outcome(
            spec, actual.version, compared, differing, diff(actual, differing) if differing else None
        )

    outcomes = [outcome(spec, answer) for spec, answer in zip(specs, answers, strict=True)]
    return Comparison(text, special, wrap, oracle, diff(expected, []), outcomes, named=bool(against))


def _runnable(model: Model) -> Model:
    if not model.split_only:
        return model
    from equivalence.gate.matrix import with_vocabulary

    return with_vocabulary(model)


def _ask(
    subject: Subject, model: Future[Model], text: str, special: bool, wrap: bool
) -> _Answer | Unsupported:
    surrogates = any("\ud800" <= character <= "\udfff" for character in set(text))
    needs = {"special": special, "wrap": wrap, "surrogates": surrogates}
    try:
        with subject.open() as session:
            identity = session.load(model.result())
            if isinstance(identity, Unsupported):
                return identity
            if lacking := [
                name for name, needed in needs.items() if needed and name not in identity.features
            ]:
                return Unsupported(f"It lacks the feature {lacking[0]!r}, which this text needs.")
            [ids] = session.encode([text], special=special, wrap=wrap)
            if isinstance(ids, Failure):
                return _Answer(identity.version, ids)
            decoded = session.decode([ids])[0] if "decode" in identity.features else None
            # The protocol shows the pieces of ordinary text only.
            observed = None if special else session.split([text])
            pieces = observed[0] if isinstance(observed, list) and isinstance(observed[0], list) else None
            return _Answer(identity.version, ids, pieces, decoded)
    except SubjectError as error:
        return Unsupported(str(error))
