"""What a subject can answer instead of ids."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from equivalence.core.answer import Failure, FailureKind
from equivalence.errors import SubjectError

FEATURES = (
    "special",
    "wrap",
    "surrogates",
    "batch",
    "digest",
    "timing",
    "split",
    "decode",
    "pickle",
    "definition",
    "always_special",
    "skip_special",
    "stream",
    "offsets",
    "costly_texts",
    "control_tokens",
)


@dataclass(frozen=True)
class FailedInput:
    """An input on which a subject failed, with the request that it was sent in."""

    request: Mapping[str, Any]
    # A text, a list of ids, or the steps of a stream.
    input: Any
    failure: Failure


@dataclass(frozen=True)
class Identity:
    name: str
    version: str
    features: frozenset[str]
    # The name and version of each library that does its work, such as the tokenizers inside transformers.
    backend: tuple[tuple[str, str], ...] = ()
    offset_unit: str = "code_points"
    # The split pattern that tiktoken was built with, which its probes use too.
    pattern: str | None = None


@dataclass(frozen=True)
class Unsupported:
    reason: str


class RequestFailed(Exception):
    """A whole request has no usable reply. The supervisor narrows it to a text; callers never see it."""

    def __init__(self, kind: FailureKind, message: str) -> None:
        super().__init__(message)
        self.failure = Failure(kind, message)


class GaveUp(SubjectError):
    """A subject keeps crashing or hanging. The session can still be used, and `take_failures` has the inputs."""
