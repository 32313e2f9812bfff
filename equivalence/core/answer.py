"""What a tokenizer answers: ids, pieces, a text, a stream or offsets, or the failure that kept it from answering.

Ids are a plain list, because a run compares millions of them. Every other answer has a type of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import msgspec

from equivalence.core.stage import Stage


class FailureKind(StrEnum):
    ERROR = "error"  # an exception or a panic that the adapter caught
    REFUSED = "refused"
    CRASH = "crash"  # the process died, or passed the memory cap
    TIMEOUT = "timeout"
    MALFORMED = "malformed"
    # The answer cannot be observed, as when our probe cannot find a text's pieces. This is not the subject's fault.
    NOT_PROBED = "not-probed"


@dataclass(frozen=True)
class Failure:
    """Why one input has no answer. The message's first line says what happened, and evidence follows it."""

    kind: FailureKind
    message: str
    # A request of several inputs failed, and none of them fails alone. It is reported on the first of them.
    only_in_bulk: bool = False

    @property
    def stage(self) -> Stage:
        """An error, a refusal and a malformed reply share one stage: the subject is alive and gives no answer."""
        fatal = {FailureKind.CRASH: Stage.CRASH, FailureKind.TIMEOUT: Stage.TIMEOUT}
        return fatal.get(self.kind, Stage.ERROR)


@dataclass(frozen=True, slots=True)
class Pieces:
    """The answer to `PreTokenize`."""

    texts: list[str]


class Text(msgspec.Struct, frozen=True, gc=False):
    """The answer to `Decode` and `RoundTrip`. A run makes two for each token, and a dataclass is slow to make."""

    text: str


@dataclass(frozen=True, slots=True)
class Streamed:
    """The answer to `Stream`. Two streams are equal if they send the same text and are late at the same steps.

    A stream may send text sooner than it must, so where it divides the text is not compared.
    """

    # The text of each step, and one more for the end.
    texts: list[str] = field(compare=False)
    # The steps, counted from 0, after which finished text was still held back.
    late: tuple[int, ...] = ()
    joined: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "joined", "".join(self.texts))


@dataclass(frozen=True, slots=True)
class Spans:
    """The answer to `Offsets`: a start and an end for each token, in code points."""

    spans: list[tuple[int, int]]


Answer = list[int] | Pieces | Text | Streamed | Spans | Failure


def same(one: Answer, other: Answer) -> bool:
    """Whether two answers are equal. Two failures count as equal if they have the same stage."""
    if isinstance(one, Failure) and isinstance(other, Failure):
        return one.stage is other.stage
    return one == other


def is_fatal(answer: Answer) -> bool:
    """Whether the answer is a crash or a hang, after which the subject must be restarted."""
    return isinstance(answer, Failure) and answer.stage is not Stage.ERROR


def not_probed(answer: Answer) -> bool:
    """Whether the answer could not be observed, so that the subject has neither failed nor been checked."""
    return isinstance(answer, Failure) and answer.kind is FailureKind.NOT_PROBED


def elements(answer: list[int] | Pieces | Text | Streamed | Spans) -> Sequence[object]:
    """The ids, pieces, spans or characters of an answer, as a list or a string."""
    match answer:
        case Streamed():
            return [answer.joined, *answer.late]
        case Spans():
            return answer.spans
        case Pieces():
            return answer.texts
        case Text():
            return answer.text
    return answer


def ids_or_failure(answer: Answer) -> list[int] | Failure:
    """The answer to an `Encode`, with its type narrowed."""
    assert isinstance(answer, list | Failure)
    return answer
