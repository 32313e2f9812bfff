"""The interface that both sides of a comparison have, and its two simplest implementations."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, cast

from equivalence.core.answer import Answer, Failure, FailureKind, Pieces, Spans, Text
from equivalence.core.case import (
    Case,
    Decode,
    Encode,
    Ids,
    Input,
    Offsets,
    Operation,
    PreTokenize,
    RoundTrip,
    Steps,
    Stream,
    text_operation,
)
from equivalence.core.units import in_code_points
from equivalence.faults.simulation import Simulation, streamed
from equivalence.reference import Reference
from equivalence.subjects import FEATURES, Session, Unsupported, digest

# What the reference can do. It can switch special tokens off.
ALL_FEATURES = frozenset(FEATURES) - {"always_special", "costly_texts"}

_OTHER_IDS = Failure(FailureKind.NOT_PROBED, "the text's ids are not the reference's.")
_HOLDS_SPECIAL = Failure(
    FailureKind.NOT_PROBED, "the text holds a special token, which is always recognised."
)


class Tokenizer(Protocol):
    """Anything that can answer cases."""

    @property
    def features(self) -> frozenset[str]:
        """The features of the protocol that it has."""

    def ask(self, op: Operation, inputs: Sequence[Input]) -> Sequence[Answer]:
        """The answer for each input."""

    def digests(self, op: Encode, texts: Sequence[str]) -> Sequence[str | Failure]:
        """The SHA-256 of each text's ids. `op` does not wrap."""


class FailedCase(NamedTuple):
    case: Case
    failure: Failure


class SubjectTokenizer:
    """A subject that has loaded a model. `reference` is that model's.

    A `RoundTrip` and `Offsets` need the right ids of their texts. `simulation` supplies them, if there is one: it has
    no faults, and is quicker than `reference` on many texts.
    """

    def __init__(self, session: Session, reference: Reference, simulation: Simulation | None = None) -> None:
        self.session = session
        self._reference = reference
        self._simulation = simulation
        self._failed: list[FailedCase] = []

    @property
    def features(self) -> frozenset[str]:
        return self.session.features

    @property
    def has_own_offsets(self) -> bool:
        """Whether its offsets are meant to be those of the model's own engine."""
        return self.session.has_offsets_of(self._reference.model)

    @property
    def busy_seconds(self) -> float:
        return self.session.busy_seconds

    def ask(
        self,
        op: Operation,
        inputs: Sequence[Input],
        *,
        threads: int | None = None,
        timeout: float | None = None,
    ) -> Sequence[Answer]:
        """`threads` asks for the subject's batch call. It and `timeout` apply to encoding only."""
        texts = cast(Sequence[str], inputs)
        match op:
            case Encode():
                return self.session.encode(
                    texts, special=op.special, wrap=op.wrap, threads=threads, timeout=timeout
                )
            case PreTokenize():
                return self._split(texts)
            case RoundTrip():
                special = op.special or "always_special" in self.features
                return self._decode(op, inputs, self._right_ids(texts, special))
            case Decode():
                return self._decode(op, inputs, cast(Sequence[Ids], inputs))
            case Stream():
                return self._stream(cast(Sequence[Steps], inputs))
            case Offsets():
                return self._offsets(texts, special=op.special or "always_special" in self.features)

    def digests(self, op: Encode, texts: Sequence[str]) -> Sequence[str | Failure]:
        return self.session.digests(texts, special=op.special)

    def take_failures(self) -> list[FailedCase]:
        """Every case on which the subject has failed since the last call, whoever sent it and why."""
        self._collect_failures()
        failed, self._failed = self._failed, []
        return failed

    def _right_ids(self, texts: Sequence[str], special: bool) -> Sequence[Sequence[int]]:
        if self._simulation:
            return cast(Sequence[list[int]], self._simulation.ask(Encode(special), texts))
        return [self._reference.encode(text, special) for text in texts]

    def _split(self, texts: Sequence[str]) -> list[Answer]:
        results = self.session.split(texts)
        if isinstance(results, Unsupported):
            return [Failure(FailureKind.NOT_PROBED, results.reason)] * len(texts)
        always_special, pieces = "always_special" in self.features, self._reference.pieces

        def answer(text: str, result: list[str] | Failure) -> Answer:
            if isinstance(result, Failure):
                return result
            return _HOLDS_SPECIAL if always_special and pieces(text) != pieces(text, True) else Pieces(result)

        return list(map(answer, texts, results))

    def _stream(self, inputs: Sequence[Steps]) -> list[Answer]:
        def answer(steps: Steps, texts: list[str] | Failure) -> Answer:
            if isinstance(texts, Failure):
                return texts
            if len(texts) != len(steps) + 1:
                message = (
                    f"gave {len(texts)} texts, not {len(steps) + 1}: one for each step, and one for the end"
                )
                return Failure(FailureKind.MALFORMED, message)
            return streamed(self._reference, steps, texts)

        return list(map(answer, inputs, self.session.stream(inputs)))

    def _offsets(self, texts: Sequence[str], *, special: bool) -> list[Answer]:
        """Spans mean something only beside their ids, so they are asked for where those are the reference's."""
        assert self.session.identity
        unit = self.session.identity.offset_unit
        encoded = zip(
            texts, self.session.encode(texts, special=special), self._right_ids(texts, special), strict=True
        )
        right = [text for text, ids, right_ids in encoded if ids == right_ids]
        answers: dict[str, Answer] = {
            text: spans if isinstance(spans, Failure) else Spans(in_code_points(spans, text, unit))
            for text, spans in zip(right, self.session.offsets(right, special=special), strict=True)
        }
        return [answers.get(text, _OTHER_IDS) for text in texts]

    def _decode(
        self, op: Operation, inputs: Sequence[Input], id_lists: Sequence[Sequence[int]]
    ) -> list[Answer]:
        try:
            results = self.session.decode(id_lists, skip_special=op == Decode(skip_special=True))
        finally:
            self._collect_failures(
                zip(map(tuple, id_lists), (Case(each, op) for each in inputs), strict=True)
            )
        return [result if isinstance(result, Failure) else Text(result) for result in results]

    def _collect_failures(self, cases: Iterable[tuple[Ids, Case]] = ()) -> None:
        """Turns the session's failed inputs into cases. `cases` has the case behind each list of ids."""
        failures = self.session.take_failures()
        decoded = dict(cases) if failures else {}
        for failed in failures:
            request = failed.request
            if isinstance(failed.input, str):
                op = text_operation(
                    request["op"], special=request.get("special", False), wrap=request.get("wrap", False)
                )
                case = Case(failed.input, op)
            elif request["op"] == "stream":
                case = Case(tuple(failed.input), Stream())
            else:
                ids = tuple(failed.input)
                case = decoded.get(ids) or Case(ids, Decode(request.get("skip_special", False)))
            self._failed.append(FailedCase(case, failed.failure))


class StoredAnswers:
    """Answers that were worked out earlier, by operation and input. Ids may be numpy arrays."""

    def __init__(
        self, answers: Mapping[Operation, Mapping[Any, Any]], features: frozenset[str] = ALL_FEATURES
    ) -> None:
        self._answers = answers
        self.features = features

    def ask(self, op: Operation, inputs: Sequence[Input]) -> Sequence[Answer]:
        found = map(self._answers[op].__getitem__, inputs)
        return [answer.tolist() if hasattr(answer, "tolist") else answer for answer in found]

    def digests(self, op: Encode, texts: Sequence[str]) -> Sequence[str | Failure]:
        found = map(self._answers[op].__getitem__, texts)
        return [ids if isinstance(ids, Failure) else digest(ids) for ids in found]
