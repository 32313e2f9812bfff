"""Putting cases of any kind to a subject."""

from collections.abc import Sequence

from equivalence.inputs.case import Case, Op, Output, in_batches
from equivalence.reference import Reference
from equivalence.subjects import Failure, FailureKind, Session, Unsupported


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
            return [Failure(FailureKind.REFUSED, pieces.reason)] * len(texts)
        return pieces

    return in_batches(cases, of_kind)


def unobserved(case: Case, output: Output) -> bool:
    """Pieces are an extra: a subject that declines to show them has not failed, and has not been checked."""
    return case.op is Op.SPLIT and isinstance(output, Failure) and output.kind is FailureKind.REFUSED
