"""What a tokenizer answers: ids, pieces or a text, or the failure that kept it from answering.

Ids are a plain list, because a run compares millions of them. Every other answer has a type of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from equivalence.core.stage import Stage


class FailureKind(StrEnum):
    ERROR = "error"  # an exception or a panic that the adapter caught
    REFUSED = "refused"
    CRASH = "crash"  # the process died, or passed the memory cap
    TIMEOUT = "timeout"
    MALFORMED = "malformed"
    # Our probe cannot find this text's pieces. It is the one kind that is not the subject's fault.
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


@dataclass(frozen=True, slots=True)
class Text:
    """The answer to `Decode` and `RoundTrip`."""

    text: str


Answer = list[int] | Pieces | Text | Failure


def same(one: Answer, other: Answer) -> bool:
    """Whether two answers are equal. Two failures count as equal if they have the same stage."""
    if isinstance(one, Failure) and isinstance(other, Failure):
        return one.stage is other.stage
    return one == other


def is_fatal(answer: Answer) -> bool:
    """Whether the answer is a crash or a hang, after which the subject must be restarted."""
    return isinstance(answer, Failure) and answer.stage is not Stage.ERROR


def not_probed(answer: Answer) -> bool:
    """Whether our probe could not find the pieces, so that the subject has neither failed nor been checked."""
    return isinstance(answer, Failure) and answer.kind is FailureKind.NOT_PROBED


def elements(answer: list[int] | Pieces | Text) -> Sequence[int | str]:
    """The ids, the pieces or the characters of an answer, as a list or a string."""
    match answer:
        case Pieces():
            return answer.texts
        case Text():
            return answer.text
    return answer


def ids_or_failure(answer: Answer) -> list[int] | Failure:
    """The answer to an `Encode`, with its type narrowed."""
    assert isinstance(answer, list | Failure)
    return answer
