"""What a subject can answer instead of ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from equivalence.errors import SubjectError

FEATURES = ("special", "wrap", "surrogates", "batch", "digest", "timing", "split", "decode", "pickle")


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
    """Why one text has no result. The message's first line says what happened; evidence follows it."""

    kind: FailureKind
    message: str
    # A request of several inputs failed, and none of them fails alone. It is reported on the first of them.
    only_in_bulk: bool = False


@dataclass(frozen=True)
class FailedInput:
    """An input on which a subject failed, with the request that it was sent in."""

    request: Mapping[str, Any]
    input: str | Sequence[int]
    failure: Failure


@dataclass(frozen=True)
class Identity:
    name: str
    version: str
    features: frozenset[str]


@dataclass(frozen=True)
class Unsupported:
    reason: str


class RequestFailed(Exception):
    """A whole request has no usable reply. The supervisor narrows it to a text; callers never see it."""

    def __init__(self, kind: FailureKind, message: str) -> None:
        super().__init__(message)
        self.failure = Failure(kind, message)


class GaveUp(SubjectError):
    """A subject keeps crashing or hanging. The session can still be used, with fresh patience.

    `results` holds the answers to the leading texts of the interrupted call; the others were not run.
    """

    def __init__(
        self, message: str, failures: Sequence[tuple[str, Failure]] = (), results: Sequence[Any] = ()
    ) -> None:
        super().__init__(message)
        self.failures = list(failures)
        self.results = list(results)
