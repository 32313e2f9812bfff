"""Putting cases of any kind to a subject."""

from collections.abc import Sequence

from equivalence.core.case import Case, Op, Output, in_batches
from equivalence.reference import Reference
from equivalence.subjects import FailedInput, Failure, FailureKind, Session, Unsupported


def ask(
    session: Session, reference: Reference, cases: Sequence[Case], timeout: float | None = None
) -> list[Output]:
    def of_kind(kind: Case, texts: list[str]) -> Sequence[Output]:
        if kind.op is Op.ENCODE:
            return session.encode(texts, special=kind.special, wrap=kind.wrap, timeout=timeout)
        if kind.op is Op.DECODE:
            return session.decode([reference.encode(text, kind.special) for text in texts])
        pieces = session.split(texts)
        if isinstance(pieces, Unsupported):
            return [Failure(FailureKind.NOT_PROBED, pieces.reason)] * len(texts)
        return pieces

    return in_batches(cases, of_kind)


def unobserved(output: Output) -> bool:
    """Whether our probe could not find a text's pieces, so that the subject has neither failed nor been checked."""
    return isinstance(output, Failure) and output.kind is FailureKind.NOT_PROBED


def case_of(failed: FailedInput) -> Case | None:
    """The case that repeats a failed input. None for decoding, whose input is ids."""
    if not isinstance(failed.input, str):
        return None
    request = failed.request
    return Case(failed.input, request.get("special", False), request.get("wrap", False), Op(request["op"]))
